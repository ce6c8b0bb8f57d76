// The host's side of tile_kernel.cuh: it orders the views, sizes the tiles for them, and packs the volume's planes.
#include <map>
#include <numeric>

#include "backend/cuda/elementwise.cuh"
#include "backend/cuda/pack.cuh"
#include "backend/cuda/tile_kernel.cuh"

namespace voxray::cuda {
namespace {

/// Planes of x are the volume turned over: [x][z][y].
struct PackPlanesOfX {
  Span<const float> volume;

  __device__ float operator()(int z, int x, int y) const { return y < volume.rows ? volume(z, y, x) : 0; }
};

/// The others keep the volume's rows: [y][z][x] and [z][y][x].
struct CopyPlanes {
  Span<const float> planes;
  Packed to;

  __device__ void operator()(Index plane, Index line, Index chunk) const {
    const auto at = [&](int i) { return __float_as_uint(planes.or_zero(plane, line, 4 * chunk + i)); };
    const_cast<uint4*>(to.image(plane))[line * to.line_stride + chunk] = {at(0), at(1), at(2), at(3)};
  }
};

/// The number of planes across an axis, and their width and height.
std::array<Index, 3> planes_of(const Shape& volume, int axis) {
  const Vec3 size = in_planes({1.0 * volume[2], 1.0 * volume[1], 1.0 * volume[0]}, axis);
  return {static_cast<Index>(size.x), static_cast<Index>(size.y), static_cast<Index>(size.z)};
}

Packed plane_layout(const Shape& volume, int axis) {
  const auto [count, width, height] = planes_of(volume, axis);
  return packed_layout<float>(height, width);
}

void pack_planes(CudaQueue& queue, ConstArrayView volume, int axis, Range planes, const Packed& to) {
  volume = volume.part(2 - axis, planes);
  if (axis == 0) {
    const Packed by_slice{to.data, to.line_stride, static_cast<int>(to.image_stride), int(planes.size()), to.chunks};
    pack<float>(queue, by_slice, volume.shape[0], PackPlanesOfX{volume});
    return;
  }
  if (axis == 1) {
    std::swap(volume.shape[0], volume.shape[1]);
    std::swap(volume.strides[0], volume.strides[1]);
  }
  map(queue, {planes.size(), to.lines, to.chunks}, CopyPlanes{volume, to});
}

/// The views in order of angle, if that brings neighbours much closer; otherwise nothing.
std::vector<int> better_order(std::span<const Pose> poses, double size) {
  const auto path_length = [&](const std::vector<int>& order) {
    double length = 0;
    for (std::size_t i = 1; i < order.size(); ++i) {
      const Pose &a = poses[order[i - 1]], &b = poses[order[i]];
      length += norm(a.origin - b.origin) + size * norm(unit(a.w) - unit(b.w));
    }
    return length;
  };
  std::vector<int> given(poses.size());
  std::iota(given.begin(), given.end(), 0);
  std::vector<int> sorted = given;
  std::vector<double> angles;
  for (const Pose& pose : poses) angles.push_back(std::atan2(pose.w.y, pose.w.x));
  std::ranges::stable_sort(sorted, {}, [&](int view) { return angles[view]; });
  return path_length(sorted) < 0.7 * path_length(given) ? sorted : std::vector<int>{};
}

/// How to project one range of views.
struct Scheme {
  void (*kernel)(TraceRay) = nullptr;  ///< Null traces ray by ray.
  int rows = 1, views_per_tile = 1;
  Room room;
  double cost = 60;  ///< Roughly, in instructions for each sample.
  std::vector<int> order;
  unsigned axes = 0;
};

class JosephProjection final : public Projection {
 public:
  JosephProjection(CudaQueue& queue, const Scene& scene, Index scratch_bytes)
      : scene_(scene),
        level_(steps_level(scene)),
        poses_(upload_bytes(queue, std::span(scene.poses))),
        order_(queue.allocate({1, 1, scene.views()}, DType::int32)) {
    Index most = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const Index plane_bytes = plane_layout(scene.volume, axis).image_stride * chunk_bytes;
      batch_.at(axis) =
          std::clamp<Index>(scratch_bytes / plane_bytes, 1, std::min<Index>(scene.volume[2 - axis], most_planes));
      most = std::max(most, batch_.at(axis) * plane_bytes);
    }
    scratch_ = queue.allocate_bytes(most);
  }

  void run(Queue& any, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    CudaQueue& queue = native(any);
    const Scheme& scheme = scheme_for(views, queue.card());
    if (write == Write::replace) fill(queue, projections, 0);
    if (!scheme.order.empty())
      queue.copy(order_.part(2, {0, views.size()}), view_of(scheme.order.data(), {1, 1, views.size()}));
    TileJob job{.rays = {static_cast<const Pose*>(poses_.data) + views.begin, scene_.optics, scene_.voxel},
                .order = scheme.order.empty() ? nullptr : order_.as<int>(),
                .views_per_tile = scheme.views_per_tile,
                .projections = projections,
                .room = scheme.room,
                .aligned = slices_lie_on_rows(scene_),
                .async = queue.card().limits.ampere};
    for (job.axis = 0; job.axis < 3; ++job.axis) {
      if ((scheme.axes >> job.axis & 1U) == 0) continue;
      job.planes = plane_layout(scene_.volume, job.axis);
      job.planes.data = static_cast<const uint4*>(scratch_.data);
      for (const Range planes : equal_parts(scene_.volume[2 - job.axis], batch_.at(job.axis))) {
        job.first_plane = static_cast<int>(planes.begin);
        job.plane_count = static_cast<int>(planes.size());
        pack_planes(queue, volume, job.axis, planes, job.planes);
        if (!scheme.kernel)
          map(queue, projections.shape, TraceRay{job});
        else
          launch(queue, scheme.kernel,
                 {blocks_of(scheme, views.size()), tile_threads, 2 * job.room.chunks * chunk_bytes}, TraceRay{job});
      }
    }
  }

 private:
  dim3 blocks_of(const Scheme& scheme, Index views) const {
    return dim3(ceil_div(scene_.columns, tile_columns), ceil_div(views, scheme.views_per_tile),
                ceil_div(scene_.rows, scheme.rows * tile_groups / scheme.views_per_tile));
  }

  const Scheme& scheme_for(Range views, const Card& card) {
    constexpr std::size_t most_kept = 4096;
    if (schemes_.size() > most_kept) schemes_.clear();
    const auto [kept, is_new] = schemes_.try_emplace({views.begin, views.end});
    Scheme& best = kept->second;
    if (!is_new) return best;
    const auto poses = std::span(scene_.poses).subspan(views.begin, views.size());
    best.order = better_order(poses, static_cast<double>(std::max(scene_.volume[1], scene_.volume[2])));
    for (const Pose& pose : poses) best.axes |= major_axes(scene_, pose);
    for (int together = tile_groups; together > 0; together /= 2) {
      if (level_) {
        // Rows 448 bytes apart put the odd ones in the other half of the banks.
        consider<UprightRays<64, 28, 2>>(best, poses, together, card);
        consider<UprightRays<16, 0, 3>>(best, poses, together, card);
      } else {
        consider<GeneralRays<32, 2>>(best, poses, together, card);
        consider<GeneralRays<8, 3>>(best, poses, together, card);
      }
    }
    return best;
  }

  /// Takes such tiles if their patches fit, and they are the cheapest so far.
  template <class Rays>
  void consider(Scheme& best, std::span<const Pose> poses, int together, const Card& card) const {
    Scheme scheme{tile_kernel<Rays>, Rays::rows, together, {UINT16_MAX, Rays::pitch}, 0, best.order, best.axes};
    const dim3 blocks = blocks_of(scheme, std::ssize(poses));
    const Index tiles = Index{blocks.x} * blocks.y * blocks.z;
    const double idle =
        1.0 * tiles * tile_threads * Rays::rows / count({std::ssize(poses), scene_.rows, scene_.columns});
    const double arithmetic = Rays::instructions + 80.0 / Rays::rows;
    if (std::max(blocks.y, blocks.z) > UINT16_MAX || arithmetic * idle >= best.cost) return;
    int most = 0;
    double mean = 0;
    const std::vector<Patch> patches = sample_patches(scheme, poses);
    for (const Patch& patch : patches) {
      if (patch.flags == Patch::too_large) return;
      most = std::max(most, Rays::pitch > 0 ? patch.total / patch.chunks * Rays::pitch : patch.total);
      mean += 1.0 * patch.total / patches.size();
    }
    constexpr Index fixed = most_planes * sizeof(Patch) + sizeof(Knots) + 64;
    int resident = Rays::blocks;
    const auto room = [&] {
      return static_cast<int>((shared_memory_each(card, resident) - fixed) / (2 * chunk_bytes));
    };
    while (resident > 0 && room() < most * 21 / 20) --resident;
    if (resident == 0) return;
    scheme.room.chunks = room();
    // A staged chunk costs its copy, and about as much again in waiting for the L2 cache.
    const double staging = 25 * mean / (tile_threads * Rays::rows);
    const double starved = std::max(1.0, 2.0 * card.limits.multiprocessors / static_cast<double>(tiles));
    scheme.cost = (arithmetic + staging) * idle * (resident == 1 ? 1.3 : 1) * std::min(starved, 2.0);
    if (scheme.cost < best.cost) best = std::move(scheme);
  }

  /// The patches of tiles from all over the views, in planes from all over the volume.
  std::vector<Patch> sample_patches(const Scheme& scheme, std::span<const Pose> poses) const {
    const dim3 blocks = blocks_of(scheme, std::ssize(poses));
    const Index height = scheme.rows * tile_groups / scheme.views_per_tile;
    std::vector<Patch> patches;
    std::vector<Fan> fans;
    for (const Index group : sample_of(blocks.y, 16))
      for (int i = 0; i < 6; ++i) {
        const Index column = (blocks.x - 1) * (i % 3) / 2 * tile_columns, row = (blocks.z - 1) * (i / 3) / 2 * height;
        TileJob job{.axis = -1, .room = scheme.room};
        fans.clear();
        for (Index slot = group * scheme.views_per_tile;
             slot < std::min<Index>((group + 1) * scheme.views_per_tile, std::ssize(poses)); ++slot)
          for (const Index edge : {column, std::min(column + tile_columns, scene_.columns) - 1}) {
            const Pose& pose = poses[scheme.order.empty() ? slot : scheme.order[slot]];
            const Ray ray = ray_through(pose, scene_.optics, row + middle(height), edge);
            if (job.axis < 0) job.axis = major_axis(ray.along);
            if (major_axis(ray.along) == job.axis) fans.push_back(fan_of(pose, scene_.optics, ray, job.axis));
          }
        job.planes = plane_layout(scene_.volume, job.axis);
        for (int quarter = 0; quarter <= 4; ++quarter) {
          Cover cover;
          for (const Fan& fan : fans)
            cover.include(fan, {-middle(height), middle(height)}, middle(scene_.volume[2 - job.axis]) * quarter / 2);
          if (const Patch patch = cover.patch(job); patch.total > 0 || patch.flags != 0) patches.push_back(patch);
        }
      }
    return patches;
  }

  Scene scene_;
  bool level_;
  std::array<Index, 3> batch_{};  // Planes for each launch, by axis.
  Array poses_, order_, scratch_;
  std::map<std::pair<Index, Index>, Scheme> schemes_;
};

}  // namespace

std::unique_ptr<Projection> joseph_tiles(CudaQueue& queue, const Scene& scene, Index scratch_bytes) {
  if (plane_layout(scene.volume, 0).image_stride > INT32_MAX) return nullptr;
  return std::make_unique<JosephProjection>(queue, scene, scratch_bytes);
}

}  // namespace voxray::cuda
