// What outputs hold. Other programs' readers check the same files in tests/cli/formats.
#include "core/parallel.hpp"
#include "io/outputs.hpp"
#include "io/volumes/store.hpp"

namespace voxray::testing {
namespace {

using Volumes = OnEachFormat;
VOXRAY_ON_EACH_FORMAT(Volumes);

TEST_P(Volumes, ComeBackWithTheirGridInEitherSliceOrder) {
  spec.overwrite = true;
  for (const bool flag : {false, true}) {
    spec.reversed = spec.info.lengths_in_pixels = spec.info.handedness_confirmed = flag;
    if (flag) spec.info.grid = Grid(volume.shape, 1 / 3.0, 0.5, {{0.6, 0.8, 0}, {-0.8, 0.6, 0}});
    write_whole();
    const VolumeInfo info = open_volume(spec.path).info;
    EXPECT_TRUE(identical(read_back(), volume));
    EXPECT_EQ(info.grid, spec.info.grid);
    EXPECT_EQ(info.lengths_in_pixels, flag);
    EXPECT_EQ(info.handedness_confirmed, flag);
    EXPECT_TRUE(leaves_nothing_partial());
  }
}

TEST_P(Volumes, TakeSlicesOfSeveralBandsFromManyThreadsAndAnotherWriter) {
  volume = noise({3, 531, 1001}, 2, DType::float64);
  spec.info.grid = Grid(volume.shape, 1.0);
  const auto output = create_output(spec);
  const auto guest = attach_output(spec);
  parallel_for(3, [&](Index k) { (k == 1 ? *guest : *output).write(k, volume.part(0, {k, k + 1})); });
  EXPECT_TRUE(identical(read_stack(*output->written()), volume));
  output->commit();
  EXPECT_TRUE(identical(read_back(), volume));
}

TEST_P(Volumes, HoldEveryTypeToHalfAStepOrAreRefused) {
  spec.overwrite = true;
  spec.window = {-1, 1};
  const bool lacks_half = GetParam().starts_with("v.mh") || GetParam() == "v.nii";
  for (const auto& [dtype, step] : {std::pair{DType::uint8, 2 / 255.0},
                                    {DType::uint16, 2 / 65535.0},
                                    {DType::int16, 2 / 65535.0},
                                    {DType::uint32, 0.0},
                                    {DType::float64, 0.0},
                                    {DType::float16, 0x1p-11}}) {
    spec.dtype = dtype;
    if (dtype == DType::float16 && lacks_half) {
      EXPECT_THAT([&] { check_output(spec); }, throws_with<InvalidArgument>("cannot hold float16"));
      continue;
    }
    write_whole();
    EXPECT_LE(largest_difference(read_back(), volume), step / 2 + 0x1p-24) << name_of(dtype);
  }
}

TEST_P(Volumes, WaitInAScratchFileForTheirWindowAndSaturateOutsideIt) {
  spec.dtype = DType::int16;
  spec.reversed = true;
  const auto output = create_output(spec);
  write_missing(*output);
  ASSERT_TRUE(output->needs_window());
  EXPECT_THAT([&] { output->commit(); }, throws_with("needs a window"));
  EXPECT_TRUE(identical(read_stack(*output->written()), volume));
  output->set_window({-0.25, 0.5});
  output->commit();
  for (float& value : std::span(volume.as<float>(), count(volume.shape))) value = std::clamp(value, -0.25F, 0.5F);
  EXPECT_LE(largest_difference(read_back(), volume), 0.375 / 65535 + 0x1p-24);
  EXPECT_TRUE(leaves_nothing_partial());
}

TEST_P(Volumes, AreNeverTakenForProjections) {
  write_whole();
  for (const char* glob : {"*", "*/*"}) {
    Paths found = find_files(folder.path, glob);
    std::erase_if(found, [](const Path& file) { return file.parent_path().extension() == ".zarr"; });
    EXPECT_THAT(found, ::testing::IsEmpty());
  }
}

TEST(Slices, OfProjectionsAreTakenForThemAndKeepTheirCounts) {
  const Folder folder;
  const std::array<float, 4> counts{0, 17, 40000, 65535};
  const auto output = create_output({.path = folder.path / "scan/views/",
                                     .info = {.grid = Grid({2, 1, 2}, 1.0), .projections = true},
                                     .dtype = DType::uint16,
                                     .prefix = "view_"});
  output->write(0, view_of(counts.data(), {2, 1, 2}));
  output->commit();
  const Paths files = find_files(folder.path, "scan/views/view_*.tif");
  EXPECT_TRUE(identical(read_stack(*open_images(files)), view_of(counts.data(), {2, 1, 2})));
}

TEST(Slices, ThatHaveGoneMissingAreNoticed) {
  const Folder folder;
  const auto output = create_output({.path = folder.path / "v/", .info = {Grid(5, 1.0)}});
  output->write(0, noise({5, 5, 5}, 1));
  output->commit();
  std::filesystem::remove(folder.path / "v/slice_0004.tif");
  EXPECT_THAT([&] { open_volume(folder.path / "v"); }, throws_with("some of it is missing"));
  std::filesystem::remove(folder.path / "v/slice_0002.tif");
  EXPECT_THAT([&] { open_volume(folder.path / "v"); }, throws_with("gap in the numbering"));
}

TEST(TiffStack, Past4GBHasOneDirectoryAndIsReadToItsEnd) {
  const Folder folder;
  const Path file = folder.path / "sparse.tif";
  const auto store = tiff_store({file}, {.info = {Grid({260, 2048, 2048}, 0.01)}});
  const Array row = noise({1, 1, 2048}, 1), back = poisoned(row.shape);
  store->create();
  store->write(259, {2047, 2048}, row.data);
  EXPECT_LT(File(file).size() - store->disk_bytes(), 1024) << "there is room for no more directories";
  open_volume(file).slices->read(259, {2047, 2048}, back.data);
  EXPECT_TRUE(identical(back, row));
}

TEST(RamDisk, TakesUnalignedPiecesFromManyThreads) {
  if (!std::filesystem::is_directory("/dev/shm")) GTEST_SKIP() << "no RAM disk";
  const Path path = "/dev/shm" / Folder().path.filename();
  const File file(path, O_RDWR | O_CREAT | O_EXCL);
  const Array pieces = noise({50, 7, 173}, 1), back = poisoned(pieces.shape);
  file.resize(3 + pieces.bytes());
  const RamDiskMap map(path);
  std::filesystem::remove(path);
  const Index bytes = pieces.bytes() / 50;
  if (!map.write(3, bytes, pieces.data)) GTEST_SKIP() << "this system cannot claim a map's pages";
  parallel_for(50, [&](Index k) { EXPECT_TRUE(map.write(3 + k * bytes, bytes, pieces.part(0, {k, k + 1}).data)); });
  EXPECT_FALSE(map.write(4, pieces.bytes(), pieces.data));
  file.read(3, back.bytes(), back.data);
  EXPECT_TRUE(identical(back, pieces));
}

TEST(Formats, FollowTheEnding) {
  EXPECT_EQ(format_of("a.b/V.TIFF"), Format::tiff);
  EXPECT_EQ(format_of("v.zarr/"), Format::zarr);
  EXPECT_EQ(format_of("./"), Format::tiff_slices);
  for (const char* name : {"", "v", "v.nii.gz"})
    EXPECT_THAT([&] { format_of(name); }, throws_with<InvalidArgument>("must end in"));
}

}  // namespace
}  // namespace voxray::testing
