#include "recon/solve/layout.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace voxray {
namespace {

/// Each subset also costs a pass over the volume, which is a tenth of the work of 64 views. A few subsets are worth
/// that whatever their size.
Index default_subsets(Index views) {
  return std::clamp<Index>(std::max(views / 64, std::min<Index>(views / 5, 8)), 1, 32);
}

/// Subset s holds every `count`-th view from s on. They take their turns by the golden ratio, so that each lies far
/// from those just before it.
void make_subsets(Layout& layout, Index count) {
  const auto turn = [](Index i) { return std::fmod(static_cast<double>(i) * std::numbers::phi, 1.0); };
  std::vector<Index> by_turn(count), sequence(count);
  std::iota(by_turn.begin(), by_turn.end(), 0);
  std::ranges::sort(by_turn, {}, turn);
  for (Index subset = 0; subset < count; ++subset) sequence[by_turn[subset]] = subset;
  for (const Index subset : sequence) {
    const Index first = std::ssize(layout.order);
    for (Index view = subset; view < layout.views.size(); view += count) layout.order.push_back(view);
    layout.subsets.push_back({first, std::ssize(layout.order)});
  }
}

Scene widened(Scene scene, Index voxels) {
  const Vec3 shift = static_cast<double>(voxels) * Vec3{1, 1, 0};
  scene.volume[1] += 2 * voxels;
  scene.volume[2] += 2 * voxels;
  scene.anchor = scene.anchor + shift;
  for (Pose& pose : scene.poses) pose.origin = pose.origin + shift;
  return scene;
}

}  // namespace

ArrayView Margins::within(ArrayView volume) const {
  for (const int axis : {1, 2}) volume = volume.part(axis, {sides, volume.shape[axis] - sides});
  return volume.part(0, {below, volume.shape[0] - above});
}

Margins slices_crossed(const Scene& scene) {
  const Index slices = scene.volume[0];
  const Range views = views_reached(scene, {0, slices}), rows = rows_reached(scene, {0, slices}, views);
  // Rays that run along z, or start within the grid, would have no limit.
  const Index most = std::ranges::max(scene.volume);
  const Range crossed = slices_reached(part_of(scene, {-most, slices + most}, {0, scene.rows}), rows, views);
  return {.below = std::max<Index>(0, most - crossed.begin), .above = std::max<Index>(0, crossed.end - most - slices)};
}

Layout::Layout(const Scene& whole, Margins margins, const SolveOptions& options)
    : margins(margins), views{0, whole.views()}, rows{0, whole.rows} {
  const Range own{0, whole.volume[0]};
  if (margins != Margins{}) {
    views = views_reached(whole, own);
    rows = rows_reached(whole, own, views);
  }
  const bool by_subsets = options.method == Method::sart || options.method == Method::mlem;
  make_subsets(*this, by_subsets ? std::min(options.subsets.value_or(default_subsets(views.size())), views.size()) : 1);
  const Scene part = widened(part_of(whole, {-margins.below, own.end + margins.above}, rows), margins.sides);
  scene = with_views(part, {});
  for (const Index view : order) scene.poses.push_back(part.poses[views.begin + view]);
}

}  // namespace voxray
