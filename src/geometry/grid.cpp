#include "voxray/grid.hpp"

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/text.hpp"

namespace voxray {
namespace {

constexpr Index most_voxels_across = 1 << 20;

Vec3 xyz(const std::array<double, 3>& zyx) { return {zyx[2], zyx[1], zyx[0]}; }

Vec3 middle_of(const Shape& shape) { return {middle(shape[2]), middle(shape[1]), middle(shape[0])}; }

}  // namespace

Grid::Grid(PerAxis<Index, 3> shape, PerAxis<double, 3> voxel, PerAxis<double, 3> center, Axes axes)
    : shape_(shape), voxel_(voxel), center_(center), axes_(axes) {
  for (int axis = 0; axis < 3; ++axis) {
    require(shape[axis] > 0 && shape[axis] <= most_voxels_across,
            "the grid's shape must be from 1 to {} voxels each way, got {}", most_voxels_across, describe(shape));
    require(voxel[axis] > 0 && std::isfinite(voxel[axis]), "voxel must be positive and finite, got {}", voxel[axis]);
    require(std::isfinite(center[axis]), "the grid's center must be finite, got {}", center[axis]);
  }
  for (const double defect : {norm(axes.x) - 1, norm(axes.y) - 1, norm(axes.z) - 1, dot(axes.x, axes.y),
                              dot(axes.y, axes.z), dot(axes.z, axes.x)})
    require(std::abs(defect) < 1e-6, "the grid's axes must be unit vectors at right angles");
}

Vec3 Grid::position(Vec3 index) const {
  const Vec3 along = (index - middle_of(shape_)) * xyz(voxel_);
  return xyz(center_) + along.x * axes_.x + along.y * axes_.y + along.z * axes_.z;
}

Vec3 Grid::index(Vec3 position) const { return steps(position - xyz(center_)) + middle_of(shape_); }

Vec3 Grid::steps(Vec3 displacement) const {
  return Vec3{dot(displacement, axes_.x), dot(displacement, axes_.y), dot(displacement, axes_.z)} / xyz(voxel_);
}

Grid Grid::part(int axis, Range range) const {
  require(axis >= 0 && axis < 3, "a grid has the axes 0, 1 and 2, got {}", axis);
  require(range.begin >= 0 && !range.empty() && range.end <= shape_[axis], "{}:{} is not a part of {} voxels",
          range.begin, range.end, shape_[axis]);
  Shape shape = shape_;
  shape[axis] = range.size();
  std::array<double, 3> first{};
  first[axis] = static_cast<double>(range.begin);
  const Vec3 center = position(xyz(first) + middle_of(shape));
  return Grid(shape, voxel_, {center.z, center.y, center.x}, axes_);
}

}  // namespace voxray
