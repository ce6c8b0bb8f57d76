#include "voxray/gradients.hpp"

#include <cmath>

#include "support/arrays.hpp"
#include "support/devices.hpp"

namespace voxray::testing {
namespace {

using Gradients = OnEachDevice;
VOXRAY_ON_EACH_DEVICE(Gradients);

Circular scan(Circular changes = {}, double span_deg = 360, ImageShape shape = {13, 25}) {
  constexpr int views = 14;
  for (int view = 0; view < views; ++view) changes.angles_deg.push_back(7 + span_deg * view / views);
  changes.shape = shape;
  changes.source_to_axis = 25;
  changes.source_to_detector = 35;
  return changes;
}

/// Between them they reach every step of `fbp`.
std::vector<std::pair<std::string, Geometry>> geometries() {
  return {{"cone", Geometry::cone(scan())},
          {"short scan", Geometry::cone(scan({}, 240))},
          {"half-fan, low", Geometry::cone(scan({.axis_column = 3.3}))},
          {"half-fan, high", Geometry::parallel(scan({.axis_column = 21.4}))},
          {"rolled", Geometry::cone(scan({.axis_roll_deg = 12}))},
          {"rolled arc", Geometry::cone(scan({.central_row = 2, .axis_roll_deg = -9, .detector = Detector::arc}))},
          {"rolled parallel", Geometry::parallel(scan({.axis_roll_deg = 6}, 180))},
          {"laminography", Geometry::cone(scan({.axis_tilt_deg = 35}))},
          {"parallel laminography", Geometry::parallel(scan({.axis_tilt_deg = 55}))},
          {"coarse pixels", Geometry::cone(scan({.pixel = 9.0}, 360, {3, 5}))},
          {"fan", Geometry::cone(scan({}, 360, {1, 25}))}};
}

/// <F y, x> = <y, F' x>, to rounding in sums of some thousand terms.
template <class Options, class Function>
void expect_transpose(Function forward, Function adjoint, const Geometry& geometry, const Grid& grid,
                      const Options& options, DType dtype, const Execution& execution) {
  const Array y = noise(geometry.shape(), 1, dtype), x = noise(grid.shape(), 2, dtype);
  const Array volume = poisoned(grid.shape(), dtype), projections = poisoned(geometry.shape(), dtype);
  forward(y, geometry, grid, volume, options, execution);
  adjoint(x, geometry, grid, projections, options, execution);
  const double typical = std::sqrt(dot(volume, volume));
  ASSERT_GT(typical, 0);
  EXPECT_NEAR(dot(volume, x), dot(y, projections), typical * (dtype == DType::float64 ? 1e-11 : 2e-5));
}

TEST_P(Gradients, AreTheTransposes) {
  for (const auto& [name, geometry] : geometries())
    for (const Border border : {Border::zero, Border::edge, Border::wrap})
      for (const DType dtype : {DType::float32, DType::float64}) {
        SCOPED_TRACE(name + ", border " + std::to_string(static_cast<int>(border)) + ", " + name_of(dtype).data());
        const Grid grid({geometry.rows() == 1 ? 1 : 9, 15, 17}, {1.3, 1.1, 0.9});
        expect_transpose(fbp, fbp_adjoint, geometry, grid, FbpOptions{.border = border}, dtype, execution());
        expect_transpose(backproject, backproject_adjoint, geometry, grid, BackprojectOptions{border}, dtype,
                         execution());
      }
}

TEST_P(Gradients, HoldOnTallDetectorsAtAnyRowStepAndInLittleMemory) {
  Execution cramped = execution();
  cramped.memory = cramped.device_memory = 1'500'000;
  for (const Detector detector : {Detector::flat, Detector::arc})
    for (const auto& [slices, thickness] : {std::pair{301, 0.3}, {150, 0.7}, {41, 2.5}}) {
      Circular tall = scan({.detector = detector}, 360, {147, 25});
      tall.source_to_axis = 250;
      tall.source_to_detector = 350;
      const Grid grid({slices, 35, 37}, {thickness, 0.6, 0.5});
      for (const Execution& limits : {execution(), cramped})
        expect_transpose(backproject, backproject_adjoint, Geometry::cone(tall), grid, BackprojectOptions{},
                         DType::float32, limits);
    }
}

TEST_P(Gradients, FollowTheFilterAndAGridAroundTheSource) {
  const FbpOptions options{.filter = Filter::hann, .cutoff = 0.7, .padding = Padding::zero};
  expect_transpose(fbp, fbp_adjoint, Geometry::cone(scan()), Grid({5, 21, 23}, 3.0), options, DType::float64,
                   execution());
}

}  // namespace
}  // namespace voxray::testing
