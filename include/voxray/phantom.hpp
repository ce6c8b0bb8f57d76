#pragma once

#include <vector>

#include "voxray/array.hpp"
#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray {

/// A uniform ellipsoid. Lengths are in mm, in (x, y, z) order.
struct Ellipsoid {
  Vec3 center;
  Vec3 radii;              ///< Along its own axes.
  double attenuation = 0;  ///< In 1/mm. Where ellipsoids overlap, theirs add.
  Axes axes{};
};

using Phantom = std::vector<Ellipsoid>;

/// A body that suits the geometry's field of view, with inserts that no mirror or turn maps onto themselves. The body
/// comes first, and its middle is plain; the last ellipsoid is a small, dense bead off every axis. The longest line
/// integral is about 1.5.
Phantom default_phantom(const Geometry& geometry);

/// Exact line integrals through the middle of each pixel. `images` is on the host, of any type and strides, and gets
/// as many views as it holds from `first_view` on, and as many rows from `first_row` on.
void project_phantom(const Phantom& phantom, const Geometry& geometry, ArrayView images, Index first_view = 0,
                     Index first_row = 0);

/// All the views.
Array project_phantom(const Phantom& phantom, const Geometry& geometry, DType dtype = DType::float32);

/// Each voxel's mean over `samples` points along each of its axes.
Array voxelize(const Phantom& phantom, const Grid& grid, DType dtype = DType::float32, int samples = 4);

}  // namespace voxray
