#include "job/preparation.hpp"

#include "core/fail.hpp"
#include "job/alignment.hpp"
#include "recon/fbp.hpp"

namespace voxray::job {
namespace {

double strength(const Choices& choices, std::string_view setting) {
  return choices.number(setting).value_or(choices.is(setting, "on") ? 1 : 0);
}

std::optional<Paganin> paganin_of(const Choices& choices) {
  if (!choices.has("delta_beta")) {
    for (const char* setting : {"propagation_distance", "energy"})
      require(choices.layer(setting) != Layer::flag, "{} is for phase retrieval, which also needs --delta-beta",
              choices.cite(setting));
    return {};
  }
  const double to_axis = choices.number("source_to_axis").value_or(0);
  const double to_detector = choices.number("source_to_detector").value_or(0);
  const bool cone = choices.is("beam", "cone") && to_axis > 0;
  for (const char* setting : {"energy", "pixel", cone ? "source_to_detector" : "propagation_distance"})
    require(choices.has(setting), "phase retrieval ({}) also needs --{}", choices.cite("delta_beta"),
            hyphenated(setting));
  return Paganin{choices.number("propagation_distance").value_or(to_detector - to_axis), *choices.number("energy"),
                 *choices.number("delta_beta"), rotated_pixel(choices), cone ? to_detector / to_axis : 1};
}

}  // namespace

CorrectionOptions correction_options(const Scan& scan, const Choices& choices) {
  return {.values = choices.as<Values>("values"),
          .white_level = choices.is("values", "counts") ? choices.number("white_level") : std::nullopt,
          .white_levels =
              uses_logged_white_levels(scan, choices) ? scan.description->white_levels.values : std::vector<double>(),
          .layout = layout_of(choices, scan.track),
          .air = region_of(choices, "air", scan.track),
          .bad_pixels = strength(choices, "bad_pixels"),
          .rings = strength(choices, "rings"),
          .paganin = paganin_of(choices),
          .beam_hardening = choices.numbers("beam_hardening")};
}

FbpOptions fbp_options(const Choices& choices) {
  return {choices.as<Filter>("filter"), *choices.number("cutoff"), choices.as<Padding>("padding"),
          choices.as<Border>("border"), choices.as<Precision>("precision")};
}

DType working_dtype(const Choices& choices) { return choices.is("dtype", "float64") ? DType::float64 : DType::float32; }

Reals reals_of(const Choices& choices) { return reals_of(choices.as<Precision>("precision"), working_dtype(choices)); }

void start_reading(Scan& scan, const Context& context) {
  if (scan.choices.has("views") || scan.choices.has("crop") || scan.choices.has("slices")) return;
  Choices nominal = scan.choices;
  settle_grid(nominal, scan.track);
  const Scene scene = make_scene(geometry_of(nominal, scan.track, false), grid_of(nominal));
  if (2 * rows_reached(scene, {0, scene.volume[0]}, {0, scene.views()}).size() < scene.rows) return;
  scan.projections.source = read_ahead(scan.projections.source, {0, scan.track.shape[0]}, context.execution);
}

CorrectedScan line_integrals(const Scan& scan, Choices& choices, Context& context) {
  const StoredScan stored{scan.projections.source,
                          scan.flats.source,
                          scan.flats_after.source,
                          scan.darks.source,
                          chosen_indices(choices, "views", scan.track.views),
                          scan.may_stay_on_gpu};
  CorrectedScan corrected = correct(stored, correction_options(scan, choices), context.execution);
  if (corrected.white_level && choices.is("white_level", "auto") && !uses_logged_white_levels(scan, choices))
    choices.settle_numbers("white_level", {*corrected.white_level}, "estimated from air");
  return corrected;
}

CorrectedScan prepare(Scan& scan, Context& context) {
  // Angles in radians and impossible geometries are refused before any pixel is read.
  if (const Geometry nominal = geometry_of(scan.choices, scan.track); scan.choices.is("method", "fbp"))
    weighting(nominal);
  CorrectedScan corrected = line_integrals(scan, scan.choices, context);
  settle_alignment(scan, corrected.line_integrals, context);
  settle_grid(scan.choices, scan.track);
  return corrected;
}

VolumeInfo volume_info(const Scan& scan, const Grid& grid) {
  return {.grid = grid,
          .lengths_in_pixels = !scan.choices.has("pixel") && scan.track.vectors.empty(),
          .handedness_confirmed = scan.choices.is("handedness", "confirmed")};
}

}  // namespace voxray::job
