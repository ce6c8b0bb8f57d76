// Which slices and which rows have to do with one another.
#include <algorithm>

#include "core/fail.hpp"
#include "geometry/footprint.hpp"
#include "geometry/scene.hpp"

namespace voxray {
namespace {

/// A voxel's interpolation weights reach one voxel each way.
Footprint footprint_of(const Scene& scene, const Pose& pose, Range slices) {
  const auto real = [](Index n) { return static_cast<double>(n); };
  return footprint(pose, scene.optics, {-1, -1, real(slices.begin - 1)},
                   {real(scene.volume[2]), real(scene.volume[1]), real(slices.end)});
}

/// The pixels that a bilinear sample anywhere in `interval` reads.
Range pixels_of(Interval interval, Index size) {
  const auto clamped = [&](double value) {
    return static_cast<Index>(std::clamp(value, 0.0, static_cast<double>(size)));
  };
  const Range pixels{clamped(std::floor(interval.low)), clamped(std::ceil(interval.high) + 1)};
  return pixels.empty() ? Range{} : pixels;
}

/// The least n from 1 to `most` for which `holds(n)`, which must not turn false again as n grows.
template <class Predicate>
Index least(Index most, const Predicate& holds) {
  Index low = 1;
  while (low < most) {
    const Index n = (low + most) / 2;
    if (holds(n))
      most = n;
    else
      low = n + 1;
  }
  return low;
}

}  // namespace

Range rows_reached(const Scene& scene, Range slices, Range views) {
  Interval rows;
  for (Index view = views.begin; view < views.end; ++view) {
    const Footprint seen = footprint_of(scene, scene.poses[view], slices);
    if (pixels_of(seen.rows, scene.rows).empty() || pixels_of(seen.columns, scene.columns).empty()) continue;
    rows.include(seen.rows.low);
    rows.include(seen.rows.high);
  }
  return pixels_of(rows, scene.rows);
}

Range slices_reached(const Scene& scene, Range rows, Range views) {
  const auto touch = [&](Range slices) {
    const Range reached = rows_reached(scene, slices, views);
    return reached.begin < rows.end && rows.begin < reached.end;
  };
  const Index all = scene.volume[0];
  if (!touch({0, all})) return {};
  const Range slices{least(all, [&](Index n) { return touch({0, n}); }) - 1,
                     all + 1 - least(all, [&](Index n) { return touch({all - n, all}); })};
  return slices.empty() ? Range{} : slices;
}

Range views_reached(const Scene& scene, Range slices) {
  const auto misses = [&](Index view) { return rows_reached(scene, slices, {view, view + 1}).empty(); };
  Range views{0, scene.views()};
  while (!views.empty() && misses(views.begin)) ++views.begin;
  while (!views.empty() && misses(views.end - 1)) --views.end;
  return views;
}

void require_in_view(const Scene& scene) {
  require(!views_reached(scene, {0, scene.volume[0]}).empty(),
          "the grid lies wholly outside the field of view; check its center, its voxel size and the units");
}

}  // namespace voxray
