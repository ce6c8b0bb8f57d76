#include "geometry/scene.hpp"

#include <algorithm>

#include "core/math.hpp"

namespace voxray {
namespace {

void set_dual_basis(Pose& pose) {
  const double volume = dot(pose.u, cross(pose.v, pose.w));
  pose.to_a = cross(pose.v, pose.w) / volume;
  pose.to_b = cross(pose.w, pose.u) / volume;
  pose.to_d = cross(pose.u, pose.v) / volume;
}

/// (source_to_axis / source_to_detector)^2, where the axis of free vectors is the origin's depth.
double depth_weight(const Geometry& geometry, const Pose& pose) {
  if (const auto& scan = geometry.circular()) return std::pow(scan->source_to_axis / scan->source_to_detector, 2);
  const double depth = spot_of(pose, optics_of(geometry), {}).depth;
  return depth > 0 ? depth * depth : 1;
}

SceneClass classify(const Scene& scene) {
  // A term is dropped when it moves no voxel by a noticeable part of a pixel, even in double.
  const auto size = static_cast<double>(std::max({scene.volume[0], scene.volume[1], scene.volume[2]}));
  const auto nothing = [&](double per_voxel) { return std::abs(per_voxel) * size < 1e-8; };
  const auto row_of_first_slice = [](const Pose& pose) { return spot_of(pose, Optics::parallel, {}).row; };
  const Pose& first = scene.poses.front();
  bool stacked = scene.optics == Optics::parallel;
  for (const Pose& pose : scene.poses) {
    const double columns_per_a = scene.optics == Optics::arc ? pose.arc_pitch : 1;
    if (!nothing(pose.to_a.z * columns_per_a)) return SceneClass::general;
    if (scene.optics != Optics::parallel && !nothing(pose.to_d.z * size)) return SceneClass::general;
    stacked = stacked && nothing(pose.to_b.x) && nothing(pose.to_b.y) && nothing(pose.to_b.z - first.to_b.z) &&
              nothing((row_of_first_slice(pose) - row_of_first_slice(first)) / size);
  }
  return stacked ? SceneClass::stacked : SceneClass::upright;
}

}  // namespace

Optics optics_of(const Geometry& geometry) {
  if (geometry.beam() == Beam::parallel) return Optics::parallel;
  return geometry.detector() == Detector::arc ? Optics::arc : Optics::flat;
}

Pose pose_of(const Geometry& geometry, Index view) {
  const View& given = geometry.vectors()[view];
  const Optics optics = optics_of(geometry);
  Pose pose{.origin = given.source, .u = given.column_step, .v = given.row_step};
  const Vec3 to_center = given.center - given.source;
  if (optics == Optics::parallel) {
    pose.origin = given.center;
    pose.w = unit(given.source);
  } else if (optics == Optics::flat) {
    const Vec3 normal = unit(cross(pose.u, pose.v));
    pose.w = dot(to_center, normal) * normal;
  } else {
    const Vec3 axis = unit(pose.v);
    pose.w = to_center - dot(to_center, axis) * axis;
    const Vec3 tangent = cross(pose.w, axis);
    pose.arc_pitch = norm(pose.w) / norm(pose.u);
    pose.u = dot(tangent, pose.u) < 0 ? -tangent : tangent;
  }
  set_dual_basis(pose);
  const Spot center = spot_of(pose, optics, given.center);
  pose.row0 = middle(geometry.rows()) - center.row;
  pose.column0 = middle(geometry.columns()) - center.column;
  if (optics != Optics::parallel) pose.weight = depth_weight(geometry, pose);
  return pose;
}

Scene make_scene(const Geometry& geometry, const Grid& grid) {
  const Shape& shape = grid.shape();
  Scene scene{.optics = optics_of(geometry),
              .volume = shape,
              .rows = geometry.rows(),
              .columns = geometry.columns(),
              .voxel = {grid.voxel()[2], grid.voxel()[1], grid.voxel()[0]},
              .anchor = {middle(shape[2]), middle(shape[1]), middle(shape[0])}};
  scene.poses.reserve(geometry.views());
  for (Index view = 0; view < geometry.views(); ++view) {
    Pose pose = pose_of(geometry, view);
    pose.origin = grid.index(pose.origin);
    for (Vec3* vector : {&pose.u, &pose.v, &pose.w}) *vector = grid.steps(*vector);
    set_dual_basis(pose);
    scene.poses.push_back(pose);
  }
  scene.kind = classify(scene);
  return scene;
}

Scene part_of(const Scene& scene, Range slices, Range rows) {
  Scene part = scene;
  part.volume[0] = slices.size();
  part.rows = rows.size();
  part.anchor.z -= static_cast<double>(slices.begin);
  for (Pose& pose : part.poses) {
    pose.origin.z -= static_cast<double>(slices.begin);
    pose.row0 -= static_cast<double>(rows.begin);
  }
  return part;
}

Scene with_views(const Scene& scene, Range views) {
  Scene some = scene;
  some.poses = {scene.poses.begin() + views.begin, scene.poses.begin() + views.end};
  return some;
}

}  // namespace voxray
