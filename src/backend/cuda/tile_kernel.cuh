// Joseph's forward projection, for the rays with one major axis. A block owns a tile of 32 detector columns in up to 8
// neighbouring views, and a thread owns Z rows of one column. Plane by plane, the block stages the tile's patch of the
// next plane of the volume while it gathers from this one.
#pragma once

#include "backend/common/plain_projection.hpp"
#include "backend/cuda/column.cuh"
#include "backend/cuda/fan.cuh"
#include "backend/cuda/staging.cuh"

namespace voxray::cuda {

inline constexpr int tile_threads = 256, tile_columns = 32, tile_groups = tile_threads / tile_columns;
/// The planes of one launch; and how many share a float origin, and a pair of knots.
inline constexpr int most_planes = 512, stretch = 32;

struct TileJob {
  Staging staging;  ///< Image n is plane `first_plane + n`.
  int first_plane = 0, plane_count = 0, axis = 0;
  plain::Rays rays;
  const int* order = nullptr;  ///< The views from neighbour to neighbour; null if they come so.
  int views_per_tile = 1;      ///< The tile's other groups of 32 threads lie one above another.
  Span<float> projections;
  bool aligned = false;
  int copies = 1;  ///< Two if the planes hold Twins.
  unsigned magic_bits = cuda::magic_bits;
};

/// The planes of the job that a ray reaches after its source, counted from the first.
__host__ __device__ inline Extent planes_ahead(const TileJob& job, const Ray& ray) {
  const double last = job.plane_count - 1, source = ray.from[job.axis] - job.first_plane;
  if (job.rays.optics == Optics::parallel) return {0, static_cast<int>(last)};
  if (ray.along[job.axis] > 0)
    return {static_cast<int>(fmin(fmax(floor(source + plain::source_margin) + 1, 0.0), last + 1)),
            static_cast<int>(last)};
  return {0, static_cast<int>(fmax(fmin(ceil(source - plain::source_margin) - 1, last), -1.0))};
}

/// One ray, straight from the packed planes: for a few rows, and for patches that are too large.
struct TraceRay {
  TileJob job;

  __device__ void operator()(Index view, Index row, Index column, Extent wanted = {0, most_planes}) const {
    const bool is_twin = job.copies == 2 && 2 * row >= job.projections.rows;
    const Ray ray =
        ray_through(job.rays.poses[view], job.rays.optics, is_twin ? job.projections.rows - 1 - row : row, column);
    if (major_axis(ray.along) != job.axis) return;
    const Fan fan = fan_of(job.rays.poses[view], job.rays.optics, ray, job.axis);
    const Extent reached = planes_ahead(job, ray);
    const Extent ahead{max(reached.first, wanted.first), min(reached.last, wanted.last)};
    const plain::Samples samples{{0, fan.across(job.first_plane), fan.down(job.first_plane)},
                                 {1, fan.across.slope, fan.down.slope}};
    const unsigned width = 4 / job.copies * job.staging.images.chunks, height = job.staging.images.lines;
    const Interval planes = samples.between({1.0 * ahead.first, -1, -1}, {1.0 * ahead.last, 1.0 * width, 1.0 * height});
    if (!(planes.low <= planes.high)) return;
    const Vec3 start = samples.first + planes.low * samples.stride;
    const auto* plane =
        reinterpret_cast<const float*>(job.staging.images.image(static_cast<int>(planes.low))) + is_twin;
    const Index next_plane = 4 * job.staging.images.image_stride, next_row = 4 * job.staging.images.line_stride;
    const int count = static_cast<int>(planes.high - planes.low) + 1;
    Fixed across(start.y), down(start.z);
    const Fixed across_step(fan.across.slope), down_step(fan.down.slope);
    float sum = 0;
#pragma unroll 4
    for (int n = 0; n < count; ++n, plane += next_plane, across.bits += across_step.bits, down.bits += down_step.bits) {
      const auto in_line = [&](int j) {
        return interpolate(plane + j * next_row + across.whole() * job.copies, across.whole(), width, across.rest(),
                           static_cast<unsigned>(j) < height, job.copies);
      };
      const float upper = in_line(down.whole());
      sum += fmaf(down.rest(), in_line(down.whole() + 1) - upper, upper);
    }
    const StepLengths length(job.rays.poses[view], job.rays.optics, ray, job.axis, job.rays.voxel);
    atomicAdd(&job.projections(view, row, column), sum * length());
  }
};

/// What some rays cover of one plane.
struct Cover {
  Interval across, down, down_step;

  /// Adds the rays of a fan whose g lies in an interval.
  __host__ __device__ void include(const Fan& fan, Interval g, double plane) {
    for (const double end : {g.low, g.high}) {
      across.include(fan.across(plane) + fan.across_step(plane) * end);
      down.include(fan.down(plane) + fan.down_step(plane) * end);
    }
    down_step.include(fan.down_step(plane));
  }

  __host__ __device__ Patch patch(const TileJob& job) const {
    constexpr double rounding = 0.01;
    const Run run = job.aligned ? aligned : run_for(float(down_step.low), float(down_step.high));
    // In floats, of which a voxel may have two.
    const Extent floats{job.copies * whole_part(across.low - rounding),
                        job.copies * (whole_part(across.high + rounding) + 2) - 1};
    return make_patch<float>(job.staging.images,
                             {whole_part(down.low - rounding) - 1, whole_part(down.high + rounding) + 2}, floats,
                             job.staging.room, run);
  }
};

/// The cover of a whole tile, at every `stretch`th plane. Upper bounds are convex in the plane's number, and lower
/// bounds concave, so a straight line between two knots bounds the planes between them.
struct Knots {
  static constexpr int count = most_planes / stretch + 1;
  int low[count][3], high[count][3];  // In fixed point, for atomic minima and maxima.
  Extent planes;
  unsigned unstaged;  ///< A bit for each stretch whose patches are too large.

  __device__ static double unit(int i) { return i == 2 ? 0x1p-16 : 0x1p-4; }

  __device__ void clear() {
    if (threadIdx.x < 3 * count) low[threadIdx.x / 3][threadIdx.x % 3] = INT_MAX;
    if (threadIdx.x < 3 * count) high[threadIdx.x / 3][threadIdx.x % 3] = INT_MIN;
    if (threadIdx.x == 0) planes = {INT_MAX, INT_MIN}, unstaged = 0;
  }

  __device__ void include(const TileJob& job, const Fan& fan, Interval g, Extent ahead) {
    atomicMin(&planes.first, ahead.first);
    atomicMax(&planes.last, ahead.last);
#pragma unroll 1
    for (int knot = 0; (knot - 1) * stretch < job.plane_count; ++knot) {
      Cover cover;
      cover.include(fan, g, job.first_plane + knot * stretch);
      const Interval each[3] = {cover.across, cover.down, cover.down_step};
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        atomicMin(&low[knot][i], __double2int_rd(each[i].low / unit(i)));
        atomicMax(&high[knot][i], __double2int_ru(each[i].high / unit(i)));
      }
    }
  }

  __device__ Patch patch(const TileJob& job, int plane) const {
    if (plane < planes.first || plane > planes.last) return {};
    const int knot = plane / stretch;
    const double t = plane % stretch * (1.0 / stretch);
    const auto between = [&](int i) {
      return Interval{unit(i) * ((1 - t) * low[knot][i] + t * low[knot + 1][i]),
                      unit(i) * ((1 - t) * high[knot][i] + t * high[knot + 1][i])};
    };
    return Cover{between(0), between(1), between(2)}.patch(job);
  }
};

/// The bytes from a row of a patch to those after it. Loads add uniform registers to an address for free.
struct RowOffsets {
  unsigned bytes[most_rows_on + 1]{};

  __device__ RowOffsets(unsigned row_bytes, int count) {
#pragma unroll
    for (int n = 1; n <= count; ++n) bytes[n] = uniform(n * row_bytes);
  }
};

/// A column of a staged plane.
template <class Value>
struct PlaneColumn {
  static constexpr bool weighted = false;
  unsigned base, row_bytes;
  const RowOffsets& rows;
  float right;

  __device__ Value at(unsigned address, int rows_on) const {
    constexpr unsigned next = sizeof(Value);
    const auto left = read_shared<Value>(address + rows.bytes[rows_on]);
    return multiply_add(right, read_shared<Value>(address + rows.bytes[rows_on] + next) - left, left);
  }
};

/// A thread's rays in an upright scene: they all have the axis, or none does.
template <class V, int Z, int Blocks>
struct UprightRays {
  using Value = V;
  static constexpr int rows = Z, blocks = Blocks, rows_on = most_rows_on;
  static constexpr double instructions = copies_in<V> == 2 ? 18 : 11;  ///< For each value.
  /// The fan must stay in memory, or the inner loop would lack the registers to have several loads under way.
  static constexpr bool crowded = copies_in<V> == 2;

  /// Finds the rays with the job's axis, from `row` on. Gives the one that the fan counts from, if there is any.
  __device__ bool choose(const TileJob& job, const Pose& pose, int row, int column, Ray& ray) {
    ray = ray_through(pose, job.rays.optics, row + (Z - 1) / 2.0, column);
    return major_axis({ray.along.x, ray.along.y, 0}) == job.axis;
  }

  /// Empty if the rays are too far apart to share a fan.
  __device__ Interval spread(const Fan& /*fan*/) { return {-(Z - 1) / 2.0, (Z - 1) / 2.0}; }

  __device__ bool has(int /*i*/) const { return true; }

  __device__ void add(V (&sum)[Z], unsigned base, const RowOffsets& offsets, int run, float across, float down,
                      float /*across_step*/, float down_step) const {
    const Split column = split_down(across);
    add_column(sum, PlaneColumn<V>{base + unsigned{sizeof(V)} * column.whole, offsets.bytes[1], offsets, column.rest},
               run, down, down_step, 1.F);
  }
};

/// Any rays. Those with another axis shadow the first that has this one, and are dropped at the end.
template <int Z, int Blocks>
struct GeneralRays {
  using Value = float;
  static constexpr int rows = Z, blocks = Blocks, rows_on = 1;
  static constexpr double instructions = 22;
  static constexpr bool crowded = true;
  static_assert(Z <= 32);

  unsigned chosen = 0;
  float g[Z];

  __device__ bool choose(const TileJob& job, const Pose& pose, int row, int column, Ray& ray) {
    ray = ray_through(pose, job.rays.optics, row, column);
#pragma unroll 1
    for (int i = 0; i < Z && row + i < job.projections.rows; ++i)
      chosen |= unsigned{major_axis(along_after(pose, job.rays.optics, ray, i)) == job.axis} << i;
    if (chosen != 0) ray = ray_through(pose, job.rays.optics, row + __ffs(chosen) - 1, column);
    return chosen != 0;
  }

  __device__ Interval spread(const Fan& fan) {
    const int first = __ffs(chosen) - 1, last = 31 - __clz(chosen) - first;
#pragma unroll
    for (int i = 0; i < Z; ++i) g[i] = has(i) ? (i - first) / fmaf(i - first, static_cast<float>(fan.bend), 1) : 0;
    return 1 + last * fan.bend > 0.5 ? Interval{0, last / (1 + last * fan.bend)} : Interval{};
  }

  __device__ bool has(int i) const { return (chosen >> i & 1U) != 0; }

  __device__ void add(float (&sum)[Z], unsigned base, const RowOffsets& offsets, int /*run*/, float across, float down,
                      float across_step, float down_step) const {
    base = opaque(base);
#pragma unroll
    for (int i = 0; i < Z; ++i) {
      const Split x = split_down(fmaf(across_step, g[i], across)), y = split_down(fmaf(down_step, g[i], down));
      const PlaneColumn<float> column{base + 4 * x.whole, offsets.bytes[1], offsets, x.rest};
      const unsigned address = opaque(column.base + y.whole * column.row_bytes);
      const float upper = column.at(address, 0);
      sum[i] += fmaf(y.rest, column.at(address, 1) - upper, upper);
    }
  }
};

/// A line of a fan over one stretch of planes, as a whole number and small floats about the stretch's middle.
struct Local {
  int origin = 0;
  Line<float> rest{};

  Local() = default;
  __device__ Local(const Line<double>& line, double middle) {
    const double at = line(middle), whole = rint(at);
    origin = static_cast<int>(whole);
    rest = {static_cast<float>(at - whole), opaque(static_cast<float>(line.slope))};
  }
};

template <class Rays>
__device__ void walk_planes(typename Rays::Value (&sum)[Rays::rows], const TileJob& job,
                            const Stager<tile_threads>& stager, const Rays& rays, const Fan& fan, Extent ahead,
                            const Patch* patches) {
  const unsigned table = address_of(patches);
  using Kept = std::conditional_t<Rays::crowded, const volatile Line<double>, const Line<double>>;
  Kept lines[] = {fan.across, fan.down, fan.across_step, fan.down_step};
  const auto line = [&](int i) { return Line<double>{lines[i].at, lines[i].slope}; };
  stager.advance(-1, job.plane_count, patches[0]);
  for (int first = 0; first < job.plane_count; first += stretch) {
    const double middle = job.first_plane + first + stretch / 2.0;
    const Local across(line(0), middle), down(line(1), middle);
    const auto about_middle = [&](const Line<double>& line) {
      return Line<float>{float(line(middle)), opaque(float(line.slope))};
    };
    const Line<float> across_step = about_middle(line(2)), down_step = about_middle(line(3));
    const unsigned row = down.origin - job.magic_bits, column = sizeof(sum[0]) * (across.origin - job.magic_bits);
    float offset = -stretch / 2.F;
    for (int plane = first; plane < min(first + stretch, job.plane_count); ++plane, offset += 1) {
      const auto patch = read_shared<Patch>(table + plane * sizeof(Patch));
      stager.advance(plane, job.plane_count, patches[plane + 1]);
      const RowOffsets offsets(patch.chunks * chunk_bytes, Rays::rows_on);
      const unsigned row_bytes = offsets.bytes[1];
      if (row_bytes == 0 || plane < ahead.first || plane > ahead.last) continue;
      const unsigned base =
          stager.room(plane) + (row - patch.first_line) * row_bytes + column - patch.first_chunk * chunk_bytes;
      rays.add(sum, base, offsets, patch.run(), across.rest(offset), down.rest(offset), across_step(offset),
               down_step(offset));
    }
  }
}

/// Traces the planes of the stretches whose bits are set.
__device__ __noinline__ inline void trace_rays(const TraceRay& trace, unsigned stretches, int view, Extent rows,
                                               int column) {
  for (int first = 0; stretches != 0; first += stretch, stretches >>= 1)
    for (int row = rows.first; row <= rows.last && (stretches & 1) != 0; ++row)
      trace(view, row, column, {first, first + stretch - 1});
}

/// Fills in the patch of every plane, and says whether there is any. A stretch with a patch that is too large gets
/// none.
__device__ inline bool find_patches(const TileJob& job, Knots& knots, Patch* patches) {
  static_assert(stretch == 32, "a warp takes a stretch");
  __syncthreads();
  bool any = false;
  for (int plane = threadIdx.x; plane < most_planes; plane += tile_threads) {
    const Patch patch = plane < job.plane_count ? knots.patch(job, plane) : Patch{};
    const bool too_large = __any_sync(~0U, patch.flags == Patch::too_large) != 0;
    if (too_large && plane % stretch == 0) atomicOr(&knots.unstaged, 1U << plane / stretch);
    patches[plane] = too_large ? Patch{} : patch;
    any = any || (!too_large && patch.lines > 0);
  }
  return __syncthreads_or(any) != 0;
}

template <class Rays>
__global__ void __launch_bounds__(tile_threads, Rays::blocks)
    tile_kernel(const __grid_constant__ TraceRay trace, const __grid_constant__ Boxes boxes) {
  __shared__ uint4 patch_memory[most_planes];
  __shared__ Knots knots;
  using Value = typename Rays::Value;
  auto* patches = reinterpret_cast<Patch*>(patch_memory);
  const TileJob& job = trace.job;
  // Half a warp is 4 columns of 4 views, which cross a plane close together, and so meet few banks twice.
  const int group = threadIdx.x / 4 % 4 + threadIdx.x / 128 * 4, layers = tile_groups / job.views_per_tile;
  const int column = blockIdx.x * tile_columns + threadIdx.x / 16 % 8 * 4 + threadIdx.x % 4;
  const int slot = blockIdx.y * job.views_per_tile + group % job.views_per_tile;
  const int row = (blockIdx.z * layers + group / job.views_per_tile) * Rays::rows;
  const bool exists =
      column < job.projections.columns && slot < job.projections.images && row < own_part<Value>(job.projections.rows);
  const int view = !exists ? 0 : job.order ? job.order[slot] : slot;
  const Pose& pose = job.rays.poses[view];

  Rays rays;
  Ray ray;
  const bool active = exists && rays.choose(job, pose, row, column, ray);
  const Stager<tile_threads> stager(job.staging, boxes);
  knots.clear();
  if (__syncthreads_or(active) == 0) return;
  Fan fan{};
  Extent ahead{0, -1};
  bool shares_fan = false;
  if (active) {
    fan = fan_of(pose, job.rays.optics, ray, job.axis);
    const Interval g = rays.spread(fan);
    shares_fan = g.low <= g.high;
    if (shares_fan) knots.include(job, fan, g, ahead = planes_ahead(job, ray));
  }
  const auto destination = [&](int copy) {
    return destination_of<Value>(copy, row, Rays::rows, static_cast<int>(job.projections.rows));
  };
  if (find_patches(job, knots, patches)) {
    Value sum[Rays::rows] = {};
    walk_planes(sum, job, stager, rays, fan, ahead, patches);
    if (!active) return;
    const StepLengths lengths(pose, job.rays.optics, ray_through(pose, job.rays.optics, row, column), job.axis,
                              job.rays.voxel);
#pragma unroll
    for (int copy = 0; copy < copies_in<Value>; ++copy) {
      const Destination to = destination(copy);
      float* pixel = &job.projections(view, to.first, column);
#pragma unroll
      for (int i = 0; i < Rays::rows; ++i, pixel += to.step * job.projections.row_stride)
        if (i < to.count && rays.has(i)) atomicAdd(pixel, copy_of(sum[i], copy) * lengths(i));
    }
  }
  const unsigned traced = shares_fan ? knots.unstaged : (1U << most_planes / stretch) - 1;
  for (int copy = 0; copy < copies_in<Value> && active && traced != 0; ++copy) {
    const Destination to = destination(copy);
    trace_rays(trace, traced, view, {to.lowest(), to.lowest() + to.count - 1}, column);
  }
}

}  // namespace voxray::cuda
