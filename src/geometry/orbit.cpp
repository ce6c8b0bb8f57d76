#include "geometry/orbit.hpp"

#include <algorithm>
#include <array>
#include <complex>

#include "core/math.hpp"

namespace voxray {
namespace {

using Matrix = std::array<Vec3, 3>;

/// An axis this near to z counts as z, so that calibrated vectors get the upright kernels.
constexpr double near_z = radians(0.3);

Vec3 without(Vec3 vector, Vec3 direction) { return vector - dot(vector, direction) * direction; }

/// The unit vector along `vector`, or along `otherwise` where it is shorter than `least`.
Vec3 unit_or(Vec3 vector, double least, Vec3 otherwise) { return unit(norm(vector) > least ? vector : otherwise); }

/// Some unit vector at right angles to `axis`; x for the z axis.
Vec3 across(Vec3 axis) { return unit_or(without({1, 0, 0}, axis), 0.5, without({0, 1, 0}, axis)); }

Vec3 middle_ray(const View& view, Beam beam) { return beam == Beam::cone ? view.center - view.source : view.source; }

/// The unit vector along which the beam meets the detector head-on.
Vec3 heading(const View& view, Beam beam) {
  if (beam == Beam::parallel) return unit(view.source);
  const Vec3 normal = unit(cross(view.column_step, view.row_step));
  return dot(normal, view.center - view.source) < 0 ? -normal : normal;
}

/// A turn keeps every direction's component along its axis, so the axis is where the directions scatter least.
Vec3 fit_axis(const Geometry& geometry) {
  const auto views = static_cast<double>(geometry.views());
  Matrix scatter{}, means{};
  const auto add = [&](Vec3 a, double weight) {
    for (int row = 0; row < 3; ++row) scatter[row] = scatter[row] + weight * a[row] * a;
  };
  for (const View& view : geometry.vectors()) {
    const Matrix directions{unit(view.column_step), unit(view.row_step), unit(middle_ray(view, geometry.beam()))};
    for (int n = 0; n < 3; ++n) {
      add(directions[n], 1 / views);
      means[n] = means[n] + directions[n] / views;
    }
  }
  for (const Vec3 mean : means) add(mean, -1);

  // Inverse iteration, with the adjugate for the inverse.
  const Matrix adjugate{cross(scatter[1], scatter[2]), cross(scatter[2], scatter[0]), cross(scatter[0], scatter[1])};
  Vec3 axis = std::ranges::max(adjugate, {}, [](Vec3 row) { return dot(row, row); });
  if (norm(axis) < 1e-10) return {0, 0, 1};
  for (int pass = 0; pass < 20; ++pass)
    axis = unit({dot(adjugate[0], axis), dot(adjugate[1], axis), dot(adjugate[2], axis)});
  return std::hypot(axis.x, axis.y) < near_z ? Vec3{0, 0, 1} : axis;
}

/// Fits position = center + arm * heading by least squares, with level vectors as complex numbers. The positions are
/// the sources', or in a parallel beam the detectors'.
Vec3 fit_center(const Geometry& geometry, Vec3 axis) {
  const Vec3 x = across(axis), y = cross(axis, x);
  const auto level = [&](Vec3 vector) { return std::complex(dot(vector, x), dot(vector, y)); };
  const auto views = static_cast<double>(geometry.views());
  std::complex<double> position, turn, product;
  for (const View& view : geometry.vectors()) {
    const Vec3 ray = without(unit(middle_ray(view, geometry.beam())), axis);
    const auto facing = level(unit_or(without(heading(view, geometry.beam()), axis), 0.1, unit_or(ray, 0, x)));
    const auto place = level(geometry.beam() == Beam::cone ? view.source : view.center);
    position += place / views;
    turn += facing / views;
    product += place * std::conj(facing) / views;
  }
  const double variance = 1 - std::norm(turn);
  if (variance < 1e-3) return {};
  const auto center = position - (product - position * std::conj(turn)) / variance * turn;
  return center.real() * x + center.imag() * y;
}

/// The unit vectors of a levelled detector, up to their signs.
struct Frame {
  Vec3 along_rows, along_columns, normal;
};

Frame level_frame(const Geometry& geometry, const View& view, const Orbit& orbit, Vec3 sideways, bool upright) {
  Vec3 normal = heading(view, geometry.beam());
  if (geometry.detector() == Detector::arc) {
    const Vec3 up = upright ? orbit.axis : unit_or(without(view.row_step, sideways), 0, orbit.axis);
    normal = unit_or(without(view.center - view.source, up), 0, normal);
    return {cross(up, normal), up, normal};
  }
  if (upright && geometry.beam() == Beam::cone) normal = unit(without(normal, orbit.axis));
  const Vec3 along_rows = unit_or(cross(orbit.axis, normal), 0.1, without(sideways, normal));
  return {along_rows, cross(normal, along_rows), normal};
}

}  // namespace

double Orbit::mean(double Station::* member) const {
  double sum = 0;
  for (const Station& station : stations) sum += station.*member;
  return sum / static_cast<double>(stations.size());
}

double Orbit::spread(double Station::* member) const {
  const auto [low, high] = std::ranges::minmax_element(stations, {}, member);
  return (*high).*member - (*low).*member;
}

Orbit orbit_of(const Geometry& geometry) {
  Orbit orbit;
  if (!geometry.circular()) {
    orbit.axis = fit_axis(geometry);
    orbit.center = fit_center(geometry, orbit.axis);
  }
  const Vec3 axis = orbit.axis, x = across(axis), y = cross(axis, x);
  const bool cone = geometry.beam() == Beam::cone;
  orbit.stations.reserve(geometry.views());
  for (const View& view : geometry.vectors()) {
    const Vec3 to_axis = without(cone ? orbit.center - view.source : unit(view.source), axis);
    const Vec3 inward = unit_or(to_axis, 0, x), facing = heading(view, geometry.beam());
    // A parallel beam's height is where its middle ray passes the axis.
    const double past_axis = cone ? 0 : dot(view.center - orbit.center, inward) / std::max(dot(facing, inward), 1e-6);
    const double tilt = std::asin(std::clamp(dot(facing, axis), -1.0, 1.0));
    orbit.stations.push_back({.angle = std::atan2(-dot(inward, y), -dot(inward, x)),
                              .inward = inward,
                              .sideways = cross(axis, inward),
                              .radius = cone ? norm(to_axis) : 0,
                              .height = dot(cone ? view.source : view.center - past_axis * facing, axis),
                              .tilt = tilt});
  }
  const double mean_height = orbit.mean(&Orbit::Station::height);
  for (Orbit::Station& station : orbit.stations) station.height -= mean_height;
  return orbit;
}

Geometry levelled(const Geometry& geometry, const Orbit& orbit) {
  const bool upright =
      std::ranges::all_of(orbit.stations, [](const auto& at) { return std::abs(at.tilt) < slight_tilt; });
  std::vector<View> views(geometry.vectors().begin(), geometry.vectors().end());
  ImageShape shape{};
  double column_sign = 0, row_sign = 0;
  for (Index n = 0; n < geometry.views(); ++n) {
    View& view = views[n];
    const Vec3 ray = middle_ray(view, geometry.beam()), sideways = orbit.stations[n].sideways;
    const Frame frame = level_frame(geometry, view, orbit, sideways, upright);
    const auto shadow = [&](Vec3 step) { return step - dot(step, frame.normal) / dot(ray, frame.normal) * ray; };
    Vec3 u = shadow(view.column_step), v = shadow(view.row_step);
    Index rows = geometry.rows(), columns = geometry.columns();
    if (std::abs(dot(v, frame.along_rows) * dot(u, frame.along_columns)) >
        std::abs(dot(u, frame.along_rows) * dot(v, frame.along_columns))) {
      std::swap(u, v);
      std::swap(rows, columns);
    }
    shape = {std::max(shape[0], rows), std::max(shape[1], columns)};
    if (n == 0) {
      column_sign = std::copysign(1.0, dot(u, frame.along_rows));
      row_sign = std::copysign(1.0, dot(v, frame.along_columns));
    }
    // The middle row stays where it crosses the image of the axis, so that slices stay on their rows.
    const double to_axis = dot(orbit.center - view.center, sideways) / dot(u, sideways);
    if (std::abs(to_axis) < static_cast<double>(columns))
      view.center = view.center + to_axis * dot(u, frame.along_columns) * frame.along_columns;
    view.column_step = column_sign * norm(u) * frame.along_rows;
    view.row_step = row_sign * norm(v) * frame.along_columns;
  }
  return Geometry::from_vectors(std::move(views), shape, geometry.beam(), geometry.detector());
}

}  // namespace voxray
