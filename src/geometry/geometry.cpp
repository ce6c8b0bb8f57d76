#include "voxray/geometry.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/math.hpp"

namespace voxray {

struct Geometry::Data {
  std::vector<View> views;
  ImageShape shape;
  Beam beam;
  Detector detector;
  std::optional<Circular> circular;
};

namespace {

constexpr Index most_pixels_across = 1 << 20;

bool positive(double value) { return value > 0 && std::isfinite(value); }

void check_view(const View& view, Index index, Index columns, Beam beam, Detector detector) {
  for (const Vec3 vector : {view.source, view.center, view.column_step, view.row_step})
    require(std::isfinite(norm(vector)), "the vectors of view {} must be finite", index);
  const Vec3 normal = cross(view.column_step, view.row_step);
  require(norm(normal) > 1e-9 * norm(view.column_step) * norm(view.row_step),
          "view {} is degenerate: its column and row steps must be non-zero and not parallel", index);
  const Vec3 ray = beam == Beam::cone ? view.center - view.source : view.source;
  require(std::abs(dot(unit(normal), ray)) > 1e-9 * norm(ray), "view {} is degenerate: {}", index,
          beam == Beam::cone ? "its source lies in the plane of the detector"
                             : "its rays must have a direction that crosses the detector");
  if (detector != Detector::arc) return;
  const double radius = norm(cross(ray, unit(view.row_step)));
  const double span_deg = degrees(static_cast<double>(columns + 1) * norm(view.column_step) / radius);
  require(span_deg < 180, "the arc detector of view {} spans {:.4g} degrees, and must span less than 180", index,
          span_deg);
}

void complete(Circular& scan, Beam beam) {
  for (const double angle : scan.angles_deg) require(std::isfinite(angle), "angles_deg must be finite, got {}", angle);
  for (const double pitch : scan.pixel) require(positive(pitch), "pixel must be positive and finite, got {}", pitch);
  scan.central_row = scan.central_row.value_or(middle(scan.shape[0]));
  scan.axis_column = scan.axis_column.value_or(middle(scan.shape[1]));
  for (const auto& [name, value] : {std::pair{"axis_column", *scan.axis_column},
                                    {"central_row", *scan.central_row},
                                    {"axis_roll_deg", scan.axis_roll_deg},
                                    {"axis_offset", scan.axis_offset}})
    require(std::isfinite(value), "{} must be finite, got {}", name, value);
  require(std::abs(scan.axis_tilt_deg) < 90, "axis_tilt_deg must lie between -90 and 90, got {}", scan.axis_tilt_deg);
  if (beam == Beam::parallel) {
    scan.source_to_axis = scan.source_to_detector = 0;
    return;
  }
  require(positive(scan.source_to_axis), "source_to_axis must be positive and finite, got {}", scan.source_to_axis);
  require(positive(scan.source_to_detector), "source_to_detector must be positive and finite, got {}",
          scan.source_to_detector);
}

View view_at(const Circular& scan, Beam beam, double angle_deg) {
  const SinCos angle = sincos_deg(angle_deg), tilt = sincos_deg(scan.axis_tilt_deg);
  const SinCos roll = sincos_deg(scan.axis_roll_deg);
  const Vec3 level{angle.cos, angle.sin, 0}, ray{-angle.sin * tilt.cos, angle.cos * tilt.cos, tilt.sin};
  const Vec3 upright{angle.sin * tilt.sin, -angle.cos * tilt.sin, tilt.cos};
  const Vec3 u = roll.cos * level + roll.sin * upright, v = roll.cos * upright - roll.sin * level;
  const Vec3 source = -scan.source_to_axis * ray - scan.axis_offset * level;

  const auto [row_pitch, column_pitch] = static_cast<std::array<double, 2>>(scan.pixel);
  const double across = (middle(scan.shape[1]) - *scan.axis_column) * column_pitch;
  const Vec3 up = (middle(scan.shape[0]) - *scan.central_row) * row_pitch * v;
  if (scan.detector == Detector::arc) {
    const double turn = across / scan.source_to_detector, c = std::cos(turn), s = std::sin(turn);
    return {source, source + scan.source_to_detector * (c * ray + s * u) + up, column_pitch * (c * u - s * ray),
            row_pitch * v};
  }
  return {beam == Beam::cone ? source : ray, source + scan.source_to_detector * ray + across * u + up, column_pitch * u,
          row_pitch * v};
}

std::vector<View> views_of(const Circular& scan, Beam beam) {
  std::vector<View> views;
  views.reserve(scan.angles_deg.size());
  for (const double angle : scan.angles_deg) views.push_back(view_at(scan, beam, angle));
  return views;
}

}  // namespace

Geometry::Geometry(Data data) {
  const auto [rows, columns] = data.shape;
  require(rows > 0 && columns > 0 && rows <= most_pixels_across && columns <= most_pixels_across,
          "the detector's shape must be from 1 to {} pixels each way, got {} x {}", most_pixels_across, rows, columns);
  require(data.beam == Beam::cone || data.detector == Detector::flat, "an arc detector needs a cone beam");
  if (data.circular) {
    complete(*data.circular, data.beam);
    data.views = views_of(*data.circular, data.beam);
  }
  require(!data.views.empty(), "a geometry needs at least one view, and the list of {} is empty",
          data.circular ? "angles" : "vectors");
  for (std::size_t i = 0; i < data.views.size(); ++i) check_view(data.views[i], i, columns, data.beam, data.detector);
  data_ = std::make_shared<const Data>(std::move(data));
}

Geometry Geometry::cone(Circular scan) {
  return Geometry({{}, scan.shape, Beam::cone, scan.detector, std::move(scan)});
}

Geometry Geometry::parallel(Circular scan) {
  return Geometry({{}, scan.shape, Beam::parallel, scan.detector, std::move(scan)});
}

Geometry Geometry::from_vectors(std::vector<View> views, ImageShape shape, Beam beam, Detector detector) {
  return Geometry({std::move(views), shape, beam, detector, {}});
}

Beam Geometry::beam() const { return data_->beam; }
Detector Geometry::detector() const { return data_->detector; }
Shape Geometry::shape() const { return {std::ssize(data_->views), data_->shape[0], data_->shape[1]}; }
std::span<const View> Geometry::vectors() const { return data_->views; }
const std::optional<Circular>& Geometry::circular() const { return data_->circular; }

Geometry Geometry::select(std::span<const Index> views) const {
  Data chosen{{}, data_->shape, data_->beam, data_->detector, data_->circular};
  if (chosen.circular) chosen.circular->angles_deg.clear();
  for (const Index view : views) {
    require(view >= 0 && view < this->views(), "there is no view {} among {}", view, this->views());
    if (chosen.circular)
      chosen.circular->angles_deg.push_back(data_->circular->angles_deg[view]);
    else
      chosen.views.push_back(data_->views[view]);
  }
  return Geometry(std::move(chosen));
}

bool operator==(const Geometry& a, const Geometry& b) {
  return a.shape() == b.shape() && a.beam() == b.beam() && a.detector() == b.detector() &&
         a.data_->views == b.data_->views;
}

}  // namespace voxray
