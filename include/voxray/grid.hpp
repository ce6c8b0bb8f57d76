#pragma once

#include <optional>

#include "voxray/array.hpp"
#include "voxray/geometry.hpp"
#include "voxray/vec.hpp"

namespace voxray {

/// The directions in which a grid's x, y and z indices grow: unit vectors at right angles.
struct Axes {
  Vec3 x{1, 0, 0}, y{0, 1, 0}, z{0, 0, 1};

  friend bool operator==(const Axes&, const Axes&) = default;
};

/// A box of voxels. Sizes, pitches and the centre are in array order (z, y, x), lengths in mm. An immutable value.
class Grid {
 public:
  /// Throws InvalidArgument for anything empty, degenerate or not finite.
  Grid(PerAxis<Index, 3> shape, PerAxis<double, 3> voxel, PerAxis<double, 3> center = 0.0, Axes axes = {});

  const Shape& shape() const { return shape_; }
  const std::array<double, 3>& voxel() const { return voxel_; }
  const std::array<double, 3>& center() const { return center_; }
  const Axes& axes() const { return axes_; }

  /// The point, in mm, at the fractional indices (x, y, z).
  Vec3 position(Vec3 index) const;
  /// The inverse of `position`.
  Vec3 index(Vec3 position) const;
  /// A displacement in mm, as a displacement in indices.
  Vec3 steps(Vec3 displacement) const;

  /// The voxels with indices in `range` along the array's `axis`, where they are.
  Grid part(int axis, Range range) const;

  friend bool operator==(const Grid&, const Grid&) = default;

 private:
  Shape shape_;
  std::array<double, 3> voxel_, center_;
  Axes axes_;
};

/// Centred on the origin and covering the field of view, with voxels of one pixel at the axis unless given.
Grid default_grid(const Geometry& geometry, std::optional<PerAxis<double, 3>> voxel = {});

}  // namespace voxray
