#pragma once

#include <vector>

#include "geometry/pose.hpp"
#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray {

Optics optics_of(const Geometry& geometry);

/// A view in mm. `w` is at right angles to a cone's detector, and `weight` is (source_to_axis / source_to_detector)^2.
Pose pose_of(const Geometry& geometry, Index view);

/// The classes of geometry that have kernels of their own, each a special case of the next.
enum class SceneClass {
  stacked,  ///< Parallel rays within the slices; a slice lands on the same row in every view.
  upright,  ///< A column of voxels lands on one detector column, in equal row steps.
  general
};

/// A geometry as a slab of a grid sees it, which is all that a projection kernel knows. Voxel (z, y, x) of the slab is
/// at the point (x, y, z), and row 0 is the first row held.
struct Scene {
  Optics optics = Optics::parallel;
  SceneClass kind = SceneClass::general;
  std::vector<Pose> poses;
  Shape volume{};
  Index rows = 0, columns = 0;
  Vec3 voxel;   ///< The length of a step along each axis, in mm.
  Vec3 anchor;  ///< The middle of the whole grid.
  /// Back-projection weighs by 1 / depth, not 1 / depth^2: the rays of a single fan spread in one direction only.
  bool single_fan = false;

  Index views() const { return static_cast<Index>(poses.size()); }
};

Scene make_scene(const Geometry& geometry, const Grid& grid);

/// The same views, for some slices of the volume and some rows of the detector.
Scene part_of(const Scene& scene, Range slices, Range rows);

/// Some of the views alone.
Scene with_views(const Scene& scene, Range views);

/// The rows on which the given slices have any effect in the given views, under any model; empty when there are none.
Range rows_reached(const Scene& scene, Range slices, Range views);

/// The slices that have any effect on the given rows of the given views; empty when there are none.
Range slices_reached(const Scene& scene, Range rows, Range views);

/// All the views but those at either end that miss the slices, as most of a helix does.
Range views_reached(const Scene& scene, Range slices);

/// Throws InvalidArgument when no ray passes through the grid.
void require_in_view(const Scene& scene);

}  // namespace voxray
