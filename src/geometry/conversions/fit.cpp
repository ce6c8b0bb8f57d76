#include "geometry/conversions/fit.hpp"

#include "core/math.hpp"
#include "geometry/scene.hpp"

namespace voxray {
namespace {

/// Adds `share` of the constants that would give this view exactly. Tilt, roll and offset together reach any pose.
void add_constants(const View& view, double share, Circular& scan) {
  const Vec3 u = unit(view.column_step), v = unit(view.row_step), ray = unit(cross(v, u));
  const Vec3 level = unit(cross(ray, {0, 0, 1})), ahead = cross({0, 0, 1}, level);
  const Vec3 to_center = view.center - view.source;
  scan.pixel[0] += share * norm(view.row_step);
  scan.pixel[1] += share * norm(view.column_step);
  scan.source_to_axis -= share * dot(view.source, ahead) / dot(ray, ahead);
  scan.source_to_detector += share * dot(to_center, ray);
  *scan.axis_column -= share * dot(to_center, u) / norm(view.column_step);
  *scan.central_row -= share * dot(to_center, v) / norm(view.row_step);
  scan.axis_roll_deg += share * degrees(std::atan2(dot(u, cross(level, ray)), dot(u, level)));
  scan.axis_tilt_deg += share * degrees(std::asin(ray.z));
  scan.axis_offset -= share * dot(view.source, level);
}

/// From the sources, whose long lever makes them the best known of the vectors.
std::vector<double> angles_of(const Geometry& geometry, const Circular& scan) {
  const double at_zero = std::atan2(-scan.source_to_axis * std::cos(radians(scan.axis_tilt_deg)), -scan.axis_offset);
  std::vector<double> angles;
  double last = 0;
  for (const View& view : geometry.vectors()) {
    last += std::remainder(degrees(std::atan2(view.source.y, view.source.x) - at_zero) - last, 360);
    angles.push_back(last);
  }
  return angles;
}

/// Compares the shadows of the corners of a box about the size of the field of view.
bool same_shadows(const Geometry& given, const Geometry& fitted, double tolerance) {
  const Circular& scan = *fitted.circular();
  const double scale = scan.source_to_axis / scan.source_to_detector / 2;
  const double across = std::min(scale * scan.shape[1] * scan.pixel[1], scan.source_to_axis / 2);
  const Vec3 half{across, across, scale * scan.shape[0] * scan.pixel[0]};
  const Vec3 slide{0, 0, given.vectors()[0].source.z - fitted.vectors()[0].source.z};
  for (Index view = 0; view < given.views(); ++view) {
    const Pose given_pose = pose_of(given, view), fitted_pose = pose_of(fitted, view);
    for (const Vec3 corner : {Vec3{1, 1, 1}, {1, -1, -1}, {-1, 1, -1}, {-1, -1, 1}}) {
      const Spot a = spot_of(given_pose, Optics::flat, corner * half + slide);
      const Spot b = spot_of(fitted_pose, Optics::flat, corner * half);
      if (!(std::hypot(a.row - b.row, a.column - b.column) <= tolerance)) return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Circular> fit_circular(const Geometry& geometry, double tolerance) {
  Circular scan{.shape = {geometry.rows(), geometry.columns()},
                .pixel = 0.0,
                .axis_column = middle(geometry.columns()),
                .central_row = middle(geometry.rows())};
  for (const View& view : geometry.vectors()) add_constants(view, 1.0 / geometry.views(), scan);
  if (!(scan.source_to_axis > 0 && scan.source_to_detector > 0 && std::abs(scan.axis_tilt_deg) < 89)) return {};
  scan.angles_deg = angles_of(geometry, scan);
  if (!same_shadows(geometry, Geometry::cone(scan), tolerance)) return {};
  return scan;
}

}  // namespace voxray
