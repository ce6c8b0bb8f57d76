// The frame of every back-projection in bricks. A block owns a brick of 16 x 16 x Z voxels and a thread owns one column
// of it. View by view, the block stages the brick's patch of the next view while it gathers from this one.
//
// A Method gives the arithmetic, and derives from BrickMethod:
//   Value             float or Twins
//   height, blocks    Z; how many blocks should share a multiprocessor
//   Plain, plain()    the plain functor, which holds the arrays and does the views that nothing else can
//   survey()          finishes a BrickView
//   add()             gathers one view from its staged patch
//   sample()          gathers one view from global memory
// A method has one or both of the last two. With `Element`, `Pack` and `layout()` it has its views packed; a staged
// line is a detector column.
#pragma once

#include "backend/common/plain_projection.hpp"
#include "backend/cuda/brick.cuh"
#include "backend/cuda/staging.cuh"

namespace voxray::cuda {

/// The views of one launch, whose tables fit in shared memory at once.
inline constexpr int most_brick_views = brick_threads;

struct BrickJob {
  Staging staging;
  const Pose* poses = nullptr;
  int views = 0;
  Optics optics = Optics::parallel;
  bool single_fan = false;
  bool aligned = false;  ///< Each slice lies exactly on a row, and the next on the next.
  bool add = false;
  Tiling tiling;

  __host__ __device__ bool arc() const { return optics == Optics::arc; }
};

struct BrickMethod {
  using Value = float;
  static constexpr bool packs = true, stages = true, samples = false;
  static constexpr int first_column = 0;  ///< Of the first packed line.

  /// To stage for each voxel, on average. With more, the next method is faster.
  static constexpr double most_chunks = HUGE_VAL;

  /// What a method keeps in shared memory for one view, beside the patch.
  struct Table {};
  __device__ static void prepare(Table& /*table*/, const BrickJob& /*job*/, const BrickView& /*view*/,
                                 const Pose& /*pose*/, int3 /*brick*/) {}
};

template <class Method>
__host__ __device__ Vec3 middle_of(int3 brick) {
  return {brick.x * brick_width + double{brick_half_width}, brick.y * brick_width + double{brick_half_width},
          brick.z * Method::height + (Method::height - 1) / 2.0};
}

template <class Method>
__host__ __device__ BrickView view_from(const BrickJob& job, const Pose& pose, Vec3 middle) {
  BrickView view;
  double depth = 1;
  const Sight sight = relate(view, depth, pose, job.optics, middle,
                             {brick_half_width + 1, brick_half_width + 1, (Method::height + 1) / 2.0});
  if (sight == Sight::clear && !Method::stages) view.patch.flags = Patch::too_large;
  if (sight == Sight::clear) Method::survey(view, job, pose, middle, depth);
  if (sight == Sight::too_close) view.patch.flags = plain_view;
  return view;
}

/// Adds the views that are not staged to voxels from `dz` up.
template <class Method, int Z>
__device__ void add_samples(float (&sum)[Z], const BrickJob& job, const typename Method::Plain& plain,
                            const BrickView* views, float dx, float dy, float dz) {
#pragma unroll(Z == 1 ? 4 : 1)
  for (int k = 0; k < job.views; ++k) {
    if (views[k].patch.flags != Patch::too_large) continue;
    const BrickView view = views[k];
    Method::sample(sum, job, plain.projections, view, k, dx, dy, dz);
  }
}

/// `plain` holds the volume and the views as they came, and adds.
template <class Method>
__global__ void __launch_bounds__(brick_threads, Method::blocks)
    brick_kernel(const __grid_constant__ BrickJob job, const __grid_constant__ typename Method::Plain plain,
                 const __grid_constant__ Boxes boxes) {
  __shared__ uint4 view_memory[most_brick_views * sizeof(BrickView) / sizeof(uint4)];
  __shared__ typename Method::Table tables[2];
  auto* views = reinterpret_cast<BrickView*>(view_memory);
  const auto [x, y] = place_in_brick();
  const float dx = x - brick_half_width, dy = y - brick_half_width, lowest = -(Method::height - 1) / 2.F;
  const int3 brick = job.tiling.tile(blockIdx.x);
  const Stager<brick_threads> stager(job.staging, boxes);

  unsigned flags = 0;
  if (threadIdx.x < job.views) {
    BrickView view = view_from<Method>(job, job.poses[threadIdx.x], middle_of<Method>(brick));
    if constexpr (Method::stages)
      view.locate(stager.room(threadIdx.x), Method::first_column, sizeof(typename Method::Element));
    flags = view.patch.flags;
    views[threadIdx.x] = view;
  }
  constexpr unsigned plain_flags = Method::samples ? plain_view : plain_view | Patch::too_large;
  const bool any_plain = __syncthreads_or(flags & plain_flags) != 0;
  const bool any_sampled = Method::samples && Method::stages && __syncthreads_or(flags == Patch::too_large) != 0;

  using Value = typename Method::Value;
  Value sum[Method::height] = {};
  if constexpr (Method::stages) {
    for (int k = -1; k < job.views; ++k) {
      stager.advance(k, job.views, views[k + 1].patch);
      if (k + 1 < job.views) Method::prepare(tables[(k + 1) & 1], job, views[k + 1], job.poses[k + 1], brick);
      if (k >= 0 && views[k].line_bytes > 0) Method::add(sum, job, views[k], tables[k & 1], dx, dy);
    }
  } else {
    add_samples<Method>(sum, job, plain, views, dx, dy, lowest);
  }

  const int3 first{brick.x * brick_width + x, brick.y * brick_width + y, brick.z * Method::height};
  if (first.x >= plain.volume.columns || first.y >= plain.volume.rows) return;
  const auto destination = [&](int copy) {
    return destination_of<Value>(copy, first.z, Method::height, static_cast<int>(plain.volume.images));
  };
#pragma unroll
  for (int copy = 0; copy < copies_in<Value>; ++copy) {
    const Destination to = destination(copy);
    float* voxel = &plain.volume(to.first, first.y, first.x);
#pragma unroll
    for (int i = 0; i < Method::height; ++i, voxel += to.step * plain.volume.image_stride) {
      // No other thread has this voxel; an atomic sum only saves waiting for the old value.
      if (i < to.count && job.add) atomicAdd(voxel, copy_of(sum[i], copy));
      if (i < to.count && !job.add) *voxel = copy_of(sum[i], copy);
    }
  }
  if constexpr (Method::samples && Method::stages)
    for (int i = 0; i < destination(0).count && any_sampled; ++i) {
      float rest[1] = {};
      add_samples<Method>(rest, job, plain, views, dx, dy, lowest + i);
      atomicAdd(&plain.volume(first.z + i, first.y, first.x), rest[0]);
    }
  for (int copy = 0; copy < copies_in<Value> && any_plain; ++copy)
    add_plainly(plain, views, plain_flags, {first.x, first.y, destination(copy).lowest()}, destination(copy).count);
}

}  // namespace voxray::cuda
