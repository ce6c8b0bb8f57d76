// Views as Joseph's adjoint takes them.
#pragma once

#include "backend/common/plain_projection.hpp"
#include "backend/cuda/fan.cuh"

namespace voxray::cuda {

/// Each pixel times its ray's length from plane to plane, or zero if its major axis is not among `axes`.
struct PackRays {
  Span<const float> views;
  plain::Rays rays;
  unsigned axes = 7;

  __device__ float operator()(int view, int column, int row) const {
    if (row >= views.rows) return 0;
    const Ray ray = ray_through(rays.poses[view], rays.optics, row, column);
    const int axis = major_axis(ray.along);
    if ((axes >> axis & 1U) == 0) return 0;
    return views(view, row, column) * StepLengths(rays.poses[view], rays.optics, ray, axis, rays.voxel)();
  }
};

}  // namespace voxray::cuda
