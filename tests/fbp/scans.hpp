// Small scans of odd and unequal sizes, and their reconstruction with no options set.
#pragma once

#include <string>
#include <vector>

#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/geometries.hpp"
#include "support/phantoms.hpp"
#include "voxray/fbp.hpp"

namespace voxray::testing {

/// A pixel is 1 mm at the axis, and the fan is 20 degrees wide.
inline Circular cone_scan(std::vector<double> angles_deg, ImageShape shape = {23, 91}) {
  return {.angles_deg = std::move(angles_deg),
          .shape = shape,
          .pixel = 2.0,
          .source_to_axis = 260,
          .source_to_detector = 520};
}

inline Circular parallel_scan(std::vector<double> angles_deg, ImageShape shape = {19, 91}) {
  return {.angles_deg = std::move(angles_deg), .shape = shape};
}

class FbpTest : public OnEachDevice {
 protected:
  // Away from the source's plane FDK is exact on the cylinder only, and the bead's streaks grow with its contrast.
  FbpTest() { phantom.back().attenuation = 0.008; }

  Execution listening() {
    Execution result = execution();
    result.monitor.warn = [this](std::string_view message) { warnings.emplace_back(message); };
    return result;
  }

  Array reconstruct(ConstArrayView views, const Geometry& geometry, const Grid& on, const FbpOptions& options = {}) {
    const Array volume = poisoned(on.shape(), views.dtype == DType::float64 ? DType::float64 : DType::float32);
    fbp(views, geometry, on, volume, options, listening());
    return volume;
  }

  Array reconstruct(const Geometry& geometry, const FbpOptions& options = {}) {
    return reconstruct(project_phantom(phantom, geometry), geometry, grid, options);
  }

  /// The reconstruction is right, comes with no warning, and is called `name`.
  ::testing::AssertionResult right(const Geometry& geometry, std::string_view name) {
    warnings.clear();
    auto result = is_right(reconstruct(geometry), grid, phantom);
    if (!warnings.empty()) return ::testing::AssertionFailure() << warnings.front();
    if (weighting(geometry).name != name) return ::testing::AssertionFailure() << weighting(geometry).description;
    return result;
  }

  Phantom phantom = cylinder_with_bead(36);
  Grid grid{{13, 79, 83}, 1.0};
  std::vector<std::string> warnings;
};

}  // namespace voxray::testing
