#include "geometry/conversions/motion.hpp"
#include "geometry/scene.hpp"

namespace voxray {
namespace {

Vec3 direction_of(const std::array<double, 4>& row) { return {row[0], row[1], row[2]}; }

Beam beam_of(const ProjectionMatrix& matrix) {
  // A source further than this many mm from the origin is rounding in a parallel beam's zeros.
  constexpr double farthest_source = 1e12;
  return norm(direction_of(matrix[2])) * farthest_source <= std::abs(matrix[2][3]) ? Beam::parallel : Beam::cone;
}

/// The columns of the inverse of the matrix with these rows.
Axes inverse_of_rows(Vec3 a, Vec3 b, Vec3 c, Index view) {
  const double determinant = dot(a, cross(b, c));
  require(std::abs(determinant) > 1e-14 * norm(a) * norm(b) * norm(c),
          "projection matrix {} must be finite and of full rank", view);
  return {cross(b, c) / determinant, cross(c, a) / determinant, cross(a, b) / determinant};
}

View view_of(const ProjectionMatrix& matrix, Index view, ImageShape shape, std::optional<double> column_pitch) {
  const double origin_depth = matrix[2][3];
  require(origin_depth != 0, "projection matrix {} must have the origin in front of its source, and has it beside",
          view);
  const Vec3 to_column = direction_of(matrix[0]) / origin_depth, to_row = direction_of(matrix[1]) / origin_depth;
  const Vec3 origin_spot{matrix[0][3] / origin_depth, matrix[1][3] / origin_depth, 1};
  const Vec3 center_spot{middle(shape[1]), middle(shape[0]), 1};
  if (beam_of(matrix) == Beam::parallel) {
    const Vec3 ray = unit(cross(to_row, to_column));
    const Axes inverse = inverse_of_rows(to_column, to_row, ray, view);
    return {ray, inverse * (center_spot - origin_spot), inverse.x, inverse.y};
  }
  const Axes inverse = inverse_of_rows(to_column, to_row, direction_of(matrix[2]) / origin_depth, view);
  const Vec3 source = -(inverse * origin_spot);
  const double depth = column_pitch ? *column_pitch / norm(inverse.x) : 1;
  return {source, source + depth * (inverse * center_spot), depth * inverse.x, depth * inverse.y};
}

/// Adds a row of square pixels in the plane z = 0.
ProjectionMatrix with_one_row(const ProjectionMatrix2d& matrix) {
  const auto& [top, bottom] = matrix;
  ProjectionMatrix full{{{top[0], top[1], 0, top[2]}, {}, {bottom[0], bottom[1], 0, bottom[2]}}};
  const Vec3 to_column = direction_of(full[0]), to_depth = direction_of(full[2]);
  const double per_mm = norm(beam_of(full) == Beam::parallel ? to_column : cross(to_column, unit(to_depth)));
  full[1][2] = std::copysign(per_mm, bottom[2]);
  return full;
}

}  // namespace

Geometry from_matrices(std::span<const ProjectionMatrix> matrices, ImageShape shape,
                       std::optional<double> column_pitch) {
  require(!matrices.empty(), "a geometry needs at least one view, and the list of matrices is empty");
  require(column_pitch.value_or(1) > 0, "the pitch of the columns must be positive, got {}", column_pitch.value_or(1));
  const Beam beam = beam_of(matrices[0]);
  std::vector<View> views(matrices.size());
  for (Index i = 0; i < std::ssize(matrices); ++i) {
    views[i] = view_of(matrices[i], i, shape, column_pitch);
    require(beam_of(matrices[i]) == beam, "of projection matrices 0 and {}, one is a cone beam and one is parallel", i);
  }
  return Geometry::from_vectors(std::move(views), shape, beam);
}

Geometry from_matrices(std::span<const ProjectionMatrix2d> matrices, Index columns,
                       std::optional<double> column_pitch) {
  std::vector<ProjectionMatrix> full(matrices.size());
  std::ranges::transform(matrices, full.begin(), with_one_row);
  return from_matrices(full, {1, columns}, column_pitch);
}

std::vector<ProjectionMatrix> to_matrices(const Geometry& geometry) {
  require(geometry.detector() == Detector::flat, "a projection matrix describes a flat detector, and this is an arc");
  std::vector<ProjectionMatrix> matrices(geometry.views());
  for (Index i = 0; i < geometry.views(); ++i) {
    const Pose pose = pose_of(geometry, i);
    const auto row = [&](Vec3 dual, double at_origin) -> std::array<double, 4> {
      if (geometry.beam() == Beam::parallel) return {dual.x, dual.y, dual.z, at_origin - dot(dual, pose.origin)};
      const Vec3 scaled = norm(pose.w) * (dual + at_origin * pose.to_d);
      return {scaled.x, scaled.y, scaled.z, -dot(scaled, pose.origin)};
    };
    matrices[i] = {row(pose.to_a, pose.column0), row(pose.to_b, pose.row0), row({}, 1)};
  }
  return matrices;
}

}  // namespace voxray
