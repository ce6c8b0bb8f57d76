#include "job/layout.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "geometry/circular.hpp"
#include "geometry/conversions/motion.hpp"
#include "geometry/conversions/ufo.hpp"
#include "job/notation.hpp"

namespace voxray::job {
namespace {

/// An end past the last index is cut short, as in Python.
Range checked_span(const Subset& subset, Index size, const Choices& choices, std::string_view setting) {
  Range span = subset.span(size);
  span.end = std::min(span.end, size);
  require(span.begin >= 0 && !span.empty(), "{} is empty or out of range: there are {}, counted from 0",
          choices.cite(setting), size);
  return span;
}

int rotation_of(const Choices& choices) { return static_cast<int>(choices.integer("rotate_images").value_or(0)); }

Circular circle_of(const Choices& choices, const Track& track, ImageShape shape) {
  Circular scan{.angles_deg = track.angles_deg,
                .shape = shape,
                .pixel = rotated_pixel(choices),
                .source_to_axis = choices.number("source_to_axis").value_or(0),
                .source_to_detector = choices.number("source_to_detector").value_or(0),
                .axis_column = choices.number("axis_column"),
                .central_row = choices.number("central_row"),
                .axis_roll_deg = choices.number("axis_roll").value_or(0),
                .axis_tilt_deg = choices.number("axis_tilt").value_or(0),
                .axis_offset = *choices.number("axis_offset"),
                .detector = choices.as<Detector>("detector")};
  if (choices.is("direction", "reversed"))
    for (double& angle : scan.angles_deg) angle = -angle;
  return scan;
}

bool has_ufo_parameters(const Choices& choices) {
  return std::ranges::any_of(ufo_parameter_names(),
                             [&](std::string_view name) { return choices.has(setting_named(name).name); });
}

/// UFO's volume angles turn the grid. Here the scan is turned the other way instead, so that the grid stays as given.
Geometry with_ufo_parameters(const Geometry& geometry, const Choices& choices) {
  UfoParameters ufo = to_ufo(geometry);
  for (const std::string_view name : ufo_parameter_names())
    if (const std::string& setting = setting_named(name).name; choices.has(setting))
      set_ufo_parameter(ufo, name, choices.numbers(setting));
  const Setup setup = from_ufo(ufo);
  const Rigid back{transposed(setup.grid.axes())};
  return transformed(setup.geometry, {&back, 1});
}

/// Every view and pixel of the rotated and mirrored images.
Geometry full_geometry(const Choices& choices, const Track& track, bool refined) {
  const ImageShape shape = rotated_size(choices, track);
  const auto beam = choices.as<Beam>("beam");
  const double pitch = *choices.number("helix_pitch");
  Geometry geometry = [&] {
    if (!track.vectors.empty())
      return Geometry::from_vectors(track.vectors, shape, beam, choices.as<Detector>("detector"));
    const Circular circle = circle_of(choices, track, shape);
    return pitch != 0 ? helical(circle, pitch, beam) : circular_geometry(circle, beam);
  }();
  if (!refined) return geometry;
  if (has_ufo_parameters(choices)) geometry = with_ufo_parameters(geometry, choices);
  const std::vector<Shift> shifts = shifts_of(choices, track);
  return shifts.empty() ? geometry : shifted(geometry, shifts);
}

}  // namespace

void settle_beam(Choices& choices, const Track& track) {
  const auto to_axis = choices.number("source_to_axis"), to_detector = choices.number("source_to_detector");
  if (!track.vectors.empty()) {
    require(choices.has("beam"),
            "vectors need --beam cone or --beam parallel, to say what their first three numbers are");
    return;
  }
  if (!choices.has("beam") || (choices.layer("source_to_axis") > choices.layer("beam") && !choices.given("beam"))) {
    require(to_axis || !choices.given("source_to_detector"),
            "{} is given without source-to-axis; give that too for a cone beam, or --beam parallel",
            choices.cite("source_to_detector"));
    choices.settle("beam", to_axis ? "cone" : "parallel", to_axis ? "source-to-axis is known" : "no source-to-axis");
  }
  if (choices.is("beam", "parallel")) return;
  require(to_axis && to_detector, "a cone beam needs --{} (in mm), which neither a flag nor a file gives",
          to_axis ? "source-to-detector" : "source-to-axis");
  require(*to_detector >= *to_axis,
          "{} is less than {}, which puts the detector between the source and the axis; both count from the source",
          choices.cite("source_to_detector"), choices.cite("source_to_axis"));
}

std::vector<Index> chosen_indices(const Choices& choices, std::string_view setting, Index size) {
  const Subset subset = parse_subset(choices.text(setting)).value_or(Subset{});
  const Range span = checked_span(subset, size, choices, setting);
  std::vector<Index> indices;
  for (Index index = span.begin; index < span.end; index += subset.step) indices.push_back(index);
  return indices;
}

std::optional<Region> region_of(const Choices& choices, std::string_view setting, const Track& track) {
  if (!choices.has(setting)) return {};
  const ImageShape shape = rotated_size(choices, track);
  const std::string text = choices.text(setting);
  const auto span = [&](int axis) {
    return checked_span(*parse_subset(pieces_of(text, ",")[axis]), shape[axis], choices, setting);
  };
  return Region{span(0), span(1)};
}

Layout layout_of(const Choices& choices, const Track& track) {
  return {.rotate_deg = rotation_of(choices),
          .mirror = choices.is("mirror", "true"),
          .crop = region_of(choices, "crop", track),
          .bin = choices.per_axis<Index, 2>("bin").value_or(1)};
}

ImageShape rotated_size(const Choices& choices, const Track& track) {
  return rotated_shape(track.shape, {rotation_of(choices)});
}

PerAxis<double, 2> rotated_pixel(const Choices& choices) {
  PerAxis<double, 2> pixel = choices.per_axis<double, 2>("pixel").value_or(1.0);
  if (rotation_of(choices) % 180 != 0) std::swap(pixel[0], pixel[1]);
  return pixel;
}

std::vector<Shift> shifts_of(const Choices& choices, const Track& track) {
  const auto sign = choices.per_axis<double, 2>("drift_sign").value_or(1.0);
  if (sign[0] == 0 && sign[1] == 0) return {};
  std::vector<Shift> shifts = track.shifts;
  for (Shift& shift : shifts) shift = {sign[0] * shift.rows, sign[1] * shift.columns};
  return shifts;
}

bool is_circular(const Choices& choices, const Track& track) {
  return track.vectors.empty() && choices.number("helix_pitch") == 0 && !has_ufo_parameters(choices);
}

Geometry geometry_of(const Choices& choices, const Track& track, bool refined) {
  const Geometry all = full_geometry(choices, track, refined);
  return crop_and_bin(choices.has("views") ? all.select(chosen_indices(choices, "views", track.views)) : all,
                      layout_of(choices, track));
}

void settle_grid(Choices& choices, const Track& track) {
  if (choices.has("size") && choices.has("voxel")) return;
  const Grid grid = default_grid(geometry_of(choices, track, false), choices.per_axis<double, 3>("voxel"));
  if (!choices.has("size"))
    choices.settle_numbers("size", {grid.shape().begin(), grid.shape().end()}, "the field of view");
  if (!choices.has("voxel"))
    choices.settle_numbers("voxel", {grid.voxel().begin(), grid.voxel().end()}, "a pixel at the axis");
}

Grid placed_grid(const Choices& choices, const Shape& shape, const PerAxis<double, 3>& voxel) {
  const auto turn = choices.per_axis<double, 3>("grid_rotation").value_or(0.0);
  const Axes axes =
      rotation_about({0, 0, 1}, turn[0]) * rotation_about({0, 1, 0}, turn[1]) * rotation_about({1, 0, 0}, turn[2]);
  return {shape, voxel, choices.per_axis<double, 3>("grid_center").value_or(0.0), axes};
}

Grid whole_grid(const Choices& choices) {
  return placed_grid(choices, *choices.per_axis<Index, 3>("size"), *choices.per_axis<double, 3>("voxel"));
}

Grid grid_of(const Choices& choices) {
  const Grid whole = whole_grid(choices);
  if (!choices.has("slices")) return whole;
  const std::vector<Index> slices = chosen_indices(choices, "slices", whole.shape()[0]);
  const Grid span = whole.part(0, {slices.front(), slices.back() + 1});
  const double step = slices.size() > 1 ? slices[1] - slices[0] : 1;
  return {{std::ssize(slices), span.shape()[1], span.shape()[2]},
          {step * span.voxel()[0], span.voxel()[1], span.voxel()[2]},
          span.center(),
          span.axes()};
}

}  // namespace voxray::job
