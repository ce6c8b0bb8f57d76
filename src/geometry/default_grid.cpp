#include <algorithm>

#include "core/fail.hpp"
#include "geometry/coverage.hpp"
#include "geometry/scene.hpp"
#include "voxray/grid.hpp"

namespace voxray {
namespace {

/// How far the field of view reaches along the axis from the orbit's centre, in mm.
double half_height(const Coverage& coverage) {
  const Orbit& orbit = coverage.orbit;
  const Geometry& detector = coverage.detector;
  double reach = 0;
  for (Index view = 0; view < detector.views(); ++view) {
    const Pose& pose = coverage.poses[view];
    const double height = orbit.stations[view].height;
    const Spot spot = spot_of(pose, optics_of(detector), orbit.center + height * orbit.axis);
    const double above = spot.depth > 0 ? (middle(detector.rows()) - spot.row) * coverage.row_pitch : 0;
    reach = std::max(reach, std::abs(height + (dot(pose.v, orbit.axis) < 0 ? -above : above)));
  }
  // Laminography is for flat samples: this is the thickest disc, as wide as the detector is high, that stays in view.
  const double tilt = std::abs(orbit.mean(&Orbit::Station::tilt));
  const double flat = std::max(0.25, (1 - std::sin(tilt)) / std::cos(tilt));
  return reach + coverage.field_height() / 2 * std::lerp(1.0, flat, smooth_step(tilt / slight_tilt - 0.5));
}

PerAxis<double, 3> pixel_at_axis(const Geometry& geometry, const Coverage& coverage) {
  double rows = coverage.row_pitch, columns = coverage.column_pitch;
  // The same, but free of rounding and of any lean of the detector.
  if (const auto& scan = geometry.circular(); scan && std::abs(std::remainder(scan->axis_roll_deg, 180.0)) < 45) {
    const bool cone = geometry.beam() == Beam::cone;
    rows = cone ? scan->pixel[0] * scan->source_to_axis / scan->source_to_detector : scan->pixel[0];
    columns = cone ? scan->pixel[1] * scan->source_to_axis / scan->source_to_detector : scan->pixel[1];
  }
  if (coverage.orbit.axis.z != 1) return std::min(rows, columns);
  return {rows, columns, columns};
}

}  // namespace

Grid default_grid(const Geometry& geometry, std::optional<PerAxis<double, 3>> voxel) {
  const Coverage coverage = coverage_of(geometry);
  const PerAxis<double, 3> pixel = pixel_at_axis(geometry, coverage), size = Grid(1, voxel.value_or(pixel)).voxel();
  const Orbit& orbit = coverage.orbit;
  const bool about_z = orbit.axis.z == 1;
  const double columns = static_cast<double>(coverage.detector.columns());
  const double radius = (columns / 2 + coverage.redundancy.half_fan.strength * coverage.shift()) *
                        (about_z ? pixel[2] : coverage.column_pitch);
  const double height = half_height(coverage) * (about_z ? pixel[0] / coverage.row_pitch : 1);

  Shape shape{};
  for (int axis = 0; axis < 3; ++axis) {
    const double along = std::min(1.0, std::abs(orbit.axis[2 - axis]));
    const double half = std::abs(orbit.center[2 - axis]) + along * height + std::sqrt(1 - along * along) * radius;
    const double voxels = std::ceil(2 * half / size[axis] - 0.25);
    require(voxels <= 1 << 20, "the field of view is {:.4g} mm across, which is too many voxels of {} mm; give a grid",
            2 * half, size[axis]);
    shape[axis] = std::max<Index>(1, static_cast<Index>(voxels));
  }
  if (geometry.circular() && coverage.detector.rows() == 1) shape[0] = 1;
  return {shape, size};
}

}  // namespace voxray
