// What the back ends ask of a scene when they choose a kernel.
#pragma once

#include "geometry/footprint.hpp"
#include "geometry/scene.hpp"

namespace voxray {

/// One slice, and one row whose rays lie in it.
bool is_planar(const Scene& scene);

/// Each slice lies exactly on a detector row, and the next on the next.
bool slices_lie_on_rows(const Scene& scene);

/// The scene is upright, rows rise with the slices, and the middle of the volume's height lands on the middle row. So
/// reversing both the slices and the rows changes nothing.
bool is_mirrored(const Scene& scene);

/// In an upright scene, bounds on the depths of the points within `rim` voxels of the volume. They start at or below
/// zero if the source may be among those points.
Interval depths_of(const Scene& scene, const Pose& pose, double rim);

/// Bit n is clear only when it is certain that no ray of the view has n as its `major_axis`.
unsigned major_axes(const Scene& scene, const Pose& pose);

/// The scene is upright, and Joseph's method steps along x or y throughout.
bool steps_level(const Scene& scene);

}  // namespace voxray
