#include "backend/scene_traits.hpp"

#include <algorithm>
#include <array>

#include "core/math.hpp"

namespace voxray {
namespace {

Vec3 level(Vec3 v) { return {v.x, v.y, 0}; }

/// An upper bound on |z| / hypot(x, y) over the rays of a view.
double steepest(const Scene& scene, const Pose& pose) {
  const auto last_row = static_cast<double>(scene.rows - 1), last_column = static_cast<double>(scene.columns - 1);
  double rise = 0, run = HUGE_VAL;
  if (scene.optics == Optics::arc) {
    const double rows = std::max(std::abs(pose.row0), std::abs(last_row - pose.row0));
    rise = std::abs(pose.w.z) + std::abs(pose.u.z) + rows * std::abs(pose.v.z);
    run = std::abs(cross(pose.w, pose.u).z) / std::hypot(norm(level(pose.w)), norm(level(pose.u))) -
          rows * norm(level(pose.v));
  } else {
    // Both are linear in the pixel's position, so the corners bound them.
    const Vec3 ahead = unit(level(pose.w));
    for (const double row : {0.0, last_row})
      for (const double column : {0.0, last_column}) {
        const Vec3 along = ray_through(pose, scene.optics, row, column).along;
        rise = std::max(rise, std::abs(along.z));
        run = std::min(dot(along, ahead), run);
      }
  }
  return run > 0 ? rise / run : HUGE_VAL;
}

}  // namespace

bool is_planar(const Scene& scene) {
  const auto within_slice = [&](const Pose& pose) {
    return std::ranges::all_of(std::array{0.0, static_cast<double>(scene.columns)}, [&](double column) {
      const Ray ray = ray_through(pose, scene.optics, 0, column);
      return std::abs(ray.from.z) < 1e-6 && std::abs(ray.along.z) < 1e-9 * norm(ray.along);
    });
  };
  return scene.rows == 1 && scene.volume[0] == 1 && std::ranges::all_of(scene.poses, within_slice);
}

bool slices_lie_on_rows(const Scene& scene) {
  if (scene.kind != SceneClass::stacked) return false;
  const Pose& pose = scene.poses.front();
  const double first = spot_of(pose, scene.optics, {}).row;
  return std::abs(first - std::rint(first)) + std::abs(pose.to_b.z - 1) * static_cast<double>(scene.volume[0]) < 1e-7;
}

bool is_mirrored(const Scene& scene) {
  const Vec3 half{middle(scene.volume[2]), middle(scene.volume[1]), middle(scene.volume[0])};
  const auto keeps_the_middle = [&](const Pose& pose) {
    return pose.to_b.z > 0 &&
           std::ranges::all_of(std::array<Vec3, 5>{{{0, 0, 1}, {2, 0, 1}, {0, 2, 1}, {2, 2, 1}, {1, 1, 1}}},
                               [&](Vec3 at) {
                                 const Spot spot = spot_of(pose, scene.optics, at * half);
                                 return spot.depth > 0 && std::abs(spot.row - middle(scene.rows)) < 1e-7;
                               });
  };
  // The middle of a volume that is one voxel wide says nothing of the rays around it.
  return scene.kind != SceneClass::general && std::ranges::min(scene.volume) > 1 &&
         std::ranges::all_of(scene.poses, keeps_the_middle);
}

Interval depths_of(const Scene& scene, const Pose& pose, double rim) {
  if (scene.optics == Optics::parallel) return {1, 1};
  Interval depths;
  for (const double x : {-rim, static_cast<double>(scene.volume[2] - 1) + rim})
    for (const double y : {-rim, static_cast<double>(scene.volume[1] - 1) + rim}) {
      depths.include(dot(pose.to_d, Vec3{x, y, 0} - pose.origin));
      depths.include(spot_of(pose, scene.optics, {x, y, 0}).depth);
    }
  return depths;
}

unsigned major_axes(const Scene& scene, const Pose& pose) {
  const bool steep = !(steepest(scene, pose) < 0.707);
  const unsigned possible = steep ? 7 : 3;
  if (scene.optics == Optics::arc && (steep || scene.kind == SceneClass::general)) return possible;
  // The directions with one major axis and one sign form a convex cone.
  const Vec3 first = ray_through(pose, scene.optics, 0, 0).along;
  const int axis = major_axis(first);
  for (const Index row : {Index{0}, scene.rows - 1})
    for (const Index column : {Index{0}, scene.columns - 1}) {
      const Vec3 along = ray_through(pose, scene.optics, row, column).along;
      const double others = std::max(std::abs(along[(axis + 1) % 3]), std::abs(along[(axis + 2) % 3]));
      if (along[axis] * first[axis] <= 0 || std::abs(along[axis]) < others * (1 + 1e-6)) return possible;
    }
  return 1U << axis;
}

bool steps_level(const Scene& scene) {
  return scene.kind != SceneClass::general &&
         std::ranges::all_of(scene.poses, [&](const Pose& pose) { return major_axes(scene, pose) < 4; });
}

}  // namespace voxray
