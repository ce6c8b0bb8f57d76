// What every kernel should give: plain scalar code in double. It works in mm, from a geometry's vectors, and shares
// nothing with the poses and functors that the library uses. Arrays lie on the host; results are float64.
#pragma once

#include "backend/backend.hpp"
#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray::testing {

struct Reference {
  Geometry geometry;
  Grid grid;
  Sampling sampling;
  bool single_fan = false;

  Array project(ConstArrayView volume) const;
  /// The transpose of `project`, or voxel-driven back-projection.
  Array backproject(ConstArrayView projections) const;

  /// One element of each, for scenes that are too large to do whole.
  double pixel(ConstArrayView volume, Index view, Index row, Index column) const;
  double voxel(ConstArrayView projections, Index z, Index y, Index x) const;
};

}  // namespace voxray::testing
