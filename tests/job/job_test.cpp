#include "voxray/job.hpp"

#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/folder.hpp"
#include "voxray/fbp.hpp"
#include "voxray/phantom.hpp"

namespace voxray::testing {
namespace {

class Jobs : public OnEachDevice {
 protected:
  Jobs() {
    job::simulate({.settings = {{"shape", "41,97"}, {"views", "180"}, {"source_to_axis", "200"}, {"misalign", "2.5,0"}},
                   .output = folder.path / "scan"});
  }

  Job on_scan(Settings settings = {}) const {
    settings.emplace_back("device", GetParam());
    return {folder.path / "scan", std::move(settings)};
  }

  Folder folder;
};
VOXRAY_ON_EACH_DEVICE(Jobs);

TEST_P(Jobs, CountsOnDiskBecomeAttenuation) {
  const JobResult result = job::reconstruct(on_scan());
  EXPECT_NEAR(*result.geometry->circular()->axis_column, 50.5, 0.2);
  const Ellipsoid body = default_phantom(*job::info(on_scan()).geometry)[0];
  const Vec3 middle = result.grid->index(body.center);
  EXPECT_NEAR(at(result.array, std::lround(middle.z), std::lround(middle.y), std::lround(middle.x)) / body.attenuation,
              1, 0.01);
}

TEST_P(Jobs, LoadGivesWhatFbpNeeds) {
  const Job job = on_scan({{"bin", "2"}, {"views", "::2"}});
  const JobResult loaded = job::load(job);
  const Array volume(loaded.grid->shape());
  fbp(loaded.array, *loaded.geometry, *loaded.grid, volume, {}, execution());
  EXPECT_LT(relative_error(volume, job::reconstruct(job).array), 2e-5);
}

TEST_P(Jobs, AJobThatIsCancelledAtOnceLeavesNothing) {
  Job job = on_scan();
  job.output = folder.path / "volume.tif";
  job.monitor.cancelled = [] { return true; };
  EXPECT_THROW(job::reconstruct(job), Cancelled);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 1);
}

TEST_P(Jobs, SettingsAreChecked) {
  EXPECT_THAT([&] { job::info(on_scan({{"ring", "on"}})); }, throws_with<BadSetting>("rings"));
  EXPECT_THAT([&] { job::reconstruct(on_scan({{"dtype", "uint8"}})); }, throws_with("need an output"));
}

}  // namespace
}  // namespace voxray::testing
