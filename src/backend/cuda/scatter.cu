// The exact adjoint of Joseph's method for any flat or parallel view, one major axis at a time. A thread owns a square
// of voxels in one plane, and keeps it in its own bank of shared memory. It walks the pixels whose rays cross the
// square, and adds each to four voxels: no atomics, and the same bits on every run. A block owns 4 x 4 squares of 16
// planes.
#include <vector>

#include "backend/cuda/brick.cuh"
#include "backend/cuda/pack.cuh"
#include "backend/cuda/pack_rays.cuh"
#include "backend/cuda/staging.cuh"

namespace voxray::cuda {
namespace {

constexpr int threads = 256, planes = 16, squares = 4, most_views = 64;

/// A vector as (across a plane, down it, along the major axis).
__host__ __device__ Vec3 in_square(Vec3 v, int axis) {
  const Vec3 turned = in_planes(v, axis);
  return {turned.y, turned.z, turned.x};
}

__host__ __device__ Vec3 from_square(Vec3 v, int axis) {
  return axis == 0 ? Vec3{v.z, v.x, v.y} : axis == 1 ? Vec3{v.x, v.z, v.y} : v;
}

/// Joseph's method for the rays with one major axis.
struct JosephAlong {
  int axis = 0;

  __device__ plain::Samples operator()(const Ray& ray, Optics optics) const {
    plain::Samples samples = plain::Joseph{}(ray, optics);
    if (major_axis(ray.along) != axis) samples.after = HUGE_VAL;
    return samples;
  }
};

struct ScatterJob {
  Staging staging;
  plain::ProjectAdjoint<float, JosephAlong> plain;  ///< Holds the arrays, and does the views from beside a block.
  Tiling tiling;                                    ///< Across, down and along.
  int3 size;                                        ///< Of the volume, likewise.
  Index strides[3];                                 ///< Likewise.

  __host__ __device__ int axis() const { return plain.model.axis; }
};

/// The squares of a block. A row of a square has one more element, which takes what falls to either side of it.
template <int Side>
struct Squares {
  static constexpr int width = squares * Side, pitch = Side + 1, elements = Side * pitch + 1;
  static constexpr int blocks = Side > 4 ? 2 : 3;
  static constexpr unsigned next = threads * sizeof(float), bytes = elements * next;
  static constexpr float half_width = (width + 1) / 2.F, half_depth = (planes - 1) / 2.F;

  __host__ __device__ static constexpr int element(int down, int across) { return down * pitch + across + 1; }
};

/// The view from a block, with its forms in the order of `in_square`. `lines` is zero if it has nothing to add.
template <int Side>
__host__ __device__ BrickView view_from(const ScatterJob& job, const Pose& pose, int3 block) {
  using Own = Squares<Side>;
  const int axis = job.axis();
  const Optics optics = job.plain.rays.optics;
  const Vec3 half{Own::half_width, Own::half_width, Own::half_depth + 1};
  const Vec3 middle = from_square(
      {(block.x + 0.5) * Own::width - 0.5, (block.y + 0.5) * Own::width - 0.5, (block.z + 0.5) * planes - 0.5}, axis);
  const bool parallel = optics == Optics::parallel;
  const Vec3 ray = in_square(parallel ? pose.w : middle - pose.origin, axis), slack = parallel ? Vec3{} : half;
  BrickView view;
  if ((fabs(ray.z) + slack.z) * (1 + 1e-6) < fmax(fabs(ray.x) - slack.x, fabs(ray.y) - slack.y)) return view;
  double depth = 1;
  const Sight sight = relate(view, depth, pose, optics, middle, from_square(half, axis));
  if (sight == Sight::hidden) return view;
  if (sight == Sight::too_close || fabs(ray.z) < 2 * slack.x) return {.patch = {.flags = plain_view}};
  const auto turn = [&](float& x, float& y, float& z) {
    const Vec3 turned = in_square({x, y, z}, axis);
    x = float(turned.x), y = float(turned.y), z = float(turned.z);
  };
  turn(view.a.x, view.a.y, view.a.z);
  turn(view.b.x, view.b.y, view.b.z);
  turn(view.depth_x, view.depth_y, view.depth_z);
  const Shadow shadow = shadow_of(view, false, Own::half_width, Own::half_depth);
  const auto pixels = [](const Bounds& bounds, int from) {
    return Extent{from + static_cast<int>(floorf(bounds.low)), from + static_cast<int>(floorf(bounds.high))};
  };
  view.patch = make_patch<float>(job.staging.images, pixels(shadow.columns, view.column), pixels(shadow.rows, view.row),
                                 job.staging.room, 1);
  view.lines = view.patch.flags != 0;
  return view;
}

/// A linear function of a pixel's column and row.
struct OnDetector {
  float per_column, per_row, at;

  __device__ float in_column(float column) const { return fmaf(per_column, column, at); }
};

__device__ OnDetector cross(float3 a, float3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/// Where the rays of a view cross a square: `across / over` and `down / over` from the voxel just before its middle.
/// It is the inverse of the map from that plane to the detector.
template <int Side>
struct Crossings {
  static constexpr float low = -Side / 2.F, high = Side / 2.F + 1;

  OnDetector across, down, over;
  Bounds columns, rows;  ///< Of the pixels that reach the square.
  /// The four sides, each as a bound on a column's first row or on its last.
  Line<float> first[4], last[4];

  __device__ Crossings(const BrickView& view, float3 at, const Packed& images) {
    const float3 x{view.a.x, view.b.x, view.depth_x}, y{view.a.y, view.b.y, view.depth_y};
    const float3 origin{view.a(at.x, at.y, at.z), view.b(at.x, at.y, at.z), view.depth(at.x, at.y, at.z)};
    across = cross(y, origin), down = cross(origin, x), over = cross(x, y);
    const float facing = fmaf(over.per_row, origin.y, fmaf(over.per_column, origin.x, over.at * origin.z));
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float s = i & 1 ? high : low, t = i & 2 ? high : low;
      const float r = reciprocal(fmaf(x.z, s, fmaf(y.z, t, origin.z)));
      columns.include(r * fmaf(x.x, s, fmaf(y.x, t, origin.x)));
      rows.include(r * fmaf(x.y, s, fmaf(y.y, t, origin.y)));
      const OnDetector& side = i & 2 ? down : across;
      const float slope = fmaf(-s, over.per_row, side.per_row), inverse = -reciprocal(slope);
      const Line<float> row{inverse * fmaf(-s, over.at, side.at), inverse * fmaf(-s, over.per_column, side.per_column)};
      const float inward = (i & 1 ? -facing : facing) * slope;
      first[i] = inward > 0 ? row : Line<float>{-HUGE_VALF, 0};
      last[i] = inward < 0 ? row : Line<float>{HUGE_VALF, 0};
    }
    columns = {fmaxf(ceilf(columns.low), -view.column), fminf(columns.high, images.lines - 1 - view.column)};
    rows = {fmaxf(rows.low, -view.row), fminf(rows.high, 4 * images.chunks - 1 - view.row)};
  }

  __device__ Bounds rows_in(float column) const {
    Bounds bounds = rows;
#pragma unroll
    for (int i = 0; i < 4; ++i) bounds = {fmaxf(bounds.low, first[i](column)), fminf(bounds.high, last[i](column))};
    return {ceilf(bounds.low), bounds.high};
  }
};

/// Adds `values` times the first weight to the element at an address and the one `Next` bytes on, if `first`; and times
/// the second weight to the two that are `Apart` further on, if `second`.
template <unsigned Next, unsigned Apart>
__device__ void add_to_four(unsigned address, float2 values, float2 weights, bool first, bool second) {
  asm volatile(R"({
    .reg .pred p, q; .reg .f32 a, b, c, d; setp.ne.u32 p, %5, 0; setp.ne.u32 q, %6, 0;
    @p ld.shared.f32 a, [%0]; @p ld.shared.f32 b, [%0 + %7]; @q ld.shared.f32 c, [%0 + %8]; @q ld.shared.f32 d, [%0 + %9];
    fma.rn.f32 a, %1, %3, a; fma.rn.f32 b, %2, %3, b; fma.rn.f32 c, %1, %4, c; fma.rn.f32 d, %2, %4, d;
    @p st.shared.f32 [%0], a; @p st.shared.f32 [%0 + %7], b; @q st.shared.f32 [%0 + %8], c; @q st.shared.f32 [%0 + %9], d;
  })" ::"r"(address),
               "f"(values.x), "f"(values.y), "f"(weights.x), "f"(weights.y), "r"(unsigned{first}),
               "r"(unsigned{second}), "n"(Next), "n"(Apart), "n"(Apart + Next));
}

/// `square` is the address of the voxel that crossings count from, less `magic_bits` rows and columns.
/// `column_at(column, row)` gives a function that reads a column's pixels in turn, from that row on.
template <int Side, class ColumnAt>
__device__ void scatter(unsigned square, const Crossings<Side>& rays, const ColumnAt& column_at) {
  using Own = Squares<Side>;
  constexpr float half = Side / 2.F;
  // NOLINTBEGIN(bugprone-float-loop-counter): they are whole numbers, which the crossings need as floats.
#pragma unroll 1
  for (float column = rays.columns.low; column <= rays.columns.high; column += 1) {
    const Bounds rows = rays.rows_in(column);
    const float across = rays.across.in_column(column), down = rays.down.in_column(column),
                over = rays.over.in_column(column);
    auto next_pixel = column_at(split_nearest(column), split_nearest(rows.low));
#pragma unroll 1
    for (float row = rows.low; row <= rows.high; row += 1) {
      const float value = next_pixel(), r = reciprocal(fmaf(rays.over.per_row, row, over));
      const Split x = split_down(fmaf(rays.across.per_row, row, across), r),
                  y = split_down(fmaf(rays.down.per_row, row, down), r);
      const float left = magic - __uint_as_float(x.whole), top = magic - __uint_as_float(y.whole);
      const bool inside = fabsf(left) <= half && fabsf(top) <= half;
      const float right = value * x.rest;
      add_to_four<Own::next, Own::pitch * Own::next>(square + (y.whole * Own::pitch + x.whole) * Own::next,
                                                     {value - right, right}, {1 - y.rest, y.rest}, inside && top < half,
                                                     inside && top > -half);
    }
  }
  // NOLINTEND(bugprone-float-loop-counter)
}

template <int Side>
__device__ void add_view(unsigned square, const ScatterJob& job, const BrickView& view, int image, float3 at) {
  const Packed& images = job.staging.images;
  const Crossings<Side> rays(view, at, images);
  if (view.line_bytes > 0) {
    scatter(square, rays, [base = view.base, line_bytes = view.line_bytes](Split column, Split row) {
      return [address = base + column.whole * line_bytes + 4 * row.whole]() mutable {
        return read_shared<float>((address += 4) - 4);
      };
    });
    return;
  }
  const float* pixels = reinterpret_cast<const float*>(images.image(image) + Index{view.column} * images.line_stride);
  scatter(square, rays, [&, pixels = pixels + view.row](Split column, Split row) {
    return [pixel = pixels + Index{column.index()} * 4 * images.line_stride + row.index()]() mutable {
      return __ldg(pixel++);
    };
  });
}

/// Adds the block's squares to the volume, with neighbouring threads along x.
template <int Side>
__device__ void write_squares(const ScatterJob& job, const float* sums, int3 corner) {
  using Own = Squares<Side>;
#pragma unroll 4
  for (int n = threadIdx.x; n < threads * Side * Side; n += threads) {
    const bool along_x = job.axis() == 0;
    const int plane = along_x ? n % planes : n / Own::width % planes, down = n / (Own::width * planes);
    const int across = along_x ? n / planes % Own::width : n % Own::width;
    const int3 at{corner.x + across, corner.y + down, corner.z + plane};
    if (at.x >= job.size.x || at.y >= job.size.y || at.z >= job.size.z) continue;
    const int owner = (down / Side * squares + across / Side) * planes + plane;
    // No other thread has this voxel; an atomic sum only saves waiting for the old value.
    atomicAdd(job.plain.volume.data + at.x * job.strides[0] + at.y * job.strides[1] + at.z * job.strides[2],
              sums[Own::element(down % Side, across % Side) * threads + owner]);
  }
}

template <int Side>
__device__ __noinline__ void add_square_plainly(const ScatterJob& job, const BrickView* views, int3 first) {
  for (int down = first.y; down < min(first.y + Side, job.size.y); ++down)
    for (int across = first.x; across < min(first.x + Side, job.size.x); ++across) {
      const Vec3 voxel = from_square({1.0 * across, 1.0 * down, 1.0 * first.z}, job.axis());
      add_plainly(job.plain, views, plain_view, make_int3(voxel.x, voxel.y, voxel.z), 1);
    }
}

template <int Side>
__global__ void __launch_bounds__(threads, Squares<Side>::blocks)
    scatter_kernel(const __grid_constant__ ScatterJob job, const __grid_constant__ Boxes boxes) {
  using Own = Squares<Side>;
  __shared__ uint4 view_memory[most_views * sizeof(BrickView) / sizeof(uint4)];
  auto* views = reinterpret_cast<BrickView*>(view_memory);
  const int3 block = job.tiling.tile(blockIdx.x);
  const int count = static_cast<int>(job.plain.projections.images);
  const Stager<threads> stager(job.staging, boxes);
  unsigned flags = 0;
  if (threadIdx.x < count) {
    BrickView view = view_from<Side>(job, job.plain.rays.poses[threadIdx.x], block);
    view.locate(stager.room(threadIdx.x), 0, sizeof(float));
    flags = view.patch.flags;
    views[threadIdx.x] = view;
  }
  if (__syncthreads_or(flags) == 0) return;

  const int3 corner{block.x * Own::width, block.y * Own::width, block.z * planes};
  const int3 mine =
      make_int3(threadIdx.x / planes % squares * Side, threadIdx.x / (planes * squares) * Side, threadIdx.x % planes);
  const int3 first{corner.x + mine.x, corner.y + mine.y, corner.z + mine.z};
  const bool exists = first.x < job.size.x && first.y < job.size.y && first.z < job.size.z;
  const unsigned memory = dynamic_shared_memory() + static_cast<unsigned>(job.staging.shared_bytes());
  auto* sums = static_cast<float*>(__cvta_shared_to_generic(memory));
  for (int i = 0; i < Own::elements; ++i) sums[i * threads + threadIdx.x] = 0;
  constexpr int centre = Side / 2 - 1;
  constexpr float to_middle = centre - (Own::width - 1) / 2.F;
  const unsigned square =
      opaque(memory + 4 * threadIdx.x + (Own::element(centre, centre) - (Own::pitch + 1) * magic_bits) * Own::next);
  __syncthreads();
  for (int k = -1; k < count; ++k) {
    stager.advance(k, count, views[k + 1].patch);
    if (k >= 0 && exists && views[k].lines != 0)
      add_view<Side>(square, job, views[k], k, {mine.x + to_middle, mine.y + to_middle, mine.z - Own::half_depth});
  }
  const bool any_plain = __syncthreads_or(flags & plain_view) != 0;
  write_squares<Side>(job, sums, corner);
  if (!any_plain) return;
  __syncthreads();
  if (exists) add_square_plainly<Side>(job, views, first);
}

template <int Side>
ScatterJob job_along(ScatterJob job, const Shape& volume, int axis) {
  const Vec3 size = in_square(plain::point_at(volume[0], volume[1], volume[2]), axis);
  job.plain.model.axis = axis;
  job.size = make_int3(int(size.x), int(size.y), int(size.z));
  job.tiling = {unsigned(ceil_div(job.size.x, squares * Side)), unsigned(ceil_div(job.size.y, squares * Side)),
                unsigned(ceil_div(job.size.z, planes))};
  return job;
}

ScatterJob scatter_job(const Scene& scene, const Card& card) {
  return {.staging = {packed_layout<float>(scene.columns, scene.rows), open_room(3, 2, card), card.limits.copies},
          .plain = {.rays = {nullptr, scene.optics, scene.voxel}, .add = true}};
}

/// With two blocks to a multiprocessor at least: patches that do not fit cost less than losing one.
template <int Side>
Fit fit_for(const Scene& scene, const Card& card) {
  const ScatterJob any_axis = scatter_job(scene, card);
  std::vector<Patch> patches;
  for (const Index view : sample_of(scene.views(), 16)) {
    const Pose& pose = scene.poses[view];
    const ScatterJob job = job_along<Side>(any_axis, scene.volume, major_axis(pose.w));
    for (int i = 0; i < Tiling::samples; ++i)
      if (const BrickView seen = view_from<Side>(job, pose, job.tiling.sample(i)); seen.lines != 0)
        patches.push_back(seen.patch);
  }
  return {any_axis.staging.room,
          patches,
          card,
          Squares<Side>::blocks,
          Squares<Side>::bytes + most_views * sizeof(BrickView),
          2};
}

template <int Side>
class ScatterAdjoint final : public Backprojection {
 public:
  ScatterAdjoint(CudaQueue& queue, const Scene& scene, const Room& room, Index views, Index scratch_bytes)
      : job_(scatter_job(scene, queue.card())), rays_(queue, scene) {
    for (const Pose& pose : scene.poses) axes_.push_back(major_axes(scene, pose));
    const Index view_bytes = job_.staging.images.image_stride * chunk_bytes;
    batch_ = std::clamp<Index>(scratch_bytes / view_bytes, 1, std::min<Index>(views, most_views));
    scratch_ = queue.allocate_bytes(batch_ * view_bytes);
    job_.staging.images.data = static_cast<const uint4*>(scratch_.data);
    job_.staging.room = room;
    const Current current(queue.card().ordinal);
    boxes_ = Boxes(job_.staging, batch_);
  }

  void run(Queue& any, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    CudaQueue& queue = native(any);
    if (write == Write::replace) fill(queue, volume, 0);
    for (int axis = 0; axis < 3; ++axis) {
      ScatterJob job = job_along<Side>(job_, volume.shape, axis);
      const Vec3 strides = in_square(plain::point_at(volume.strides[0], volume.strides[1], 1), axis);
      for (int i = 0; i < 3; ++i) job.strides[i] = static_cast<Index>(strides[i]);
      job.plain.volume = volume;
      for (const Range batch : batches_along(axis, views)) {
        job.plain.projections = projections.part(0, {batch.begin - views.begin, batch.end - views.begin});
        job.plain.rays = rays_.from(batch.begin);
        pack<float>(queue, job.staging.images, batch.size(),
                    PackRays{job.plain.projections, job.plain.rays, 1U << axis});
        launch(queue, scatter_kernel<Side>,
               {job.tiling.count(), threads, job.staging.shared_bytes() + Squares<Side>::bytes}, job, boxes_);
      }
    }
  }

 private:
  /// Runs of views that cover all those which may have rays along the axis.
  std::vector<Range> batches_along(int axis, Range views) const {
    std::vector<Range> batches;
    for (Index view = views.begin; view < views.end; ++view) {
      if ((axes_[view] >> axis & 1U) == 0) continue;
      if (batches.empty() || view >= batches.back().begin + batch_) batches.push_back({view, view});
      batches.back().end = view + 1;
    }
    return batches;
  }

  ScatterJob job_;
  Boxes boxes_;
  Index batch_ = 1;
  std::vector<unsigned> axes_;  // For each view, as in `major_axes`.
  DeviceRays rays_;
  Array scratch_;
};

}  // namespace

std::unique_ptr<Backprojection> joseph_adjoint_squares(CudaQueue& queue, const Scene& scene, Index views,
                                                       Index scratch_bytes) {
  if (scene.optics == Optics::arc || !is_addressable(packed_layout<float>(scene.columns, scene.rows))) return nullptr;
  const Card& card = queue.card();
  if (fills(card, job_along<8>({}, scene.volume, 0).tiling.count()))
    if (const Fit large = fit_for<8>(scene, card); large.held > 0.8 && large.room.chunks > 0)
      return std::make_unique<ScatterAdjoint<8>>(queue, scene, large.room, views, scratch_bytes);
  Fit small = fit_for<4>(scene, card);
  if (small.held < 0.5) small.room.chunks = 0;  // That leaves the memory to the L1 cache.
  return std::make_unique<ScatterAdjoint<4>>(queue, scene, small.room, views, scratch_bytes);
}

}  // namespace voxray::cuda
