// The frame of every staged back-projection. A block owns a brick of 16 x 16 x Z voxels and a thread owns one column of
// it. View by view, the block stages the brick's patch of the next view while it gathers from this one.
//
// A Method gives the arithmetic:
//   Element, height, blocks    what is staged; Z; how many blocks should share a multiprocessor
//   layout(scene), Pack        the packed views: a line is a detector column
//   Plain                      the functor for views that cannot be staged
//   Table                      what it keeps in shared memory for one view, beside the patch
//   stages, reads_unstaged     whether it has add(...); whether it has sample(...), for patches that are too large
//   survey(...)                finishes a BrickView
//   prepare(...), add(...)     fill the Table; gather one view
#pragma once

#include "backend/common/plain_projection.hpp"
#include "backend/cuda/brick.cuh"

namespace voxray::cuda {

/// The views of one launch, whose tables fit in shared memory at once.
inline constexpr int most_brick_views = brick_threads;

struct BrickJob {
  Packed packed;
  const Pose* poses = nullptr;
  int views = 0;
  Optics optics = Optics::parallel;
  bool single_fan = false;
  bool aligned = false;  ///< Each slice lies exactly on a row, and the next on the next.
  Tiling tiling;
  Room room;
  bool add = false, async = false;
  unsigned magic_bits = cuda::magic_bits;

  __host__ __device__ bool arc() const { return optics == Optics::arc; }
};

/// Set in `Patch::flags` for a view that only the plain functor can do.
inline constexpr std::uint8_t plain_view = 64;

template <class Method>
__host__ __device__ Vec3 middle_of(int3 brick) {
  return {brick.x * brick_width + double{brick_half_width}, brick.y * brick_width + double{brick_half_width},
          brick.z * Method::height + (Method::height - 1) / 2.0};
}

template <class Method>
__host__ __device__ BrickView view_from(const BrickJob& job, const Pose& pose, Vec3 middle) {
  BrickView view;
  double depth = 1;
  const Sight sight = relate(view, depth, pose, job.optics, middle, (Method::height - 1) / 2.0);
  if (sight == Sight::clear) Method::survey(view, job, pose, middle, depth);
  if (sight == Sight::too_close) view.patch.flags = plain_view;
  return view;
}

/// Adds the views that were not staged to `height` voxels from (x, y, z) up.
template <class Method>
__device__ __noinline__ void add_unstaged(const BrickJob& job, const typename Method::Plain& plain,
                                          const BrickView* views, int3 first, int height, float dx, float dy) {
  if constexpr (Method::reads_unstaged) {
    for (int i = 0; i < height; ++i) {
      float sum = 0;
#pragma unroll 4
      for (int k = 0; k < job.views; ++k)
        if (views[k].patch.flags == Patch::too_large)
          sum += Method::sample(job, views[k], k, dx, dy, i - (Method::height - 1) / 2.F);
      atomicAdd(&plain.volume(first.z + i, first.y, first.x), sum);
    }
  }
  for (int k = 0; k < job.views; ++k) {
    if ((views[k].patch.flags & (plain_view | (Method::reads_unstaged ? 0 : Patch::too_large))) == 0) continue;
    typename Method::Plain one = plain;
    one.projections.data += k * plain.projections.image_stride;
    one.projections.images = 1;
    one.rays.poses += k;
    for (int i = 0; i < height; ++i) one(first.z + i, first.y, first.x);
  }
}

/// `plain` holds the volume and the views as they came, and adds.
template <class Method>
__global__ void __launch_bounds__(brick_threads, Method::blocks)
    brick_kernel(const __grid_constant__ BrickJob job, const __grid_constant__ typename Method::Plain plain) {
  extern __shared__ uint4 rooms[];
  __shared__ uint4 view_memory[most_brick_views * sizeof(BrickView) / sizeof(uint4)];
  __shared__ typename Method::Table tables[2];
  auto* views = reinterpret_cast<BrickView*>(view_memory);
  // Half a warp is a square of 4 x 4 columns, which casts the narrowest shadow, and so meets the fewest banks.
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int x = warp % 2 * 8 + lane / 16 * 4 + lane % 4, y = warp / 2 * 4 + lane / 4 % 4;
  const float dx = x - brick_half_width, dy = y - brick_half_width;
  const int3 brick = job.tiling.tile(blockIdx.x);

  bool unstaged = false;
  if (threadIdx.x < job.views) {
    const BrickView view = view_from<Method>(job, job.poses[threadIdx.x], middle_of<Method>(brick));
    unstaged = (view.patch.flags & (plain_view | Patch::too_large)) != 0;
    views[threadIdx.x] = view;
  }
  unstaged = __syncthreads_or(unstaged) != 0;

  float sum[Method::height] = {};
  const unsigned first_room = address_of(rooms);
  const auto room = [&](int k) { return first_room + (k & 1) * job.room.chunks * chunk_bytes; };
  if constexpr (Method::stages)
    for (int k = -1; k < job.views; ++k) {
      await_copies();
      if (k + 1 < job.views) {
        const Patch next = views[k + 1].patch;
        stage<brick_threads>(room(k + 1), job.packed, k + 1, next, job.async);
        Method::prepare(tables[(k + 1) & 1], job, views[k + 1], job.poses[k + 1], brick);
      }
      if (k >= 0 && views[k].patch.total > 0) Method::add(sum, job, views[k], tables[k & 1], room(k), dx, dy);
    }

  const int3 first{brick.x * brick_width + x, brick.y * brick_width + y, brick.z * Method::height};
  if (first.x >= plain.volume.columns || first.y >= plain.volume.rows) return;
  const int height = min(Method::height, static_cast<int>(plain.volume.images) - first.z);
  float* voxel = &plain.volume(first.z, first.y, first.x);
#pragma unroll
  for (int i = 0; i < Method::height; ++i, voxel += plain.volume.image_stride) {
    // No other thread has this voxel; an atomic sum only saves waiting for the old value.
    if (i < height && job.add) atomicAdd(voxel, sum[i]);
    if (i < height && !job.add) *voxel = sum[i];
  }
  if (unstaged) add_unstaged<Method>(job, plain, views, first, height, dx, dy);
}

/// The address that the staged element at the view's `row` and `column` would have if both were `magic_bits` less.
template <class Element>
__device__ unsigned base_address(unsigned room, const BrickView& view, int first_column, unsigned bits) {
  const Patch& patch = view.patch;
  const unsigned line = view.column - first_column - patch.first_line - bits;
  return room + (line * patch.chunks - patch.first_chunk) * chunk_bytes + (view.row - bits) * unsigned{sizeof(Element)};
}

}  // namespace voxray::cuda
