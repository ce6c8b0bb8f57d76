// Measured scans, from the folder that VOXRAY_DATA names. Its README gives the values that are expected here.
#include <cstdlib>
#include <filesystem>

#include "io/images/images.hpp"
#include "recon/align/align.hpp"
#include "recon/correct/sample.hpp"
#include "scans.hpp"

namespace voxray::testing {
namespace {

class RealScans : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (std::getenv("VOXRAY_DATA") == nullptr) GTEST_SKIP() << "VOXRAY_DATA is not set";
  }

  static std::filesystem::path path(const std::string& name) {
    return std::filesystem::path(std::getenv("VOXRAY_DATA")) / name;
  }

  static CorrectedScan cylinder(CorrectionOptions options = {}) {
    Paths files;
    for (int view = 0; view < 180; ++view)
      files.push_back(path("cone-cylinder/projections/Projection" + std::to_string(view) + ".png"));
    options.layout.rotate_deg = 90;
    return correct({open_images(files)}, options, execution());
  }

  static CorrectedScan neutron(const CorrectionOptions& options = {}) {
    return correct({views_of_sinograms(open_images({path("neutron-sinogram/sinogram.tif")}))}, options, execution());
  }
};
VOXRAY_ON_EACH_DEVICE(RealScans);

/// The root mean square of the second difference along rows of the mean view, within some columns.
double stripiness(const ViewStream& stream, Range rows, Range columns, const Execution& execution) {
  const Array views = gather(stream, rows, execution);
  const Array bends = tabulate({1, rows.size(), columns.size()}, [&](Index, Index j, Index i) {
    double sum = 0;
    for (Index k = 0; k < views.shape[0]; ++k) {
      const float* centre = &pixel(views, k, j, columns.begin + i);
      sum += centre[-1] - 2 * centre[0] + centre[1];
    }
    return sum / static_cast<double>(views.shape[0]);
  });
  return std::sqrt(dot(bends, bends) / static_cast<double>(count(bends.shape)));
}

TEST_P(RealScans, Cylinder) {
  const CorrectedScan scan = cylinder();
  EXPECT_NEAR(*scan.white_level, 50500, 0.04 * 50500);
  for (const double stop : {-360, 360}) {
    const Alignment found =
        align(scan.line_integrals, Geometry::cone({spread(0, stop, 180), {175, 175}, 0.74052, 308.7, 457.7}), {},
              execution());
    EXPECT_NEAR(*found.geometry.circular()->axis_column, 88.02, 0.5);
    EXPECT_NEAR(found.geometry.circular()->axis_roll_deg, 0.835, 0.2);
    EXPECT_EQ(found.sense, stop < 0 ? Sense::confirmed : Sense::reversed);
  }
  EXPECT_EQ(steps_over_seam(scan.line_integrals, execution()).value_or(1), 1);
  EXPECT_LT(stripiness(cylinder({.rings = 1}).line_integrals, {40, 70}, {50, 125}, execution()),
            stripiness(scan.line_integrals, {40, 70}, {50, 125}, execution()) / 3);
}

TEST_P(RealScans, Tooth) {
  const auto stack = [](const char* name) { return open_images({path("parallel-tooth/tooth.h5")}, {.dataset = name}); };
  const CorrectedScan scan = correct(
      {stack("/exchange/data"), stack("/exchange/data_white"), {}, stack("/exchange/data_dark")}, {}, execution());
  const Alignment found =
      align(scan.line_integrals, Geometry::parallel({spread(0, 180, 181), {2, 640}}), {}, execution());
  EXPECT_NEAR(*found.geometry.circular()->axis_column, 295.75, 0.5);
  EXPECT_FALSE(found.found_axis_roll);
}

TEST_P(RealScans, Neutron) {
  const CorrectedScan scan = neutron();
  EXPECT_NEAR(*scan.white_level, 46900, 0.01 * 46900);
  const Geometry geometry = Geometry::parallel({spread(0, 360.0 * 459 / 458, 459), {1, 503}});
  EXPECT_NEAR(*align(scan.line_integrals, geometry, {}, execution()).geometry.circular()->axis_column, 245, 0.5);
  EXPECT_EQ(steps_over_seam(scan.line_integrals, execution()), 0);
  const Array before = gather(scan.line_integrals, {0, 1}, execution());
  const Array after = gather(neutron({.rings = 1}).line_integrals, {0, 1}, execution());
  const auto standing_out = [](const Array& views, Index column) {
    double sum = 0;
    for (Index k = 0; k < views.shape[0]; ++k)
      sum += std::abs(2 * pixel(views, k, 0, column) - pixel(views, k, 0, column - 1) - pixel(views, k, 0, column + 1));
    return sum;
  };
  for (const Index column : {314, 346})
    EXPECT_LT(standing_out(after, column), standing_out(before, column + 5) * 1.5) << column;
  EXPECT_EQ(scan.repaired(), 214);
}

}  // namespace
}  // namespace voxray::testing
