// The form of a view that kernels and planners work with. It runs on the host and on a GPU.
#pragma once

#include "voxray/vec.hpp"

namespace voxray {

enum class Optics { parallel, flat, arc };

/// The points `from + t * along`. A cone's rays start at t = 0; parallel rays have no start.
struct Ray {
  Vec3 from, along;
};

/// Where a point lands on the detector, in pixels, and its depth: 1 on the detector, 0 at the source (on an arc, at the
/// cylinder's axis). Depth is 1 throughout a parallel beam. Where it is not positive the point is in no ray.
struct Spot {
  double row, column, depth;
};

/// One view. Write a point as `origin + a u + b v + d w`. It lands on
///
///     parallel   column0 + a                        row0 + b
///     flat       column0 + a / d                    row0 + b / d
///     arc        column0 + arc_pitch atan2(a, d)    row0 + b / hypot(a, d)
///
/// Any linear map keeps this form, so a pose serves in mm and in the index space of any grid.
struct Pose {
  Vec3 origin;            ///< The source, or with parallel rays the pixel (row0, column0).
  Vec3 u, v, w;           ///< `w` is the ray to the pixel (row0, column0).
  Vec3 to_a, to_b, to_d;  ///< The dual basis.
  double row0 = 0, column0 = 0;
  double arc_pitch = 0;  ///< Columns per radian.
  double weight = 1;     ///< Back-projection multiplies each sample by weight / depth^2.
};

VOXRAY_HD inline Ray ray_through(const Pose& pose, Optics optics, double row, double column) {
  const double a = column - pose.column0;
  const Vec3 up = (row - pose.row0) * pose.v;
  if (optics == Optics::parallel) return {pose.origin + a * pose.u + up, pose.w};
  if (optics == Optics::flat) return {pose.origin, pose.w + a * pose.u + up};
  const double angle = a / pose.arc_pitch;
  return {pose.origin, std::cos(angle) * pose.w + std::sin(angle) * pose.u + up};
}

VOXRAY_HD inline Spot spot_of(const Pose& pose, Optics optics, Vec3 point) {
  const Vec3 offset = point - pose.origin;
  const double a = dot(pose.to_a, offset), b = dot(pose.to_b, offset), d = dot(pose.to_d, offset);
  if (optics == Optics::parallel) return {pose.row0 + b, pose.column0 + a, 1};
  if (d <= 0) return {0, 0, 0};
  if (optics == Optics::flat) return {pose.row0 + b / d, pose.column0 + a / d, d};
  const double radius = std::sqrt(a * a + d * d);
  return {pose.row0 + b / radius, pose.column0 + pose.arc_pitch * std::atan2(a, d), radius};
}

/// Makes a tie in `major_axis` the same on every device and in every slab, whatever the rounding.
inline constexpr double major_margin = 1 + 1e-9;

/// The axis that Joseph's method steps along: the largest component in voxel units. Ties go to x, then y.
VOXRAY_HD inline int major_axis(Vec3 along) {
  const double x = std::fabs(along.x), y = std::fabs(along.y), z = std::fabs(along.z);
  if (z > major_margin * x && z > major_margin * y) return 2;
  return y > major_margin * x ? 1 : 0;
}

}  // namespace voxray
