// Joseph's projection of stacked scenes. The rays of a view cross a plane as a comb of equal pitch, so a thread that
// owns 8 neighbouring rays reads each voxel under them once, not twice. It does so in 8 slices; a warp owns 32 columns
// of one view in 64 slices, and a block owns such warps of neighbouring views.
#include <tuple>

#include "backend/common/span.hpp"
#include "backend/cuda/brick.cuh"
#include "backend/cuda/fan.cuh"
#include "backend/cuda/pack.cuh"
#include "backend/cuda/staging.cuh"
#include "geometry/footprint.hpp"

namespace voxray::cuda {
namespace {

constexpr int threads = 256, teeth = 8, columns = 4 * teeth, depth = 64, line_bytes = depth * sizeof(float),
              most_comb_planes = 1024;

/// A view's rays, in the order in which they lie across a plane.
struct Comb {
  Line<double> first;  ///< Where the first crosses each plane.
  double pitch;        ///< From 1 to 2 voxels.
  float length;        ///< From plane to plane, in mm.
  int view, axis;
  bool reversed;  ///< The first is that of the last column.

  __host__ __device__ double at(double ray, double plane) const { return first(plane) + pitch * ray; }
};

Comb comb_of(const Scene& scene, Index view) {
  const Pose& pose = scene.poses[view];
  const int axis = major_axis(pose.w);
  const auto across = [&](Index column) {
    return fan_of(pose, scene.optics, ray_through(pose, scene.optics, 0, column), axis).across;
  };
  const double pitch = across(1).at - across(0).at;
  return {.first = across(pitch < 0 ? scene.columns - 1 : 0),
          .pitch = std::abs(pitch),
          .length = static_cast<float>(norm(pose.w * scene.voxel) / std::abs(pose.w[axis])),
          .view = static_cast<int>(view),
          .axis = axis,
          .reversed = pitch < 0};
}

/// Where the rays of some combs, from `ray` on for a block's width, cross so many planes.
__host__ __device__ Interval cover_of(const Comb* combs, Range some, double ray, double first_plane, int planes) {
  Interval cover;
  for (Index i = some.begin; i < some.end; ++i)
    for (int n = 0; n < planes; ++n) {
      cover.include(combs[i].at(ray, first_plane + n) - 0.01);
      cover.include(combs[i].at(ray + columns - 1, first_plane + n) + 0.01);
    }
  return cover;
}

/// Planes as lines of z.
struct PackSlices {
  Span<const float> volume;

  __device__ float operator()(int y, int x, int z) const { return z < volume.images ? volume(z, y, x) : 0; }
};

struct CombJob {
  Staging staging;  ///< Image n is plane `first_plane + n`.
  int first_plane = 0, planes = 0;
  const Comb* combs = nullptr;
  const Range* groups = nullptr;  ///< Of combs that share a block.
  Tiling tiling;                  ///< Groups, columns, slices.
  Index first_view = 0;
  Span<float> projections;  ///< A row for each slice.
};

/// A thread's slices of one voxel: four of the first 32, and four of the rest.
struct Voxels {
  float of[8];

  __device__ void read(unsigned address, bool wanted = true) {
    asm volatile(R"({ .reg .pred p; setp.ne.u32 p, %9, 0;
      @p ld.shared.v4.f32 {%0, %1, %2, %3}, [%8]; @p ld.shared.v4.f32 {%4, %5, %6, %7}, [%8 + 128]; })"
                 : "+f"(of[0]), "+f"(of[1]), "+f"(of[2]), "+f"(of[3]), "+f"(of[4]), "+f"(of[5]), "+f"(of[6]),
                   "+f"(of[7])
                 : "r"(address), "r"(unsigned{wanted}));
  }

  __device__ static Voxels at(unsigned address) {
    const auto a = read_shared<float4>(address), b = read_shared<float4>(address + 128);
    return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
  }
};

/// Each ray lies one voxel and `extra` on from the one before, so it needs a second new voxel only when that carries.
__device__ void add_plane(float (&sum)[teeth][8], unsigned address, Fixed at, unsigned extra) {
  Voxels here = Voxels::at(address);
#pragma unroll
  for (int ray = 0; ray < teeth; ++ray) {
    const Voxels next = Voxels::at(address + (ray + 1) * line_bytes);
    const float right = at.rest(), left = 1 - right;
#pragma unroll
    for (int i = 0; i < 8; ++i) sum[ray][i] = fmaf(right, next.of[i], sum[ray][i]);
#pragma unroll
    for (int i = 0; i < 8; ++i) sum[ray][i] = fmaf(left, here.of[i], sum[ray][i]);
    if (ray + 1 == teeth) return;
    at.bits += extra;
    const bool carries = static_cast<unsigned>(at.bits) < extra;
    if (carries) address += line_bytes;
    here = next;
    here.read(address + (ray + 1) * line_bytes, carries);
  }
}

/// A plane is little work between two barriers, so a turn takes several where they have room.
template <int Planes>
__global__ void __launch_bounds__(threads, 2)
    comb_kernel(const __grid_constant__ CombJob job, const __grid_constant__ Boxes boxes) {
  __shared__ uint4 patch_memory[most_comb_planes / Planes + 1];
  auto* patches = reinterpret_cast<Patch*>(patch_memory);
  const int3 block = job.tiling.tile(blockIdx.x);
  const Range group = job.groups[block.x];
  const Stager<threads, Planes> stager(job.staging, boxes);
  bool any = false;
  const int turns = job.planes / Planes;
  for (int turn = threadIdx.x; turn < turns; turn += threads) {
    const Interval cover = cover_of(job.combs, group, block.y * columns, job.first_plane + Planes * turn, Planes);
    patches[turn] = make_patch<float>(job.staging.images, {whole_part(cover.low), whole_part(cover.high) + 1},
                                      {block.z * depth, block.z * depth + depth - 1}, job.staging.room, 0);
    any = any || patches[turn].lines > 0;
  }
  if (__syncthreads_or(any) == 0) return;

  const bool active = opaque(unsigned{threadIdx.x / 32 < group.size()}) != 0;
  const Comb& comb = job.combs[group.begin + (active ? threadIdx.x / 32 : 0)];
  const int first_ray = block.y * columns + threadIdx.x / 8 % 4 * teeth, first_slice = threadIdx.x % 8 * 4;
  const Fixed slope(comb.first.slope);
  const unsigned extra = __double2uint_rn((comb.pitch - 1) * 0x1p32);
  Fixed at(comb.at(first_ray, job.first_plane));
  const unsigned table = address_of(patches), mine = opaque(4U * first_slice);
  float sum[teeth][8] = {};
  stager.advance(-1, turns, patches[0]);
  for (int turn = 0; turn < turns; ++turn, at.bits += Planes * slope.bits) {
    const auto patch = read_shared<Patch>(table + turn * sizeof(Patch));
    stager.advance(turn, turns, patches[turn + 1]);
    if (!active || patch.lines == 0) continue;
    Fixed now = at;
#pragma unroll
    for (int i = 0; i < Planes; ++i, now.bits += slope.bits)
      add_plane(sum, stager.room(turn, i) + (now.whole() - patch.first_line) * line_bytes + mine, now, extra);
  }

  if (!active) return;
  const Span<float>& out = job.projections;
  const float length = comb.length;
  const int step = comb.reversed ? -1 : 1, rays = static_cast<int>(out.columns) - first_ray;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int slice = block.z * depth + first_slice + i % 4 + i / 4 * 32;
    float* pixel = &out(comb.view - job.first_view, slice, comb.reversed ? rays - 1 : first_ray);
#pragma unroll
    for (int ray = 0; ray < teeth; ++ray, pixel += step)
      if (slice < out.rows && ray < rays) atomicAdd(pixel, sum[ray][i] * length);
  }
}

Packed comb_layout(const Shape& volume, int axis) { return packed_layout<float>(volume[1 + axis], volume[0]); }

class StackedProjection final : public Projection {
 public:
  StackedProjection(CudaQueue& queue, const Scene& scene, std::vector<Comb> combs, Index scratch_bytes)
      : all_(std::move(combs)),
        volume_(scene.volume),
        columns_(scene.columns),
        first_row_(std::llrint(spot_of(scene.poses[0], scene.optics, {}).row)),
        combs_(queue.allocate_bytes(scene.views() * Index{sizeof(Comb)})),
        groups_(queue.allocate_bytes(scene.views() * Index{sizeof(Range)})),
        scratch_(queue.allocate_bytes(scratch_bytes)),
        scratch_bytes_(scratch_bytes) {
    const Card& card = queue.card();
    const auto lines_for = [&](int blocks, int planes) {
      const Index bytes = shared_memory_each(card, blocks) - (most_comb_planes / planes + 32) * Index{sizeof(Patch)};
      return static_cast<int>(std::min<Index>(bytes / (2 * planes * line_bytes), UINT8_MAX) / box_lines * box_lines);
    };
    lines_alone_ = lines_for(lines_for(2, 1) < lines_for_one_view ? 1 : 2, 1);
    lines_paired_ = lines_for(2, 2);
    staging_ = {.room = open_room(line_bytes / chunk_bytes, 1, card), .copies = card.limits.copies};
    staging_.room.widths = 1;
  }

  void run(Queue& any, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    CudaQueue& queue = native(any);
    if (write == Write::replace) fill(queue, projections, 0);
    const Range slices{std::max<Index>(-first_row_, 0), std::min(volume.shape[0], projections.shape[1] - first_row_)};
    if (slices.empty()) return;
    if (views != grouped_) group(queue, views);
    CombJob job{.staging = staging_,
                .combs = static_cast<const Comb*>(combs_.data),
                .first_view = views.begin,
                .projections = projections.part(1, {slices.begin + first_row_, slices.end + first_row_})};
    for (int axis = 0; axis < 2; ++axis) run_axis(queue, volume.part(0, slices), axis, job);
  }

 private:
  static constexpr int lines_for_one_view = 2 * columns + box_lines;

  /// Gives a block as many views as have their patches in a room of `lines`. The kernel relies on that: the width of
  /// their cover is convex in the ray and in the plane, so the corners bound it.
  std::vector<Range> groups_for(const std::vector<Comb>& combs, int lines) const {
    const auto fits = [&](Range some) {
      const int axis = combs[some.begin].axis;
      if (some.end > std::ssize(combs) || 32 * some.size() > threads || combs[some.end - 1].axis != axis) return false;
      for (const Index ray : {Index{0}, columns_})
        for (const Index plane : {Index{0}, volume_[2 - axis]})
          if (const Interval cover = cover_of(combs.data(), some, ray, plane, 2); cover.high - cover.low + 3 > lines)
            return false;
      return true;
    };
    std::vector<Range> groups;
    for (Range some{0, 1}; some.begin < std::ssize(combs); some = {some.end, some.end + 1}) {
      while (fits({some.begin, some.end + 1})) ++some.end;
      groups.push_back(some);
    }
    return groups;
  }

  /// Sorts the views into blocks. Planes go in pairs unless the smaller rooms would leave many warps idle.
  void group(CudaQueue& queue, Range views) {
    std::vector<Comb> combs(all_.begin() + views.begin, all_.begin() + views.end);
    std::ranges::stable_sort(combs, {}, [](const Comb& c) { return std::tuple(c.axis, c.reversed, c.first.slope); });
    std::vector<Range> groups = groups_for(combs, lines_alone_), tighter = groups_for(combs, lines_paired_);
    paired_ = lines_paired_ >= lines_for_one_view && 10 * tighter.size() <= 11 * groups.size();
    if (paired_) groups = std::move(tighter);
    staging_.room.chunks = (paired_ ? lines_paired_ : lines_alone_) * staging_.room.narrowest;
    of_axis_ = {};
    for (const Range some : groups) ++of_axis_.at(combs[some.begin].axis);
    send(queue, combs_, combs);
    send(queue, groups_, groups);
    grouped_ = views;
  }

  template <class T>
  static void send(CudaQueue& queue, const Array& to, const std::vector<T>& table) {
    const Index bytes = std::ssize(table) * Index{sizeof(T)};
    queue.copy(to.part(2, {0, bytes}), view_of(reinterpret_cast<const std::uint8_t*>(table.data()), {1, 1, bytes}));
  }

  void run_axis(CudaQueue& queue, const ConstArrayView& volume, int axis, CombJob job) const {
    if (of_axis_.at(axis) == 0) return;
    const Current current(queue.card().ordinal);
    Packed& planes = job.staging.images = comb_layout(volume.shape, axis);
    planes.data = static_cast<const uint4*>(scratch_.data);
    const Index batch = std::min<Index>(scratch_bytes_ / (planes.image_stride * chunk_bytes), most_comb_planes);
    const Boxes boxes(job.staging, batch);
    job.groups = static_cast<const Range*>(groups_.data) + (axis == 0 ? 0 : of_axis_[0]);
    job.tiling = {of_axis_.at(axis), unsigned(ceil_div(columns_, columns)), unsigned(ceil_div(volume.shape[0], depth))};
    for (const Range part : split({0, volume.shape[2 - axis]}, even_size(volume.shape[2 - axis], batch, 2))) {
      const ConstArrayView some = volume.part(2 - axis, part);
      pack<float>(queue, axis == 0 ? crosswise(planes, part.size()) : planes, some.shape[1], PackSlices{some});
      job.first_plane = static_cast<int>(part.begin);
      job.planes = static_cast<int>(part.size());
      const int together = paired_ && job.planes % 2 == 0 ? 2 : 1;
      launch(queue, together == 2 ? comb_kernel<2> : comb_kernel<1>,
             {job.tiling.count(), threads, together * job.staging.shared_bytes()}, job, boxes);
    }
  }

  std::vector<Comb> all_;
  Shape volume_;
  Index columns_, first_row_;
  Array combs_, groups_, scratch_;
  Index scratch_bytes_;
  Staging staging_;
  int lines_alone_ = 0, lines_paired_ = 0;  // In a room, with one plane to a turn and with two.
  bool paired_ = false;
  Range grouped_;
  std::array<unsigned, 2> of_axis_{};  // How many groups have each.
};

}  // namespace

std::unique_ptr<Projection> stacked_combs(CudaQueue& queue, const Scene& scene, Index scratch_bytes) {
  if (!slices_lie_on_rows(scene) || std::min(scene.volume[0], scene.rows) <= depth / 2) return nullptr;
  std::vector<Comb> combs;
  for (Index view = 0; view < scene.views(); ++view) {
    combs.push_back(comb_of(scene, view));
    if (!(combs.back().pitch > 1 - 1e-7 && combs.back().pitch < 2)) return nullptr;
  }
  Index least = 0, ample = 0;
  for (int axis = 0; axis < 2; ++axis) {
    const Index bytes = comb_layout(scene.volume, axis).image_stride * chunk_bytes;
    least = std::max(least, bytes);
    ample = std::max(ample, bytes * std::min<Index>(scene.volume[2 - axis], most_comb_planes));
  }
  if (least > std::min<Index>(scratch_bytes, INT32_MAX)) return nullptr;
  return std::make_unique<StackedProjection>(queue, scene, std::move(combs), std::min(ample, scratch_bytes));
}

}  // namespace voxray::cuda
