// Projection and back-projection as element-wise functors: slow, but right for every scene. Coordinates and sums are
// in double. An adjoint is a gather, so it needs no atomics and gives the same bits on every run.
#pragma once

#include <type_traits>

#include "backend/common/functor_list.hpp"
#include "backend/common/span.hpp"
#include "geometry/footprint.hpp"

namespace voxray {
namespace plain {

/// In steps. It keeps a sample at the source itself out of the ray, whatever the rounding.
inline constexpr double source_margin = 1e-9;

/// What the functors know of a scene. `poses` starts at the first view held.
struct Rays {
  const Pose* poses = nullptr;
  Optics optics = Optics::parallel;
  Vec3 voxel;
};

VOXRAY_HD inline Vec3 point_at(Index z, Index y, Index x) {
  return {static_cast<double>(x), static_cast<double>(y), static_cast<double>(z)};
}

VOXRAY_HD inline double hat(double distance) { return std::fabs(distance) < 1 ? 1 - std::fabs(distance) : 0; }

/// The share of the voxel at `voxel` in a trilinear sample at `point`.
VOXRAY_HD inline double share(Vec3 voxel, Vec3 point) {
  return hat(point.x - voxel.x) * hat(point.y - voxel.y) * hat(point.z - voxel.z);
}

/// Zero outside the array.
template <class T>
VOXRAY_HD double bilinear(const Span<const T>& images, Index image, double row, double column) {
  if (!(image >= 0 && image < images.images && row > -1 && row < images.rows && column > -1 && column < images.columns))
    return 0;
  const double top = std::floor(row), left = std::floor(column), down = row - top, right = column - left;
  const auto j = static_cast<Index>(top), i = static_cast<Index>(left);
  return (1 - down) * ((1 - right) * images.or_zero(image, j, i) + right * images.or_zero(image, j, i + 1)) +
         down * ((1 - right) * images.or_zero(image, j + 1, i) + right * images.or_zero(image, j + 1, i + 1));
}

/// A ray's samples, which lie at `first + n * stride` for every whole n above `after`.
struct Samples {
  Vec3 first, stride;
  double after = -HUGE_VAL;

  /// The values of n for which the sample may lie between two corners, as whole numbers.
  VOXRAY_HD Interval between(Vec3 low, Vec3 high) const {
    Interval n{std::floor(after) + 1, HUGE_VAL};
    for (int axis = 0; axis < 3; ++axis) {
      const double below = low[axis] - first[axis], above = high[axis] - first[axis], step = stride[axis];
      if (step == 0 && (below > 0 || above < 0)) return {};
      if (step == 0) continue;
      const double enter = std::ceil((step > 0 ? below : above) / step);
      const double leave = std::floor((step > 0 ? above : below) / step);
      n = {enter > n.low ? enter : n.low, leave < n.high ? leave : n.high};
    }
    return n;
  }

  /// The sum of `term(point)` over those samples.
  template <class Term>
  VOXRAY_HD double sum_between(Vec3 low, Vec3 high, const Term& term) const {
    const Interval n = between(low, high);
    if (!(n.low <= n.high)) return 0;
    double sum = 0;
    for (Index i = 0; i <= static_cast<Index>(n.high - n.low); ++i) sum += term(first + (n.low + i) * stride);
    return sum;
  }
};

/// Joseph's method: sample n lies exactly in plane n across the major axis, so trilinear there is bilinear.
struct Joseph {
  VOXRAY_HD Samples operator()(const Ray& ray, Optics optics) const {
    const int axis = major_axis(ray.along);
    const Vec3 slope = ray.along / ray.along[axis], stride = ray.along[axis] > 0 ? slope : -slope;
    const double start = ray.along[axis] > 0 ? ray.from[axis] : -ray.from[axis];
    return {ray.from - start * stride, stride, optics == Optics::parallel ? -HUGE_VAL : start + source_margin};
  }
};

struct Interpolated {
  Vec3 anchor;
  double step = 0;

  VOXRAY_HD Samples operator()(const Ray& ray, Optics optics) const {
    const Vec3 direction = unit(ray.along);
    const double distance = dot(anchor - ray.from, direction);
    return {ray.from + distance * direction, step * direction,
            optics == Optics::parallel ? -HUGE_VAL : source_margin - distance / step};
  }
};

/// The same samples, each moved to the middle of its voxel.
struct Nearest : Interpolated {};

template <class Model>
VOXRAY_HD Vec3 sampled(Vec3 point) {
  constexpr double half = 0.5 + 1e-7;  // A tie goes the same way in every slab, whatever the rounding.
  if constexpr (std::is_same_v<Model, Nearest>)
    point = {std::floor(point.x + half), std::floor(point.y + half), std::floor(point.z + half)};
  return point;
}

/// Bounds on `top / bottom`, where only the positive part of `bottom` counts.
VOXRAY_HD inline Interval quotient(Interval top, Interval bottom) {
  return {top.low >= 0 ? top.low / bottom.high : (bottom.low > 0 ? top.low / bottom.low : -HUGE_VAL),
          top.high <= 0 ? top.high / bottom.high : (bottom.low > 0 ? top.high / bottom.low : HUGE_VAL)};
}

/// Bounds on where the points within one voxel of `voxel` land. Unlike those of `footprint`, they stay narrow beside
/// the source, where every voxel would otherwise look at every pixel.
VOXRAY_HD inline Footprint voxel_footprint(const Pose& pose, Optics optics, Vec3 voxel) {
  const auto range = [&](Vec3 dual) {
    const double middle = dot(dual, voxel - pose.origin);
    const double reach = std::fabs(dual.x) + std::fabs(dual.y) + std::fabs(dual.z);
    return Interval{middle - reach, middle + reach};
  };
  Interval a = range(pose.to_a), b = range(pose.to_b);
  if (optics != Optics::parallel) {
    const Interval d = range(pose.to_d);
    if (d.high <= 0) return {};
    if (optics == Optics::flat) {
      a = quotient(a, d);
      b = quotient(b, d);
    } else {
      const double nearest = a.low > 0 ? a.low : (a.high < 0 ? a.high : 0), farthest = std::fmax(-a.low, a.high);
      b = quotient(b, {norm({nearest, std::fmax(d.low, 0.0), 0}), norm({farthest, d.high, 0})});
      a = quotient(a, d);
      a = {pose.arc_pitch * std::atan(a.low), pose.arc_pitch * std::atan(a.high)};
    }
  }
  return {{pose.row0 + b.low, pose.row0 + b.high}, {pose.column0 + a.low, pose.column0 + a.high}};
}

/// The pixels whose centres lie in `interval`.
VOXRAY_HD inline Range pixels_in(Interval interval, Index size) {
  if (!(interval.low < size && interval.high >= 0)) return {};
  return {interval.low > 0 ? static_cast<Index>(std::ceil(interval.low)) : 0,
          interval.high < size ? static_cast<Index>(interval.high) + 1 : size};
}

template <class T>
VOXRAY_HD void write(T& element, double value, bool add) {
  element = static_cast<T>(add ? element + value : value);
}

/// One call for each pixel.
template <class T, class Model>
struct Project {
  Span<const T> volume;
  Span<T> projections;
  Rays rays;
  Model model;
  bool add = false;

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const Samples samples = model(ray_through(rays.poses[view], rays.optics, row, column), rays.optics);
    const double sum = samples.sum_between({-1, -1, -1}, point_at(volume.images, volume.rows, volume.columns),
                                           [this](Vec3 point) { return trilinear(sampled<Model>(point)); });
    write(projections(view, row, column), sum * norm(samples.stride * rays.voxel), add);
  }

  VOXRAY_HD double trilinear(Vec3 point) const {
    const double below = std::floor(point.z), up = point.z - below;
    const auto slice = static_cast<Index>(below);
    const double lower = bilinear(volume, slice, point.y, point.x);
    return up == 0 ? lower : (1 - up) * lower + up * bilinear(volume, slice + 1, point.y, point.x);
  }
};

/// The transpose of Project. One call for each voxel.
template <class T, class Model>
struct ProjectAdjoint {
  Span<const T> projections;
  Span<T> volume;
  Rays rays;
  Model model;
  bool add = false;

  VOXRAY_HD void operator()(Index z, Index y, Index x) const {
    const Vec3 voxel = point_at(z, y, x), reach{1, 1, 1};
    double sum = 0;
    for (Index view = 0; view < projections.images; ++view) {
      const Pose& pose = rays.poses[view];
      const Footprint seen = voxel_footprint(pose, rays.optics, voxel);
      const Range rows = pixels_in(seen.rows, projections.rows), columns = pixels_in(seen.columns, projections.columns);
      for (Index column = columns.begin; column < columns.end; ++column)
        for (Index row = rows.begin; row < rows.end; ++row) {
          const Samples samples = model(ray_through(pose, rays.optics, row, column), rays.optics);
          const double weight = samples.sum_between(voxel - reach, voxel + reach,
                                                    [&](Vec3 point) { return share(voxel, sampled<Model>(point)); });
          if (weight != 0) sum += weight * norm(samples.stride * rays.voxel) * projections(view, row, column);
        }
    }
    write(volume(z, y, x), sum, add);
  }
};

/// Voxel-driven back-projection. One call for each voxel.
template <class T>
struct Backproject {
  Span<const T> projections;
  Span<T> volume;
  Rays rays;
  bool single_fan = false, add = false;

  VOXRAY_HD void operator()(Index z, Index y, Index x) const {
    double sum = 0;
    for (Index view = 0; view < projections.images; ++view) {
      const Pose& pose = rays.poses[view];
      const Spot spot = spot_of(pose, rays.optics, point_at(z, y, x));
      if (spot.depth <= 0) continue;
      const double weight = pose.weight / (single_fan ? spot.depth : spot.depth * spot.depth);
      sum += weight * bilinear(projections, view, spot.row, spot.column);
    }
    write(volume(z, y, x), sum, add);
  }
};

template <class T>
using Maps = FunctorList<Backproject<T>, Project<T, Joseph>, ProjectAdjoint<T, Joseph>, Project<T, Interpolated>,
                         ProjectAdjoint<T, Interpolated>, Project<T, Nearest>, ProjectAdjoint<T, Nearest>>;

}  // namespace plain

inline constexpr auto plain_maps = plain::Maps<float>{} + plain::Maps<double>{};

}  // namespace voxray
