#include "recon/solve/layout.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <numeric>

#include "core/ranges.hpp"

namespace voxray {
namespace {

/// Each subset also costs a pass over the volume, which is a tenth of the work of 128 views. A few subsets are worth
/// that whatever their size.
Index default_subsets(Index views) {
  return std::clamp<Index>(std::max(views / 128, std::min<Index>(views / 5, 8)), 1, 32);
}

/// Neighbouring views read much the same voxels, so a projection of scattered ones takes up to three times as long.
/// Bundles converge as fast, while each subset has several among the views that see any one slice.
Index bundle_size(const Scene& scene, Index subsets) {
  const Index slice = scene.volume[0] / 2, each = views_reached(scene, {slice, slice + 1}).size() / subsets;
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(std::clamp<Index>(each / 4, 1, 8))));
}

/// The views are dealt to the subsets a bundle at a time, and the last round's evenly. The subsets take their turns by
/// the golden ratio, so that each lies far from those just before it.
void make_subsets(SolveLayout& layout, Index count, Index bundle) {
  const auto turn = [](Index i) { return std::fmod(static_cast<double>(i) * std::numbers::phi, 1.0); };
  std::vector<Index> by_turn(count), sequence(count);
  std::iota(by_turn.begin(), by_turn.end(), 0);
  std::ranges::sort(by_turn, {}, turn);
  for (Index subset = 0; subset < count; ++subset) sequence[by_turn[subset]] = subset;
  Index dealt = 0;
  for (const Index subset : sequence) {
    const Index first = dealt;
    for (const Range round : split({0, layout.views.size()}, count * bundle)) {
      const auto start = [&](Index n) { return round.begin + round.size() * n / count; };
      if (const Range views{start(subset), start(subset + 1)}; !views.empty()) {
        layout.order.push_back(views);
        dealt += views.size();
      }
    }
    layout.subsets.push_back({first, dealt});
  }
}

}  // namespace

Scene widened(Scene scene, Index voxels) {
  const Vec3 shift = static_cast<double>(voxels) * Vec3{1, 1, 0};
  scene.volume[1] += 2 * voxels;
  scene.volume[2] += 2 * voxels;
  scene.anchor = scene.anchor + shift;
  for (Pose& pose : scene.poses) pose.origin = pose.origin + shift;
  return scene;
}

ArrayView Margins::within(ArrayView volume) const {
  for (const int axis : {1, 2}) volume = volume.part(axis, {sides, volume.shape[axis] - sides});
  return volume.part(0, {below, volume.shape[0] - above});
}

Margins slices_crossed(const Scene& scene, Index sides) {
  const Index slices = scene.volume[0];
  const Range views = views_reached(scene, {0, slices}), rows = rows_reached(scene, {0, slices}, views);
  // Rays that run along z, or start within the grid, would have no limit.
  const Index most = std::ranges::max(scene.volume) + 2 * sides;
  const Range crossed =
      slices_reached(widened(part_of(scene, {-most, slices + most}, {0, scene.rows}), sides), rows, views);
  return {.below = std::max<Index>(0, most - crossed.begin), .above = std::max<Index>(0, crossed.end - most - slices)};
}

SolveLayout::SolveLayout(const Scene& whole, Margins margins, const SolveOptions& options)
    : margins(margins), views{0, whole.views()}, rows{0, whole.rows} {
  const Range own{0, whole.volume[0]};
  if (margins != Margins{}) {
    views = views_reached(whole, own);
    rows = rows_reached(whole, own, views);
  }
  const bool by_subsets = options.method == Method::sart || options.method == Method::mlem;
  const Index count = by_subsets ? std::min(options.subsets.value_or(default_subsets(views.size())), views.size()) : 1;
  make_subsets(*this, count, bundle_size(whole, count));
  scene = arranged(whole, margins);
}

Scene SolveLayout::arranged(const Scene& whole, Margins added) const {
  const Scene part = widened(part_of(whole, {-added.below, whole.volume[0] + added.above}, rows), added.sides);
  Scene result = with_views(part, {});
  const auto poses = part.poses.begin() + views.begin;
  for (const Range bundle : order) result.poses.insert(result.poses.end(), poses + bundle.begin, poses + bundle.end);
  return result;
}

}  // namespace voxray
