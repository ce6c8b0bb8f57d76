// Heuristics for tile_kernel.cuh: in what order to take the views, and in tiles of what shape.
#pragma once

#include <numeric>
#include <vector>

#include "backend/cuda/pack.cuh"
#include "backend/cuda/tile_kernel.cuh"

namespace voxray::cuda {

/// The planes of a volume across an axis, packed. With two copies they hold Twins, up to the first slice past the
/// middle.
inline Packed plane_layout(const Shape& volume, int axis, int copies) {
  const Vec3 size = in_planes(plain::point_at(volume[0], volume[1], volume[2]), axis);
  const auto lines = static_cast<Index>(size.z);
  return packed_layout<float>(copies == 2 ? lines / 2 + 1 : lines, copies * static_cast<Index>(size.y));
}

struct TileShape {
  void (*kernel)(TraceRay, Boxes) = nullptr;  ///< Null traces ray by ray.
  int rows = 1, views = 1;                    ///< Of a thread; of a tile.
  int copies = 1;
  Room room;
  double cost = 70;  ///< Roughly, in instructions for each sample.

  Index height() const { return rows * tile_groups / views; }

  dim3 blocks(const Shape& projections) const {
    return dim3(ceil_div(projections[2], tile_columns), ceil_div(projections[0], views),
                ceil_div(projections[1], copies * height()));
  }
};

/// How to project one range of views.
class TileScheme {
 public:
  TileScheme(const Scene& scene, Range views, bool level, bool mirrored, const Card& card) {
    const auto poses = std::span(scene.poses).subspan(views.begin, views.size());
    order = better_order(poses, static_cast<double>(std::max(scene.volume[1], scene.volume[2])));
    for (const Pose& pose : poses) axes |= major_axes(scene, pose);
    for (int together = tile_groups; together > 0; together /= 2) {
      if (level) {
        if (mirrored) consider<UprightRays<Twins, 32, 2>>(scene, poses, together, card);
        consider<UprightRays<float, 64, 2>>(scene, poses, together, card);
        consider<UprightRays<float, 16, 3>>(scene, poses, together, card);
      } else {
        consider<GeneralRays<32, 2>>(scene, poses, together, card);
        consider<GeneralRays<8, 3>>(scene, poses, together, card);
      }
    }
  }

  TileShape shape;
  std::vector<int> order;  ///< Empty for the views as they come.
  unsigned axes = 0;       ///< As in `major_axes`.

 private:
  /// The views in order of angle, if that brings neighbours much closer.
  static std::vector<int> better_order(std::span<const Pose> poses, double size) {
    const auto path_length = [&](const std::vector<int>& views) {
      double length = 0;
      for (std::size_t i = 1; i < views.size(); ++i) {
        const Pose &a = poses[views[i - 1]], &b = poses[views[i]];
        length += norm(a.origin - b.origin) + size * norm(unit(a.w) - unit(b.w));
      }
      return length;
    };
    std::vector<int> given(poses.size());
    std::iota(given.begin(), given.end(), 0);
    std::vector<int> sorted = given;
    std::vector<double> angles(poses.size());
    std::ranges::transform(poses, angles.begin(), [](const Pose& pose) { return std::atan2(pose.w.y, pose.w.x); });
    std::ranges::stable_sort(sorted, {}, [&](int view) { return angles[view]; });
    return path_length(sorted) < 0.7 * path_length(given) ? sorted : std::vector<int>{};
  }

  /// Takes such tiles if their patches fit, and they are the cheapest so far.
  template <class Rays>
  void consider(const Scene& scene, std::span<const Pose> poses, int together, const Card& card) {
    // Rows that are an odd multiple of 64 bytes apart put every other one in the other half of the banks.
    constexpr int copies = copies_in<typename Rays::Value>;
    TileShape trial{tile_kernel<Rays>, Rays::rows, together, copies, open_room(4, 8, card)};
    const Shape projections{std::ssize(poses), scene.rows, scene.columns};
    const dim3 blocks = trial.blocks(projections);
    const double tiles = 1.0 * blocks.x * blocks.y * blocks.z, samples = tile_threads * Rays::rows * copies;
    const double idle = tiles * samples / static_cast<double>(count(projections));
    const double arithmetic = (Rays::instructions + 60.0 / Rays::rows) / copies;
    if (std::max(blocks.y, blocks.z) > UINT16_MAX || arithmetic * idle >= shape.cost) return;
    const std::vector<Patch> patches = sample_patches(scene, poses, trial);
    const Fit fit(trial.room, patches, card, Rays::blocks, most_planes * sizeof(Patch) + sizeof(Knots));
    if (fit.held < 1) return;
    // A staged chunk costs about this many instructions, in its copy or in waiting for the L2 cache.
    double staging = 0;
    for (const Patch& patch : patches) staging += 25 * patch.total() / samples / static_cast<double>(patches.size());
    const double starved = std::clamp(2 * card.limits.multiprocessors / tiles, 1.0, 2.0);
    trial.room = fit.room;
    // Twins must be packed, where planes of y can otherwise be read in place.
    const double packing = copies == 2 ? 55.0 * count(scene.volume) / scene.volume[1] / count(projections) : 0;
    trial.cost = (arithmetic + staging + packing) * idle * starved * (fit.blocks == 1 ? 1.3 : 1);
    if (trial.cost < shape.cost) shape = trial;
  }

  /// The fans at the two sides of a tile, in each of its views, that have the first one's axis.
  std::vector<Fan> edges_of(const Scene& scene, std::span<const Pose> poses, const TileShape& trial, int3 tile,
                            int& axis) const {
    std::vector<Fan> fans;
    const Index column = Index{tile.x} * tile_columns, first = Index{tile.y} * trial.views;
    for (Index slot = first; slot < std::min(first + trial.views, std::ssize(poses)); ++slot)
      for (const Index edge : {column, std::min(column + tile_columns, scene.columns) - 1}) {
        const Pose& pose = poses[order.empty() ? slot : order[slot]];
        const Ray ray = ray_through(pose, scene.optics, tile.z * trial.height() + middle(trial.height()), edge);
        if (fans.empty()) axis = major_axis(ray.along);
        if (major_axis(ray.along) == axis) fans.push_back(fan_of(pose, scene.optics, ray, axis));
      }
    return fans;
  }

  /// The patches of tiles from all over the views, in planes from all over the volume.
  std::vector<Patch> sample_patches(const Scene& scene, std::span<const Pose> poses, const TileShape& trial) const {
    const dim3 blocks = trial.blocks({std::ssize(poses), scene.rows, scene.columns});
    const double half = middle(trial.height());
    std::vector<Patch> patches;
    for (const Index group : sample_of(blocks.y, 16))
      for (int i = 0; i < 10; ++i) {
        TileJob job{.copies = trial.copies};
        const int3 tile = make_int3((blocks.x - 1) * (i % 5) / 4, group, (blocks.z - 1) * (i / 5) * trial.copies / 2);
        const std::vector<Fan> fans = edges_of(scene, poses, trial, tile, job.axis);
        job.staging = {plane_layout(scene.volume, job.axis, trial.copies), trial.room};
        for (int quarter = 0; quarter <= 4; ++quarter) {
          Cover cover;
          for (const Fan& fan : fans)
            cover.include(fan, {-half, half}, middle(scene.volume[2 - job.axis]) * quarter / 2);
          if (const Patch patch = cover.patch(job); patch.flags != 0) patches.push_back(patch);
        }
      }
    return patches;
  }
};

}  // namespace voxray::cuda
