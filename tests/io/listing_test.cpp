#include "io/images/listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "io/images/file.hpp"
#include "io/images/mark.hpp"
#include "support/arrays.hpp"
#include "support/folder.hpp"

namespace voxray::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;

void touch(const Path& folder, const Paths& names) {
  for (const Path& name : names) {
    make_folder((folder / name).parent_path());
    write_file(folder / name, "");
  }
}

Paths below(const Path& folder, Paths files) {
  for (Path& file : files) file = file.lexically_relative(folder);
  return files;
}

TEST(Listing, OrdersNumbersByValueAndLettersWithoutCase) {
  const std::vector<std::string> ordered{"2", "10", "a", "A1", "a02", "a2", "a2b", "a10", "a99999999999999999999999",
                                         "B", "é"};
  std::vector<std::string> names = ordered;
  std::shuffle(names.begin(), names.end(), std::mt19937(1));
  std::ranges::sort(names, natural_less);
  EXPECT_EQ(names, ordered);
}

TEST(Listing, FindsImagesAmongStrayFilesInAFolderWithAnAwkwardName) {
  const Folder temporary;
  const Path folder = temporary.path / "größe [1] *?";
  touch(folder, {"p_10.TIF", "p_2.tif", "p_1.Tif", "._p_1.tif", "Thumbs.db", "v.preview.png", "v.voxray.toml",
                 "sub.tif/x.png"});
  const auto images = ElementsAre("p_1.Tif", "p_2.tif", "p_10.TIF");
  EXPECT_THAT(below(folder, find_images(folder)), images);
  for (const char* glob : {"*.tif", "p_*.TIF", "*", "p_[0-9]*"})
    EXPECT_THAT(below(folder, find_files(folder, glob)), images) << glob;
  EXPECT_THAT(below(folder, find_files("/elsewhere", (folder / "*.tif").string())), images);
  for (const char* glob : {"*/*.png", "sub.tif\\x.png"})
    EXPECT_THAT(below(folder, find_files(folder, glob)), ElementsAre("sub.tif/x.png"));
  for (const char* glob : {"", "absent/*.tif", "p_2.tif/*", "*.npy"})
    EXPECT_THAT(find_files(folder, glob), IsEmpty()) << glob;
}

TEST(Listing, SkipsRawFilesThatAHeaderMarksAsResults) {
  using Names = std::pair<std::string, std::string>;
  for (const auto& [header, raw] :
       {Names{"v.vgi", "v.raw"}, {"v.mhd", "v.mhd.raw"}, Names{raw_slices_header, "v_0.raw"}}) {
    const Folder folder;
    folder.write(raw, "voxels");
    folder.write("p_0.raw", "pixels");
    folder.write(header, std::string(mark_start) + R"(volume","prefix":"v_"})");
    EXPECT_THAT(find_files(folder.path, "*.raw"), ElementsAre(folder.path / "p_0.raw")) << header;
  }
}

TEST(Listing, KeepsABrokenLinkSoThatReadingItFails) {
  const Folder folder;
  std::filesystem::create_symlink("gone", folder.path / "p_1.tif");
  EXPECT_THAT(find_images(folder.path), ElementsAre(folder.path / "p_1.tif"));
}

TEST(Listing, GroupsNamesThatDifferOnlyInNumbers) {
  EXPECT_THAT(series_of({"dark.tif", "flat_1.tif", "flat_2.tif", "p1.tif", "p2.TIF", "p10.tif"}),
              ElementsAre(ElementsAre("p1.tif", "p2.TIF", "p10.tif"), ElementsAre("flat_1.tif", "flat_2.tif"),
                          ElementsAre("dark.tif")));
}

TEST(Listing, ReportsAGapInTheNumbering) {
  EXPECT_THAT(numbering_gap({"s7_1.tif", "s7_2.tif", "s7_5.tif", "s7_6.tif"}),
              Optional(HasSubstr("2 files are missing between s7_2.tif and s7_5.tif")));
  EXPECT_THAT(numbering_gap({"0.png", "2.png", "4.png", "8.png"}),
              Optional(HasSubstr("1 file is missing between 4.png")));
  EXPECT_THAT(numbering_gap({"1_0.5.png", "2_1.0.png", "3_1.5.png", "5_2.5.png"}), Optional(HasSubstr("3_1.5.png")));
  EXPECT_THAT(numbering_gap({"1.2.png", "2.4.png", "3.6.png", "6.0.png"}), Optional(HasSubstr("3.6.png")));
  EXPECT_THAT(numbering_gap({"s1.8.png", "s1.9.png", "s1.11.png"}), Optional(HasSubstr("s1.9.png")));
  EXPECT_THAT(numbering_gap({"1.png", "02.png", "2.png", "3.png"}), Optional(HasSubstr("same number")));
}

TEST(Listing, SeesNoGapInEqualStepsOrInAngles) {
  EXPECT_EQ(numbering_gap({"0.png", "5.png", "10.png", "15.png"}), std::nullopt);
  for (const double step : {0.25, 0.5, 0.9, 1.2, 1.8, 2.5}) {
    Paths files;
    for (int view = 0; view < 100; ++view) files.emplace_back(fmt::format("at_{:.2f}.tif", view * step));
    EXPECT_EQ(numbering_gap(files), std::nullopt) << step;
  }
}

}  // namespace
}  // namespace voxray::testing
