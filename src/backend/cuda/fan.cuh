// Where the rays of one detector column cross the planes of Joseph's method.
#pragma once

#include "geometry/pose.hpp"

namespace voxray::cuda {

/// A vector as (along the major axis, across a plane, down a plane). Planes of x and y keep z as their rows.
__host__ __device__ inline Vec3 in_planes(Vec3 v, int axis) {
  return axis == 0 ? v : axis == 1 ? Vec3{v.y, v.x, v.z} : Vec3{v.z, v.x, v.y};
}

/// A linear function of the plane's number.
template <class T>
struct Line {
  T at, slope;

  __host__ __device__ T operator()(T plane) const { return at + slope * plane; }
};

/// The ray `i` rows on from a chosen one crosses plane p at
/// `across(p) + across_step(p) g` and `down(p) + down_step(p) g`, where `g = i / (1 + i bend)`.
/// In upright scenes `across_step` and `bend` are zero.
struct Fan {
  Line<double> across, down, across_step, down_step;
  double bend;
};

/// `ray` is that of the chosen row.
__host__ __device__ inline Fan fan_of(const Pose& pose, Optics optics, const Ray& ray, int axis) {
  const Vec3 from = in_planes(ray.from, axis), along = in_planes(ray.along, axis), v = in_planes(pose.v, axis);
  const double inverse = 1 / along.x, across = along.y * inverse, down = along.z * inverse;
  const double across_step = v.y - v.x * across, down_step = v.z - v.x * down;
  Fan fan{{from.y - from.x * across, across}, {from.z - from.x * down, down}, {across_step, 0}, {down_step, 0}, 0};
  if (optics == Optics::parallel) return fan;
  fan.across_step = {-from.x * inverse * across_step, inverse * across_step};
  fan.down_step = {-from.x * inverse * down_step, inverse * down_step};
  fan.bend = v.x * inverse;
  return fan;
}

/// The direction of the ray that is `rows` rows on from `ray`.
__host__ __device__ inline Vec3 along_after(const Pose& pose, Optics optics, const Ray& ray, double rows) {
  return optics == Optics::parallel ? ray.along : ray.along + rows * pose.v;
}

/// The length from one plane to the next, in mm, of a ray and of those on the rows after it.
class StepLengths {
 public:
  __device__ StepLengths(const Pose& pose, Optics optics, const Ray& ray, int axis, Vec3 voxel) {
    const Vec3 v = optics == Optics::parallel ? Vec3{} : pose.v;
    for (int i = 0; i < 3; ++i) in_mm_[i] = {float(ray.along[i] * voxel[i]), float(v[i] * voxel[i])};
    major_ = {float(ray.along[axis]), float(v[axis])};
  }

  __device__ float operator()(float rows_on = 0) const {
    const float x = in_mm_[0](rows_on), y = in_mm_[1](rows_on), z = in_mm_[2](rows_on), square = x * x + y * y + z * z;
    return __fdividef(square * rsqrtf(square), fabsf(major_(rows_on)));
  }

 private:
  Line<float> in_mm_[3], major_;
};

}  // namespace voxray::cuda
