// Files that real scanners wrote.
#include "io/images/images.hpp"
#include "stated.hpp"
#include "support/arrays.hpp"

namespace voxray::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class Sample : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!std::getenv("VOXRAY_DATA")) GTEST_SKIP() << "VOXRAY_DATA does not name the folder of test data";
  }

  static Path path(const std::string& name) { return Path(std::getenv("VOXRAY_DATA")) / name; }
  static ScanDescription read(const std::string& name, std::optional<Index> part = {}) {
    return describe_scan(path(name), part).value();
  }
};

double span_of(const ScanDescription& scan) {
  return std::abs(scan.angles_deg.values.back() - scan.angles_deg.values[0]);
}

TEST_F(Sample, GivesEachVendorsGeometry) {
  struct Facts {
    std::string folder;
    Shape shape;
    double source_to_axis, source_to_detector, pixel, span_deg;
  };
  for (const Facts& facts : {Facts{"nikon-axitom", {3142, 2000, 1500}, 76.7512, 1127.464, 0.2, 359.885},
                             {"nikon-lego", {1570, 1000, 1000}, 33.9757, 679.514, 0.4, 360.804},
                             {"bruker-1173", {1200, 2240, 2240}, 197.738, 364, 0.049417, 239.8},
                             {"bruker-1272", {471, 896, 1075}, 200.709, 270.988, 0.026730, 188},
                             {"phoenix-409", {1300, 2024, 2014}, 41.5298, 807.135, 0.2, 359.723},
                             {"phoenix-413", {900, 2024, 2014}, 49.359, 807.135, 0.2, 359.6},
                             {"tescan", {1440, 948, 960}, 150, 599.9995, 0.3, 359.75},
                             {"rx-al-part", {1120, 2872, 1432}, 306.416, 807.249, 0.15, 359.679},
                             {"rx-teapot", {1504, 2872, 2872}, 400.88, 858.354, 0.15, 359.799}}) {
    SCOPED_TRACE(facts.folder);
    const ScanDescription scan = read("scanners/" + facts.folder);
    EXPECT_EQ((Shape{scan.views, scan.shape.value()[0], scan.shape.value()[1]}), facts.shape);
    EXPECT_EQ(std::ssize(scan.angles_deg.values), scan.views);
    EXPECT_NEAR(stated(scan, "source_to_axis"), facts.source_to_axis, 2e-3);
    EXPECT_NEAR(stated(scan, "source_to_detector"), facts.source_to_detector, 2e-3);
    EXPECT_NEAR(stated(scan, "pixel"), facts.pixel, 2e-6);
    EXPECT_NEAR(span_of(scan), facts.span_deg, 2e-3);
    EXPECT_THROW(scan.projections.open(), Error) << "the samples have no projections";
  }
}

TEST_F(Sample, Nikon) {
  const ScanDescription lego = read("scanners/nikon-lego");
  EXPECT_EQ(lego.angles_deg.origin, "_ctdata.txt");
  EXPECT_NEAR(stated(lego, "axis_column"), 499.5 - 0.0277442 / 0.02, 1e-4);
  EXPECT_TRUE(lego.find("axis_column")->guess);
  EXPECT_EQ(stated(lego, "white_level"), 58500);
  EXPECT_TRUE(lego.parts.empty() && lego.not_applied.empty());
  EXPECT_EQ(read("scanners/nikon-axitom/radiogram.xtekct").find("source_to_axis")->origin,
            "radiogram.xtekct: SrcToObject");
}

TEST_F(Sample, Bruker) {
  const ScanDescription tall = read("scanners/bruker-1272");
  EXPECT_EQ(tall.parts, (std::vector<std::string>{"DRP_P21_3~00", "DRP_P21_3~01"}));
  EXPECT_THAT(tall.projections.open, throws_with("--part"));
  EXPECT_EQ(stated(read("scanners/bruker-1272", 1), "axis_column"), 537 + 1.5);
  EXPECT_THAT(tall.not_applied, Contains(HasSubstr("Beam Hardening")));
  const double cone_deg = 2 * std::atan(1075 * stated(tall, "pixel") / 2 / 270.98833) * 180 / std::numbers::pi;
  EXPECT_NEAR(cone_deg, 6.069781, 0.006) << "the log's own Cone-beam Angle Horiz.";
}

TEST_F(Sample, PhoenixTescanAndRxSolutions) {
  const ScanDescription phoenix = read("scanners/phoenix-409");
  EXPECT_NEAR(stated(phoenix, "axis_column"), 1006.5 + 28.524, 1e-9);
  EXPECT_EQ(phoenix.white_levels.values.front(), 3151.3);
  EXPECT_THAT(read("scanners/phoenix-413").not_applied, Contains(HasSubstr("SCO_NumPoints")));

  const ScanDescription tescan = read("scanners/tescan/scan settings.txt");
  EXPECT_NEAR(stated(tescan, "axis_column"), 479.458, 1e-3);
  EXPECT_NEAR(stated(tescan, "central_row"), 473.506, 1e-3);

  const ScanDescription rx = read("scanners/rx-al-part");
  EXPECT_TRUE(rx.handedness_confirmed && rx.find("mirror") && rx.vectors.values.empty());
  EXPECT_NEAR(std::abs(stated(rx, "axis_tilt")), 0.449, 1e-3);
  EXPECT_NEAR(std::abs(stated(rx, "axis_roll")), 0.25, 1e-2);
}

TEST_F(Sample, Dxchange) {
  const ScanDescription tooth = read("parallel-tooth");
  EXPECT_EQ(tooth.projections.open()->shape(), (Shape{181, 2, 640}));
  EXPECT_EQ(tooth.flats.open()->shape()[0], 10);
  EXPECT_EQ(tooth.darks.open()->shape()[0], 10);
  EXPECT_NEAR(span_of(tooth), 179, 0.1);
  EXPECT_TRUE(tooth.settings.empty());
}

TEST_F(Sample, Nexus) {
  const ScanDescription scan = read("nexus");
  EXPECT_EQ(scan.projections.open()->shape(), (Shape{3001, 22, 26}));
  EXPECT_NEAR(span_of(scan), 180, 0.1);
  const auto grey = [](const StatedImages& images) { return at(read_stack(*images.open()), 0, 11, 13); };
  EXPECT_GT(grey(scan.flats), 5 * grey(scan.darks));
  EXPECT_GT(grey(scan.flats_after), 5 * grey(scan.darks));
}

TEST_F(Sample, RtkMatchesTheMatricesInItsFile) {
  RtkGeometry rtk = read_rtk(path("scanners/rtk/geometry.xml"));
  EXPECT_EQ(from_rtk(rtk, {{4, 4}}).detector(), Detector::arc);
  rtk.radius_cylindrical_detector = 0;
  const ProjectionMatrix got = to_matrices(from_rtk(rtk, {{4, 4}, 1.0, std::array{0.0, 0.0}}))[0];
  const ProjectionMatrix theirs{{{-166.5093078829, 0, -1531.42837748039, -117056.503295898},
                                 {-1.01142410874151, -1536, 0.0326206557691505, -1011.95001602173},
                                 {-0.999480303105996, 0, 0.0322354417240802, -1000}}};
  for (int i = 0; i < 3; ++i) {
    const auto [x, y, z, one] = theirs[i];
    EXPECT_THAT(got[i], ::testing::Pointwise(::testing::DoubleNear(1e-7), {-x, z, -y, -one}));
  }
}

}  // namespace
}  // namespace voxray::testing
