#include "job/alignment.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/math.hpp"
#include "geometry/conversions/motion.hpp"
#include "job/angle_range.hpp"
#include "recon/align/align.hpp"
#include "recon/correct/correct.hpp"
#include "recon/fbp.hpp"

namespace voxray::job {
namespace {

AlignOptions open_questions(const Scan& scan) {
  const Choices& choices = scan.choices;
  AlignOptions options{.axis_column = choices.is("axis_column", "auto"),
                       .axis_roll = choices.is("axis_roll", "auto"),
                       .direction = choices.is("direction", "auto") && choices.is("beam", "cone"),
                       .axis_tilt = choices.is("axis_tilt", "auto")};
  if (const std::vector<Shift> shifts = shifts_of(choices, scan.track); !shifts.empty()) {
    const auto bin = layout_of(choices, scan.track).bin;
    for (const Index view : chosen_indices(choices, "views", scan.track.views))
      options.shifts.push_back({shifts[view].rows / bin[0], shifts[view].columns / bin[1]});
  }
  return options;
}

/// To far less than can be seen, so that the record is tidy and another device finds the same.
double rounded(double value, double per_unit) { return std::round(value * per_unit) / per_unit + 0.0; }

void settle_found(Scan& scan, const Alignment& found) {
  const Circular& circle = *found.geometry.circular();
  const double column = column_before_crop(*circle.axis_column, layout_of(scan.choices, scan.track));
  if (found.found_axis_column) scan.choices.settle_numbers("axis_column", {rounded(column, 100)}, from_the_data);
  if (found.found_axis_roll)
    scan.choices.settle_numbers("axis_roll", {rounded(circle.axis_roll_deg, 1000)}, from_the_data);
  if (found.found_axis_tilt)
    scan.choices.settle_numbers("axis_tilt", {rounded(circle.axis_tilt_deg, 1000)}, from_the_data);
  if (found.sense != Sense::assumed)
    scan.choices.settle("direction", found.sense == Sense::reversed ? "reversed" : "as-given", from_the_data);
}

/// Whatever is still "auto" takes its nominal value.
void settle_nominal(Scan& scan) {
  Choices& choices = scan.choices;
  if (!scan.track.vectors.empty()) return;
  const ImageShape shape = rotated_size(choices, scan.track);
  for (const auto& [name, nominal] : {std::pair{"axis_column", middle(shape[1])}, {"axis_roll", 0}, {"axis_tilt", 0}})
    if (choices.is(name, "auto"))
      choices.settle_numbers(name, {choices.number(name).value_or(nominal)},
                             choices.number(name) ? choices.nominal(name)->origin + ", unconfirmed" : "assumed");
  if (choices.is("direction", "auto")) choices.settle("direction", "as-given", "assumed");
  if (!choices.has("central_row")) choices.settle_numbers("central_row", {middle(shape[0])}, "the middle");
}

std::optional<Alignment> search(Scan& scan, const ViewStream& views, Context& context) {
  const AlignOptions options = open_questions(scan);
  std::optional<Alignment> found;
  if (options.axis_column || options.axis_roll || options.direction || options.axis_tilt) {
    if (is_circular(scan.choices, scan.track)) {
      found = align(views, geometry_of(scan.choices, scan.track, false), options, context.execution);
      settle_found(scan, *found);
    } else if (scan.track.vectors.empty()) {
      context.note("the scan is no plain circle, so its axis is not looked for");
    }
  }
  settle_nominal(scan);
  return found;
}

using Signs = std::vector<double>;

/// The signs of the drift that give the sharpest image on `plane`, each with the alignment that suits it.
Signs sharpest_signs(const Scan& scan, const ViewStream& views, const Grid& plane, const std::vector<Signs>& candidates,
                     const Execution& execution) {
  Context quiet({.cancelled = execution.monitor.cancelled});
  quiet.configure(scan.choices);
  std::vector<Trial> trials;
  for (const Signs& signs : candidates) {
    Scan trial = scan;
    trial.choices.settle_numbers("drift_sign", signs, "");
    search(trial, views, quiet);
    trials.push_back({geometry_of(trial.choices, trial.track), plane});
  }
  const Array images({std::ssize(trials), plane.shape()[1], plane.shape()[2]});
  return candidates[run_sweep(views, trials, images, execution).best];
}

/// Nobody has confirmed which way a scanner's drift table points. A level slice shows that for the columns, and an
/// upright one for the rows.
void settle_drift_sign(Scan& scan, const ViewStream& views, Context& context) {
  const Grid grid = default_grid(geometry_of(scan.choices, scan.track, false));
  const auto [depth, height, width] = grid.shape();
  const auto [dz, dy, dx] = grid.voxel();
  const Grid level({1, height, width}, grid.voxel()),
      upright({1, depth, width}, {dy, dz, dx}, 0.0, rotation_about({1, 0, 0}, 90));
  const double columns = sharpest_signs(scan, views, level, {{0, 0}, {0, 1}, {0, -1}}, context.execution)[1];
  const Signs signs =
      sharpest_signs(scan, views, upright, {{0, columns}, {1, columns}, {-1, columns}}, context.execution);
  const auto use = [](double sign) { return sign == 0 ? "left out" : sign > 0 ? "applied" : "applied in reverse"; };
  context.note(
      fmt::format("the drift table ({}) is {} along the rows and {} along the columns, which gives the sharpest slices",
                  scan.choices.find("drift_sign")->origin, use(signs[0]), use(signs[1])));
  scan.choices.settle_numbers("drift_sign", signs, from_the_data);
}

}  // namespace

std::optional<Alignment> settle_alignment(Scan& scan, const ViewStream& views, Context& context) {
  settle_ends(scan, views, context);
  if (scan.choices.is("drift_sign", "auto") && !scan.track.shifts.empty()) settle_drift_sign(scan, views, context);
  std::optional<Alignment> found = search(scan, views, context);
  if (!found) return {};
  std::string flags;
  for (const char* name : {"axis_column", "axis_roll", "axis_tilt"})
    if (scan.choices.find(name)->origin == from_the_data)
      flags += fmt::format(" --{} {}", hyphenated(name), scan.choices.text(name));
  if (!flags.empty()) context.note("found from the data:" + flags);
  if (found->sense == Sense::reversed)
    context.note(
        "the object turns the other way than the angles say, so they are reversed; --direction as-given keeps them");
  return found;
}

}  // namespace voxray::job
