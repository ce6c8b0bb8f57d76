// An output's life: refusals, failures, resuming and replacing.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "io/outputs.hpp"
#include "io/volumes/ram_disk.hpp"

namespace voxray::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Outputs : public OnEachFormat {
 protected:
  /// Writes `slices` in a process that is then killed.
  void write_and_die(Range slices) const {
    const pid_t child = fork();
    if (child == 0) {
      const auto output = create_output(spec);
      output->write(slices.begin, volume.part(0, slices));
      raise(SIGKILL);
    }
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_EQ(WTERMSIG(status), SIGKILL);
  }

  Path partial() const { return without_slash(spec.path) += ".partial"; }
};
VOXRAY_ON_EACH_FORMAT(Outputs);

TEST_P(Outputs, LeaveNothingWhenTheJobFails) {
  auto output = create_output(spec);
  output->write(0, volume.part(0, {0, 4}));
  write_file(output->stage(folder.path / "v.txt"), "");
  EXPECT_FALSE(fs::exists(spec.path));
  EXPECT_THAT([&] { output->commit(); }, throws_with("slices 4:9"));
  output.reset();
  EXPECT_TRUE(fs::is_empty(folder.path));
}

TEST_P(Outputs, ReplaceAnEarlierOneOnlyWhenToldAndOnlyOnceWhole) {
  write_whole();
  EXPECT_THAT([&] { check_output(spec); }, throws_with("--overwrite"));
  EXPECT_THAT([&] { create_output(spec); }, throws_with("--overwrite"));
  spec.overwrite = true;
  const Array old = std::exchange(volume, noise({4, 3, 2}, 2));
  spec.info.grid = Grid(volume.shape, 1.0);
  write_missing(*create_output(spec));
  EXPECT_TRUE(identical(read_back(), old));
  write_whole();
  EXPECT_TRUE(identical(read_back(), volume));
  EXPECT_TRUE(leaves_nothing_partial());
}

TEST_P(Outputs, NeverReplaceAnInput) {
  write_whole();
  spec.overwrite = true;
  fs::create_symlink(without_slash(spec.path), folder.path / "link");
  spec.inputs = {folder.path / "link"};
  EXPECT_THAT([&] { check_output(spec); }, throws_with("is an input"));
}

TEST_P(Outputs, RefuseASecondWriter) {
  const auto first = create_output(spec);
  first->write(0, volume.part(0, {0, 4}));
  spec.overwrite = spec.resume = true;
  EXPECT_THAT([&] { check_output(spec); }, throws_with("another run"));
  EXPECT_THAT([&] { create_output(spec); }, throws_with("another run"));
  write_missing(*first);
  first->commit();
  EXPECT_TRUE(identical(read_back(), volume));
}

TEST_P(Outputs, ResumeAfterAKillUnlessTheJobHasChanged) {
  write_and_die({2, 6});
  spec.resume = true;
  OutputSpec changed = spec;
  changed.fingerprint = "another scan";
  EXPECT_THAT([&] { create_output(changed); }, throws_with("have changed"));
  EXPECT_THAT([&] { attach_output(changed); }, throws_with("not begun with"));
  EXPECT_THAT(create_output(spec)->missing(), ElementsAre(Range{0, 2}, Range{6, 9}));
  write_whole();
  EXPECT_TRUE(identical(read_back(), volume));

  EXPECT_TRUE(create_output(spec)->was_finished());
  write_whole();
  EXPECT_THAT([&] { create_output(changed); }, throws_with("have changed"));
  EXPECT_TRUE(identical(read_back(), volume));
  EXPECT_TRUE(leaves_nothing_partial());
}

TEST_P(Outputs, StartAfreshAfterAKillUnlessToldToResume) {
  write_and_die({2, 6});
  EXPECT_THAT(create_output(spec)->missing(), ElementsAre(Range{0, 9}));
}

TEST_P(Outputs, ResumeAScratchFileAfterTheConversionWasCancelled) {
  spec.dtype = DType::uint16;
  spec.resume = true;
  for (const bool cancel : {true, false}) {
    const auto output = create_output(spec);
    EXPECT_EQ(output->missing().size(), cancel ? 1 : 0);
    write_missing(*output);
    output->set_window({-1, 1});
    const Monitor monitor{.cancelled = [&] { return cancel; }};
    if (cancel)
      EXPECT_THROW(output->commit(monitor), Cancelled);
    else
      output->commit(monitor);
  }
  EXPECT_LT(relative_error(read_back(), volume), 2 / 65535.0);
}

TEST_P(Outputs, WriteAgainWhatAPowerCutLost) {
  write_and_die({0, 9});
  const std::string lost(static_cast<const char*>(volume.part(0, {5, 6}).data), 16);
  for (const auto& entry : fs::recursive_directory_iterator(partial())) {
    if (!entry.is_regular_file()) continue;
    const File file(entry.path(), O_RDWR);
    if (const auto at = file.head(file.size()).find(lost); at != std::string::npos)
      file.write(at, 16, std::string(16, '\0').data());
  }
  spec.resume = true;
  EXPECT_THAT(create_output(spec)->missing(), ElementsAre(Range{5, 6}));
}

TEST_P(Outputs, KeepTheirSlicesWhenTheDiskIsFull) {
  if (RamDiskMap(folder.write("probe", "x")).write(0, 1, "x"))
    GTEST_SKIP() << "the limit that stands in for a full disk does not apply on a RAM disk";
  {
    const auto output = create_output(spec);
    output->write(0, volume.part(0, {0, 4}));
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit tiny{100, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &tiny);
    std::string message;
    try {
      write_missing(*output);
    } catch (const DiskFull& full) {
      message = full.what();
    }
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    EXPECT_THAT(message, ::testing::HasSubstr("--resume"));
  }
  spec.resume = true;
  EXPECT_THAT(create_output(spec)->missing(), ElementsAre(Range{4, 9}));
  write_whole();
  EXPECT_TRUE(identical(read_back(), volume));
}

TEST_P(Outputs, CheckTheFreeSpaceFirst) {
  spec.info.grid = Grid({30000, 30000, 30000}, 1.0);
  EXPECT_THAT([&] { create_output(spec); }, throws_with("of disk space"));
  EXPECT_TRUE(fs::is_empty(folder.path));
}

TEST_P(Outputs, LeaveAloneAPartialFolderThatIsNotTheirs) {
  make_folder(partial());
  write_file(partial() / "notes", "mine");
  EXPECT_THAT([&] { create_output(spec); }, throws_with("voxray did not make it"));
  EXPECT_THAT(entries_in(partial()), ElementsAre(partial() / "notes"));
}

TEST_P(Outputs, BringStagedFilesWithThem) {
  const auto output = create_output(spec);
  write_missing(*output);
  write_file(output->stage(folder.path / "v.txt"), "beside");
  EXPECT_FALSE(fs::exists(folder.path / "v.txt"));
  output->commit();
  EXPECT_EQ(folder.read("v.txt"), "beside");
}

using FolderOutputs = OnEachFormat;
INSTANTIATE_TEST_SUITE_P(, FolderOutputs, ::testing::Values("v/", "v.zarr", "v.raw/"));

TEST_P(FolderOutputs, KeepOtherFilesAndRefuseToReplaceThem) {
  make_folder(spec.path);
  write_whole();
  for (const char* name : {"notes.txt", "photo_0001.tif"}) write_file(spec.path / name, "mine");
  spec.overwrite = true;
  write_whole();
  EXPECT_TRUE(identical(read_back(), volume));
  for (const char* name : {"notes.txt", "photo_0001.tif"}) EXPECT_EQ(File(spec.path / name).head(9), "mine");

  write_file(spec.path / (GetParam() == "v.zarr" ? "0/notes.txt"
                          : GetParam() == "v/"   ? "slice_0003.tif"
                                                 : "slices.voxray.json"),
             "mine");
  EXPECT_THAT([&] { check_output(spec); }, throws_with("is in the way"));
}

TEST(RawOutput, LeavesAScannersHeaderAlone) {
  const Folder folder;
  folder.write("v.vgi", "{volume1}");
  EXPECT_THAT([&] { check_output({.path = folder.path / "v.raw", .overwrite = true}); },
              throws_with("v.vgi is in the way"));
}

TEST(RawOutput, ResumesWhenKilledBetweenMovingItsTwoFiles) {
  const Folder folder;
  OutputSpec spec{.path = folder.path / "v.raw", .info = {Grid(2, 1.0)}, .overwrite = true, .fingerprint = "new"};
  const Array volume = noise({2, 2, 2}, 1);
  {
    const auto earlier = create_output({.path = spec.path, .info = spec.info});
    earlier->write(0, noise(volume.shape, 2));
    earlier->commit();
  }
  {
    const auto output = create_output(spec);
    output->write(0, volume);
    output->keep();
  }
  folder.write("v.raw.partial/moving", "");
  fs::rename(folder.path / "v.raw.partial/companion", folder.path / "v.vgi");
  spec.overwrite = false;
  spec.resume = true;
  const auto output = create_output(spec);
  EXPECT_THAT(output->missing(), IsEmpty());
  output->commit();
  EXPECT_TRUE(identical(read_stack(*open_volume(spec.path).slices), volume));
}

}  // namespace
}  // namespace voxray::testing
