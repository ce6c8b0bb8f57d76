#include "geometry/conversions/motion.hpp"

#include "geometry/circular.hpp"
#include "geometry/scene.hpp"

namespace voxray {
namespace {

void require_rotation(const Axes& turn) {
  for (const Vec3 defect : {cross(turn.x, turn.y) - turn.z, cross(turn.y, turn.z) - turn.x,
                            cross(turn.z, turn.x) - turn.y, Vec3{norm(turn.x) - 1}})
    require(norm(defect) < 1e-5, "the rotation of a rigid motion must be orthonormal, with determinant 1");
}

View shifted_view(const Geometry& geometry, Index index, Shift shift) {
  View view = geometry.vectors()[index];
  if (geometry.detector() == Detector::arc) {
    const Pose pose = pose_of(geometry, index);
    const Axes turn = rotation_about(cross(pose.u, pose.w), degrees(shift.columns / pose.arc_pitch));
    view.center = view.source + turn * (view.center - view.source);
    view.column_step = turn * view.column_step;
  } else {
    view.center = view.center - shift.columns * view.column_step;
  }
  view.center = view.center - shift.rows * view.row_step;
  return view;
}

template <class Make>
Geometry with_views(const Geometry& geometry, Make make) {
  std::vector<View> views(geometry.views());
  for (Index i = 0; i < geometry.views(); ++i) views[i] = make(i);
  return Geometry::from_vectors(std::move(views), {geometry.rows(), geometry.columns()}, geometry.beam(),
                                geometry.detector());
}

}  // namespace

Axes rotation_about(Vec3 axis, double angle_deg) {
  require(norm(axis) > 0, "the axis of a rotation must not be zero");
  const Vec3 n = unit(axis);
  const SinCos angle = sincos_deg(angle_deg);
  const auto turned = [&](Vec3 p) {
    const Vec3 along = dot(n, p) * n;
    return along + angle.cos * (p - along) + angle.sin * cross(n, p);
  };
  return {turned({1, 0, 0}), turned({0, 1, 0}), turned({0, 0, 1})};
}

Geometry transformed(const Geometry& geometry, std::span<const Rigid> motions) {
  require_one_or_each("the list of motions", std::ssize(motions), geometry.views());
  for (const Rigid& motion : motions) require_rotation(motion.rotation);
  return with_views(geometry, [&](Index i) {
    return moved(geometry.vectors()[i], geometry.beam(), motions[motions.size() == 1 ? 0 : i]);
  });
}

Geometry shifted(const Geometry& geometry, std::span<const Shift> shifts) {
  require_one_or_each("the list of shifts", std::ssize(shifts), geometry.views());
  for (const auto& [rows, columns] : shifts)
    require(std::isfinite(rows + columns), "shifts must be finite, got ({}, {})", rows, columns);
  if (geometry.circular() && std::ranges::count(shifts, shifts[0]) == std::ssize(shifts)) {
    Circular scan = *geometry.circular();
    *scan.central_row += shifts[0].rows;
    *scan.axis_column += shifts[0].columns;
    return circular_geometry(scan, geometry.beam());
  }
  return with_views(geometry, [&](Index i) { return shifted_view(geometry, i, shifts[shifts.size() == 1 ? 0 : i]); });
}

Geometry helical(const Circular& scan, double pitch, Beam beam) {
  require(std::isfinite(pitch), "the pitch of a helix must be finite, got {}", pitch);
  const Geometry level = circular_geometry(scan, beam);
  const auto [least, greatest] = std::ranges::minmax(scan.angles_deg);
  std::vector<Rigid> rises;
  rises.reserve(scan.angles_deg.size());
  for (const double angle : scan.angles_deg)
    rises.push_back({.translation = {0, 0, pitch * (angle - (least + greatest) / 2) / 360}});
  return transformed(level, rises);
}

}  // namespace voxray
