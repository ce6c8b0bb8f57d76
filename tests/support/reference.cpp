#include "support/reference.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "backend/common/convert.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"

namespace voxray::testing {
namespace {

struct Line {
  Vec3 from, along;
};

/// An arc detector's cylinder: its axis, the radius to the detector's middle, and the tangent there.
struct Cylinder {
  Vec3 axis, radial, tangent;
  double radius;

  explicit Cylinder(const View& view) : axis(unit(view.row_step)) {
    const Vec3 out = view.center - view.source - dot(view.center - view.source, axis) * axis;
    radius = norm(out);
    radial = unit(out);
    tangent = unit(view.column_step - dot(view.column_step, axis) * axis - dot(view.column_step, radial) * radial);
  }
};

Line ray_to(const Geometry& geometry, Index index, Index row, Index column) {
  const View& view = geometry.vectors()[index];
  const double across = static_cast<double>(column) - middle(geometry.columns());
  Vec3 pixel = view.center + (static_cast<double>(row) - middle(geometry.rows())) * view.row_step;
  if (geometry.detector() == Detector::arc) {
    const Cylinder arc(view);
    const double angle = across * norm(view.column_step) / arc.radius;
    pixel = pixel + arc.radius * ((std::cos(angle) - 1) * arc.radial + std::sin(angle) * arc.tangent);
  } else {
    pixel = pixel + across * view.column_step;
  }
  return geometry.beam() == Beam::cone ? Line{view.source, pixel - view.source} : Line{pixel, view.source};
}

/// Where a point lands, with its own depth and the detector's in mm.
struct Landing {
  double row, column, depth, detector_depth;
};

std::optional<Landing> landing(const Geometry& geometry, Index index, Vec3 point) {
  const View& view = geometry.vectors()[index];
  const double row = middle(geometry.rows()), column = middle(geometry.columns());
  const bool cone = geometry.beam() == Beam::cone;
  const Vec3 along = cone ? point - view.source : view.source;
  if (geometry.detector() == Detector::arc) {
    const Cylinder arc(view);
    const double side = dot(along, arc.tangent), ahead = dot(along, arc.radial), depth = std::hypot(side, ahead);
    if (ahead <= 0) return {};
    const double height = dot(arc.radius / depth * along - (view.center - view.source), arc.axis);
    return Landing{row + height / norm(view.row_step),
                   column + std::atan2(side, ahead) * arc.radius / norm(view.column_step), depth, arc.radius};
  }
  const Vec3 area = cross(view.column_step, view.row_step), normal = unit(area);
  const Vec3 hit = point + dot(view.center - point, normal) / dot(along, normal) * along - view.center;
  const double distance = dot(view.center - view.source, normal), ratio = cone ? dot(along, normal) / distance : 1;
  if (ratio <= 0) return {};
  return Landing{row + dot(cross(view.column_step, hit), normal) / norm(area),
                 column + dot(cross(hit, view.row_step), normal) / norm(area), ratio * std::abs(distance),
                 std::abs(distance)};
}

Vec3 indices(Index z, Index y, Index x) {
  return {static_cast<double>(x), static_cast<double>(y), static_cast<double>(z)};
}

/// Calls `visit(k, j, i, weight)` for the elements of an array that linear interpolation at `point` reads.
template <class Visit>
void for_each_tap(const Shape& shape, Vec3 point, const Visit& visit) {
  if (!(point.x > -1 && point.y > -1 && point.z > -1 && point.x < shape[2] && point.y < shape[1] && point.z < shape[0]))
    return;
  const auto below = [](double value) { return static_cast<Index>(std::floor(value)); };
  for (Index k = std::max<Index>(below(point.z), 0); k < std::min(below(point.z) + 2, shape[0]); ++k)
    for (Index j = std::max<Index>(below(point.y), 0); j < std::min(below(point.y) + 2, shape[1]); ++j)
      for (Index i = std::max<Index>(below(point.x), 0); i < std::min(below(point.x) + 2, shape[2]); ++i) {
        const Vec3 gap = point - indices(k, j, i);
        visit(k, j, i, (1 - std::abs(gap.x)) * (1 - std::abs(gap.y)) * (1 - std::abs(gap.z)));
      }
}

/// A ball, in voxels.
struct Ball {
  Vec3 center;
  double radius;
};

Ball whole(const Grid& grid) {
  const Shape& shape = grid.shape();
  return {{middle(shape[2]), middle(shape[1]), middle(shape[0])}, norm(indices(shape[0], shape[1], shape[2])) / 2 + 1};
}

/// Calls `visit(z, y, x, weight)` for the terms of one ray's integral: at least those of the samples in `near`.
template <class Visit>
void walk(const Reference& model, const Line& ray, const Ball& near, const Visit& visit) {
  const Vec3 from = model.grid.index(ray.from), along = model.grid.steps(ray.along);
  const auto nearest_to = [&](Vec3 point) { return dot(point - from, along) / dot(along, along); };
  double start = nearest_to(whole(model.grid).center), step = model.sampling.step / norm(along);
  if (model.sampling.kind == Sampling::Kind::joseph) {
    int axis = 0;
    for (const int other : {1, 2})
      if (std::abs(along[other]) > std::abs(along[axis]) * (1 + 1e-9)) axis = other;
    start = -from[axis] / along[axis];
    step = 1 / std::abs(along[axis]);
  }
  const double central = (nearest_to(near.center) - start) / step, reach = near.radius / norm(along) / step;
  const double length = step * norm(ray.along);
  for (auto n = static_cast<Index>(std::ceil(central - reach)); n <= central + reach; ++n) {
    const double t = start + static_cast<double>(n) * step;
    if (model.geometry.beam() == Beam::cone && t < 1e-9 * step) continue;
    Vec3 point = from + t * along;
    const auto rounded = [](double value) { return std::ceil(value - 0.5 + 1e-7); };
    if (model.sampling.kind == Sampling::Kind::nearest) point = {rounded(point.x), rounded(point.y), rounded(point.z)};
    for_each_tap(model.grid.shape(), point,
                 [&](Index z, Index y, Index x, double weight) { visit(z, y, x, weight * length); });
  }
}

double voxel_driven(const Reference& model, ConstArrayView projections, Index view, Vec3 point) {
  const Geometry& geometry = model.geometry;
  const auto spot = landing(geometry, view, point);
  if (!spot) return 0;
  double sample = 0;
  for_each_tap(
      projections.shape, {spot->column, spot->row, static_cast<double>(view)},
      [&](Index k, Index j, Index i, double weight) { sample += weight * load<double>(projections, k, j, i); });
  if (geometry.beam() == Beam::parallel) return sample;
  const auto origin = landing(geometry, view, {});
  const double axis = geometry.circular() ? geometry.circular()->source_to_axis
                      : origin            ? origin->depth
                                          : spot->detector_depth;
  return sample * axis * axis / (spot->depth * (model.single_fan ? spot->detector_depth : spot->depth));
}

/// The rows and columns whose rays may pass within one voxel of a voxel.
std::array<Range, 2> window(const Reference& model, Index view, Vec3 voxel) {
  const Index rows = model.geometry.rows(), columns = model.geometry.columns();
  std::array<Range, 2> ranges{Range{rows, 0}, Range{columns, 0}};
  const auto include = [](Range& range, double at, Index size) {
    const auto pixel = static_cast<Index>(std::clamp(at, 0.0, static_cast<double>(size)));
    range = {std::min(range.begin, pixel), std::max(range.end, std::min(pixel + 2, size))};
  };
  for (int corner = 0; corner < 8; ++corner) {
    const Vec3 offset = indices(corner & 4 ? 1 : -1, corner & 2 ? 1 : -1, corner & 1 ? 1 : -1);
    const auto spot = landing(model.geometry, view, model.grid.position(voxel + offset));
    if (!spot) return {Range{0, rows}, Range{0, columns}};
    include(ranges[0], spot->row, rows);
    include(ranges[1], spot->column, columns);
  }
  return ranges;
}

template <class Element>
Array tabulate(const Shape& shape, const Element& element) {
  Array result(shape, DType::float64);
  parallel_for(shape[0], [&](Index k) {
    for (Index j = 0; j < shape[1]; ++j)
      for (Index i = 0; i < shape[2]; ++i) store(result, k, j, i, element(k, j, i));
  });
  return result;
}

}  // namespace

double Reference::pixel(ConstArrayView volume, Index view, Index row, Index column) const {
  double sum = 0;
  walk(*this, ray_to(geometry, view, row, column), whole(grid),
       [&](Index z, Index y, Index x, double weight) { sum += weight * load<double>(volume, z, y, x); });
  return sum;
}

double Reference::voxel(ConstArrayView projections, Index z, Index y, Index x) const {
  const Ball near{indices(z, y, x), 2};
  double sum = 0;
  for (Index view = 0; view < geometry.views(); ++view) {
    if (sampling.kind == Sampling::Kind::voxel_driven) {
      sum += voxel_driven(*this, projections, view, grid.position(near.center));
      continue;
    }
    const auto [rows, columns] = window(*this, view, near.center);
    for (Index row = rows.begin; row < rows.end; ++row)
      for (Index column = columns.begin; column < columns.end; ++column)
        walk(*this, ray_to(geometry, view, row, column), near, [&](Index k, Index j, Index i, double weight) {
          if (k == z && j == y && i == x) sum += weight * load<double>(projections, view, row, column);
        });
  }
  return sum;
}

Array Reference::project(ConstArrayView volume) const {
  return tabulate(geometry.shape(), [&](Index k, Index j, Index i) { return pixel(volume, k, j, i); });
}

Array Reference::backproject(ConstArrayView projections) const {
  if (sampling.kind == Sampling::Kind::voxel_driven)
    return tabulate(grid.shape(), [&](Index k, Index j, Index i) { return voxel(projections, k, j, i); });
  Array volume = tabulate(grid.shape(), [](Index, Index, Index) { return 0.0; });
  auto* sums = volume.as<double>();
  for (Index view = 0; view < geometry.views(); ++view)
    for (Index row = 0; row < geometry.rows(); ++row)
      for (Index column = 0; column < geometry.columns(); ++column) {
        const auto value = load<double>(projections, view, row, column);
        walk(*this, ray_to(geometry, view, row, column), whole(grid), [&](Index z, Index y, Index x, double weight) {
          sums[offset_of(volume.strides, z, y, x)] += weight * value;
        });
      }
  return volume;
}

}  // namespace voxray::testing
