// UFO scales a voxel to the axis, turns it by the volume angles and then by the axis angles, and projects it along +y
// onto a detector that stands still. Here the volume stands still.
#include <fmt/format.h>

#include "core/words.hpp"
#include "geometry/conversions/motion.hpp"
#include "geometry/conversions/ufo.hpp"

namespace voxray {
namespace {

struct Parameter {
  std::string_view name;
  PerView<double> UfoParameters::* member;
};

constexpr std::array<Parameter, 17> parameters{{{"source-position-x", &UfoParameters::source_position_x},
                                                {"source-position-y", &UfoParameters::source_position_y},
                                                {"source-position-z", &UfoParameters::source_position_z},
                                                {"detector-position-x", &UfoParameters::detector_position_x},
                                                {"detector-position-y", &UfoParameters::detector_position_y},
                                                {"detector-position-z", &UfoParameters::detector_position_z},
                                                {"detector-angle-x", &UfoParameters::detector_angle_x},
                                                {"detector-angle-y", &UfoParameters::detector_angle_y},
                                                {"detector-angle-z", &UfoParameters::detector_angle_z},
                                                {"axis-angle-x", &UfoParameters::axis_angle_x},
                                                {"axis-angle-y", &UfoParameters::axis_angle_y},
                                                {"axis-angle-z", &UfoParameters::axis_angle_z},
                                                {"volume-angle-x", &UfoParameters::volume_angle_x},
                                                {"volume-angle-y", &UfoParameters::volume_angle_y},
                                                {"volume-angle-z", &UfoParameters::volume_angle_z},
                                                {"center-position-x", &UfoParameters::center_position_x},
                                                {"center-position-z", &UfoParameters::center_position_z}}};

Axes turn_zyx(double x, double y, double z) { return about_x(x) * about_y(y) * about_z(z); }

Beam beam_at(const UfoParameters& ufo, Index i) {
  return std::isinf(ufo.source_position_y.of(i)) ? Beam::parallel : Beam::cone;
}

Axes volume_turn(const UfoParameters& ufo, Index i) {
  return turn_zyx(ufo.volume_angle_x.of(i), ufo.volume_angle_y.of(i), ufo.volume_angle_z.of(i));
}

/// The size of a detector pixel at the axis, in detector pixels.
double demagnification(const UfoParameters& ufo, Index i) {
  if (beam_at(ufo, i) == Beam::parallel) return 1;
  const double source = ufo.source_position_y.of(i), detector = ufo.detector_position_y.of(i);
  require(source < 0 && source < detector,
          "source-position-y must be negative and less than detector-position-y, got {} and {}", source, detector);
  return source / (source - detector);
}

/// In UFO's frame and units.
View standing_view(const UfoParameters& ufo, Index i) {
  const Axes detector = turn_zyx(ufo.detector_angle_x.of(i), ufo.detector_angle_y.of(i), ufo.detector_angle_z.of(i));
  const Vec3 column_step = detector.x, row_step = ufo.pixel[0] / ufo.pixel[1] * detector.z;
  const Vec3 source{ufo.source_position_x.of(i), ufo.source_position_y.of(i), ufo.source_position_z.of(i)};
  const Vec3 position{ufo.detector_position_x.of(i), ufo.detector_position_y.of(i), ufo.detector_position_z.of(i)};
  return {beam_at(ufo, i) == Beam::cone ? source : Vec3{0, 1, 0},
          position + (ufo.shape[1] / 2.0 - ufo.center_position_x.of(i)) * column_step +
              (ufo.shape[0] / 2.0 - ufo.center_position_z.of(i)) * row_step,
          column_step, row_step};
}

View view_at(const UfoParameters& ufo, Index i, Index views) {
  const double spread = std::ssize(ufo.axis_angle_z) == views ? 0 : ufo.overall_angle * i / views;
  const Axes axis = turn_zyx(ufo.axis_angle_x.of(i), ufo.axis_angle_y.of(i), ufo.axis_angle_z.of(i) + spread);
  // The grid takes the first view's turn and scale, and each view takes what is left of its own.
  const Axes turn = volume_turn(ufo, 0) * transposed(axis * volume_turn(ufo, i));
  const double scale = ufo.pixel[1] * demagnification(ufo, 0) / demagnification(ufo, i);
  View view = moved(standing_view(ufo, i), beam_at(ufo, i), {{scale * turn.x, scale * turn.y, scale * turn.z}});
  if (beam_at(ufo, i) == Beam::parallel) view.source = unit(view.source);
  return view;
}

Grid grid_of(const UfoParameters& ufo) {
  const UfoRegion width{-ufo.shape[1] / 2.0, ufo.shape[1] / 2.0};
  const std::array regions{ufo.z_region.value_or(UfoRegion{}), ufo.y_region.value_or(width),
                           ufo.x_region.value_or(width)};
  const double unit_mm = ufo.pixel[1] * demagnification(ufo, 0);
  Shape shape{};
  std::array<double, 3> voxel{}, middles{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto [start, stop, step] = regions[axis];
    const double voxels = std::ceil((stop - start) / step);
    require(step > 0 && voxels > 0 && voxels < 1e15, "the {} region must rise in positive steps, got {}, {}, {}",
            "zyx"[axis], start, stop, step);
    shape[axis] = static_cast<Index>(voxels);
    voxel[axis] = step * unit_mm;
    middles[axis] = (start + middle(shape[axis]) * step) * unit_mm;
  }
  const Axes axes = volume_turn(ufo, 0);
  const Vec3 center = axes * Vec3{middles[2], middles[1], middles[0]};
  return Grid(shape, voxel, {center.z, center.y, center.x}, axes);
}

}  // namespace

PerView<double>& UfoParameters::operator[](std::string_view name) {
  std::string dashed(name);
  std::ranges::replace(dashed, '_', '-');
  const auto* found = std::ranges::find(parameters, dashed, &Parameter::name);
  if (found != parameters.end()) return this->*found->member;
  fail<InvalidArgument>("UFO has no parameter '{}'; it has {}", name, fmt::join(ufo_parameter_names(), ", "));
}

std::vector<std::string_view> ufo_parameter_names() {
  std::vector<std::string_view> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &Parameter::name);
  return names;
}

void set_ufo_parameter(UfoParameters& ufo, std::string_view name, std::vector<double> values) {
  if (contains(name, "angle")) std::ranges::transform(values, values.begin(), radians);
  if (name == "axis-angle-z" && values.size() == 1)
    for (double& angle : ufo.axis_angle_z) angle += values[0];
  else
    ufo[name] = std::move(values);
}

Setup from_ufo(const UfoParameters& ufo) {
  Index longest = 0;
  for (const auto& [name, member] : parameters) longest = std::max<Index>(longest, std::ssize(ufo.*member));
  const Index count = ufo.views == 0 && longest > 1 ? longest : ufo.views;
  require_view_count("the number of views", count);
  for (const auto& [name, member] : parameters) require_one_or_each(name, std::ssize(ufo.*member), count);
  for (const double pitch : ufo.pixel) require(pitch > 0, "pixel must be positive, got {}", pitch);

  std::vector<View> views(count);
  for (Index i = 0; i < count; ++i) {
    require(beam_at(ufo, i) == beam_at(ufo, 0), "source-position-y must be infinite in every view or in none");
    views[i] = view_at(ufo, i, count);
  }
  return {Geometry::from_vectors(std::move(views), ufo.shape, beam_at(ufo, 0)), grid_of(ufo)};
}

UfoParameters to_ufo(const Geometry& geometry) {
  require(geometry.circular() && geometry.detector() == Detector::flat,
          "UFO's parameters can be found only for a circular scan with a flat detector");
  const Circular& scan = *geometry.circular();
  const double pitch = scan.pixel[1];
  UfoParameters ufo{.shape = scan.shape, .views = geometry.views(), .pixel = scan.pixel};
  if (geometry.beam() == Beam::cone) ufo.source_position_y = -scan.source_to_axis / pitch;
  ufo.detector_position_y = (scan.source_to_detector - scan.source_to_axis) / pitch;
  ufo.source_position_x = ufo.detector_position_x = -scan.axis_offset / pitch;
  ufo.detector_angle_y = -radians(scan.axis_roll_deg);
  ufo.axis_angle_x = -radians(scan.axis_tilt_deg);
  ufo.axis_angle_z = scan.angles_deg;
  for (double& angle : ufo.axis_angle_z) angle = -radians(angle);
  ufo.center_position_x = *scan.axis_column + 0.5;
  ufo.center_position_z = *scan.central_row + 0.5;
  return ufo;
}

}  // namespace voxray
