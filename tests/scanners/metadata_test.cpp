#include "stated.hpp"
#include "support/arrays.hpp"
#include "support/folder.hpp"

namespace voxray::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;

const std::string tescan_file = "data settings XRE.txt";

ScanDescription scan_in(const Folder& folder, std::optional<Index> part = {}) {
  return describe_scan(folder.path, part).value();
}

/// Empty files are enough to be listed.
void add_images(const Folder& folder, const std::string& prefix, std::initializer_list<int> numbers) {
  for (const int number : numbers) folder.write(prefix + std::to_string(10000 + number).substr(1) + ".TIF", "");
}

TEST(Metadata, EveryVendorsWayOfSayingOneScanAgrees) {
  for (const char* vendor : {"nikon", "bruker", "phoenix", "tescan", "rx_solutions"}) {
    SCOPED_TRACE(vendor);
    const ScanDescription scan = scan_in(Folder(vendor));
    EXPECT_EQ(scan.views, 4);
    EXPECT_EQ(scan.shape, (ImageShape{6, 8}));
    EXPECT_NEAR(stated(scan, "source_to_axis"), 100, 1e-9);
    EXPECT_NEAR(stated(scan, "source_to_detector"), 250, 1e-9);
    EXPECT_NEAR(stated(scan, "pixel"), 0.5, 1e-9);
    EXPECT_NEAR(std::abs(scan.angles_deg.values.at(3) - scan.angles_deg.values[0]), 270, 1e-9);
    EXPECT_TRUE(scan.find("axis_column")->guess);
  }
}

TEST(Metadata, OtherFilesAreNoScan) {
  const Folder folder;
  for (const char* name : {"run.log", "notes.txt", "scan settings.txt", "table.csv", "empty.h5"})
    EXPECT_FALSE(describe_scan(folder.write(name, "[System]\nhello\n"))) << name;
  EXPECT_FALSE(describe_scan(folder.path));
  EXPECT_FALSE(describe_scan(folder.path / "absent"));
}

TEST(Metadata, PerViewTablesAreRead) {
  EXPECT_THAT(scan_in(Folder("nikon")).angles_deg.values, Pointwise(DoubleNear(1e-9), {-10.0, -100.5, -190.0, -280.0}));
  EXPECT_THAT(scan_in(Folder("phoenix")).white_levels.values, ElementsAre(4400, 4410, 4420, 4430));
  EXPECT_EQ(scan_in(Folder("bruker")).drift.values.at(3), (Shift{-0.75, -1.5}));
  EXPECT_THAT(scan_in(Folder("nikon")).not_applied, ElementsAre(HasSubstr("CoefX2")));
}

TEST(Metadata, LongLinesUnitsAndOddSpellingsAreRead) {
  const Folder folder("nikon");
  folder.edit("scan.xtekct", "SrcToObject=100", "Tags=" + std::string(9000, 'x') + "\r\n  srctoobject = 100,5");
  folder.edit("scan.xtekct", "Units=mm", "Units=cm");
  std::filesystem::rename(folder.path / "scan.xtekct", folder.path / "SCAN.XTEKCT");
  EXPECT_EQ(stated(scan_in(folder), "source_to_axis"), 1005);
  EXPECT_EQ(stated(scan_in(folder), "pixel"), 5);
}

TEST(Metadata, AbsurdOrConflictingValuesAreRefusedByName) {
  struct Case {
    std::string vendor, file, old, with, cause;
  };
  for (const Case& each :
       {Case{"nikon", "scan.xtekct", "Object=100", "Object=NaN", "SrcToObject"},
        {"nikon", "scan.xtekct", "Object=100", "Object=300", "beyond the axis"},
        {"nikon", "scan.xtekct", "Object=100", "Object=100\nSrcToObject=90", "twice"},
        {"nikon", "scan.xtekct", "PixelsX=8", "PixelsX=1000000000000", "DetectorPixelsX"},
        {"nikon", "scan.xtekct", "8\nDetectorPixelsY=6", "1000000\nDetectorPixelsY=1000000", "pixels"},
        {"nikon", "scan.xtekct", "AngularStep=90", "", "AngularStep is missing"},
        {"nikon", "scan.xtekct", "Projections=4", "Projections=7", "scan.ang has 5 rows"},
        {"nikon", "scan.ang", "190.0", "170.0", "disagree"},
        {"bruker", "scan_.log", "Rows=    6", "Rows=-6", "Number of Rows"},
        {"bruker", "scan_.log", "(deg)=90.000", "(deg)=0", "Rotation Step"},
        {"phoenix", "scan.pca", "NumberImages=4", "NumberImages=4.5", "NumberImages"},
        {"phoenix", "scan.pca", "PixelsizeX=0.5", "PixelsizeX=0", "PixelsizeX"},
        {"tescan", "scan settings.txt", "SOD : 100", "SOD : 110", "disagree"},
        {"tescan", tescan_file, "SDD = \"250.0\"", "SDD = \"inf\"", "SDD"},
        {"rx_solutions", "unireconstruction.xml", "sod=\"100", "sod=\"110", "disagree"},
        {"rx_solutions", "unireconstruction.xml", "images=\"4", "images=\"5", "disagree"},
        {"rx_solutions", "unireconstruction.xml", "</conebeam>", "", "cut short"},
        {"rx_solutions", "geom.csv", ";2;-20;-150;", ";2;", "line 3"}}) {
    const Folder folder(each.vendor);
    folder.edit(each.file, each.old, each.with);
    EXPECT_THAT([&] { scan_in(folder); }, throws_with(each.cause)) << each.with;
  }
}

TEST(Metadata, TwoFilesForOneScanMustAgreeExceptInTheirGuesses) {
  const Folder folder("nikon");
  folder.write("scan_01.xtekct", folder.read("scan.xtekct") + "ObjectOffsetX=0.4\n");
  EXPECT_TRUE(scan_in(folder).parts.empty());
  folder.edit("scan_01.xtekct", "SrcToObject=100", "SrcToObject=101");
  EXPECT_THAT([&] { scan_in(folder); }, throws_with("scan_01.xtekct"));
  EXPECT_EQ(stated(describe_scan(folder.path / "scan_01.xtekct").value(), "source_to_axis"), 101);
}

TEST(Projections, ArePickedFromAmongOtherImagesWithoutTheOneThatClosesTheTurn) {
  const Folder folder("phoenix");
  add_images(folder, "scan0", {1, 2, 3, 4, 5});
  for (const char* other : {"scan.tif", "scan_Dark_500.tif", "scan_bright_90kV_1Det.tif", "._scan00001.tif"})
    folder.write(other, "");
  const auto files = scan_in(folder).projections.files;
  ASSERT_EQ(files.size(), 4);
  EXPECT_EQ(files.back().filename(), "scan00004.TIF");
}

TEST(Projections, ThatAreMissingAreNamedWhenTheyAreOpened) {
  const auto opening = [](std::initializer_list<int> numbers) {
    const Folder folder("nikon");
    add_images(folder, "scan_", numbers);
    return scan_in(folder).projections.open;
  };
  EXPECT_THAT(opening({}), throws_with("no images named 'scan_'"));
  EXPECT_THAT(opening({1, 2, 4, 5}), throws_with("scan_0002.TIF"));
  EXPECT_THAT(opening({2, 3, 4, 5}), throws_with("before"));
  EXPECT_THAT(opening({1, 2, 3}), throws_with("states 4 projections, and there are 3"));
}

TEST(Projections, OfAHelixAreNotTakenForACircle) {
  const Folder folder("bruker");
  folder.edit("scan_.log", "ROUND", "SPIRAL");
  EXPECT_THAT(scan_in(folder).projections.open, throws_with("Scanning Trajectory = 'SPIRAL'"));
}

TEST(Parts, AreNeverCutToOne) {
  const Folder folder("bruker");
  folder.edit("scan_.log", "connected scans=1", "connected scans=2");
  folder.edit("scan_.log", "Prefix=scan_", "Prefix=scan_~00");
  folder.write("scan_~01.log", folder.read("scan_.log"));
  folder.edit("scan_~01.log", "~00", "~01");
  add_images(folder, "scan_~00", {0, 1, 2, 3});
  add_images(folder, "scan_~01", {0, 1, 2, 3});
  EXPECT_THAT(scan_in(folder).projections.open, throws_with("--part N, where 0 is scan_~00, 1 is scan_~01"));
  EXPECT_EQ(scan_in(folder, 1).projections.files.at(0).filename(), "scan_~010000.TIF");
  EXPECT_EQ(describe_scan(folder.path / "scan_~01.log")->projections.files, scan_in(folder, 1).projections.files);
  EXPECT_THAT([&] { scan_in(folder, 2); }, throws_with<InvalidArgument>("no part 2"));
}

TEST(Tescan, AClosedTurnAMovedStageAndFlatsFromBothSidesAreRead) {
  const Folder folder("tescan");
  folder.edit(tescan_file, "total projections = 4", "total projections = 5");
  folder.edit(tescan_file, "COR = \"4.25", "COR = \"24");
  add_images(folder, "io00", {0, 1});
  const ScanDescription scan = scan_in(folder);
  EXPECT_THAT(scan.angles_deg.values, ElementsAre(0, -90, -180, -270, -360));
  EXPECT_EQ(stated(scan, "axis_column"), 3.5);
  EXPECT_EQ(stated(scan, "axis_offset"), 20 * 0.5 / 2.5);
  EXPECT_THAT(scan.flats.files, ElementsAre(folder.path / "io000000.TIF"));
  EXPECT_THAT(scan.flats_after.files, ElementsAre(folder.path / "io000001.TIF"));
}

TEST(RxSolutions, APathThatIsNoCircleKeepsItsVectors) {
  const Folder folder("rx_solutions");
  folder.edit("geom.csv", "-100;-20;0;150;-20;0;150;-18.5;0;150;-20;2", "-100;-22;0;150;-22;0;150;-20.5;0;150;-22;2");
  const ScanDescription scan = scan_in(folder);
  EXPECT_EQ(scan.vectors.values.at(0), (View{{0, -100, -1}, {0, 150, -1}, {0.5, 0, 0}, {0, 0, 0.5}}));
  EXPECT_EQ(scan.vectors.values.at(3).source.z, 1);
}

}  // namespace
}  // namespace voxray::testing
