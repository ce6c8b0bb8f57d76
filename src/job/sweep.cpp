#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "io/images/file.hpp"
#include "job/destination.hpp"
#include "job/grey.hpp"
#include "job/methods.hpp"
#include "job/notation.hpp"
#include "job/settings_file.hpp"
#include "job/summary.hpp"
#include "recon/fbp.hpp"

namespace voxray::job {
namespace {

constexpr Index most_values = 4096;

/// The height of the slice, in mm.
const Setting height{.name = "z", .form = form::length, .group = "Grid"};

const Setting& swept_setting(const Choices& choices) {
  if (!choices.has("parameter") || !choices.has("range"))
    fail<BadSetting>("a sweep needs --parameter and --range, such as --parameter axis-column --range 85:92:0.25");
  if (choices.is("parameter", "z")) return height;
  const Setting& setting = setting_named(choices.text("parameter"));
  const bool one_number =
      setting.form.numeric && setting.form.tidy("1") && setting.name != "angles" && setting.name != "bin";
  constexpr std::array groups{"Corrections", "Geometry", "Method", "UFO's parameters"};
  if (!one_number || std::ranges::count(groups, setting.group) == 0)
    fail<BadSetting>(
        "{} cannot be swept; choose z, or a number of the geometry, the corrections or the filter, such as "
        "axis-column, axis-roll, rings or cutoff",
        choices.cite("parameter"));
  return setting;
}

std::vector<double> swept_values(const Choices& choices) {
  const auto spread = parse_spread(choices.text("range"));
  const Index count = spread ? spread->count() : std::ssize(choices.numbers("range"));
  if (count < 1 || count > most_values)
    fail<BadSetting>("{} has {} values, and a sweep takes from 1 to {}", choices.cite("range"), count, most_values);
  if (!spread) return choices.numbers("range");
  std::vector<double> values = spread->values(count);
  // Three steps of 0.1 are meant to give 0.3.
  for (double& value : values) value = *parse_number(fmt::format("{:.12f}", value)) + 0.0;
  return values;
}

/// The settings of a separate run at this value.
Choices at_value(Choices choices, const Setting& setting, double value) {
  if (&setting != &height) choices.offer(setting, {fmt::format("{}", value), "--range", Layer::flag});
  return choices;
}

Grid slice_of(const Choices& choices) {
  const Grid grid = grid_of(choices);
  return grid.part(0, {grid.shape()[0] / 2, grid.shape()[0] / 2 + 1});
}

SweepScores run_trials(const Scan& scan, const ViewStream& views, const Setting& setting,
                       std::span<const double> values, ArrayView images, Context& context) {
  const Grid slice = slice_of(scan.choices);
  std::vector<Trial> trials;
  for (const double value : values) {
    Choices choices = at_value(scan.choices, setting, value);
    settle_beam(choices, scan.track);
    std::array center = slice.center();
    if (&setting == &height) center[0] = value;
    trials.push_back(
        {geometry_of(choices, scan.track), {slice.shape(), slice.voxel(), center, slice.axes()}, fbp_options(choices)});
  }
  if (setting.group != "Corrections") return run_sweep(views, trials, images, context.execution);
  for (Index i = 0; i < std::ssize(values); ++i) {
    Choices choices = at_value(scan.choices, setting, values[i]);
    run_fbp(line_integrals(scan, choices, context).line_integrals, trials[i].geometry, slice, trials[i].options,
            images.dtype, *array_sink(images.part(0, {i, i + 1})), context.execution);
  }
  return score_sharpness(images);
}

void write_sweep(Output& output, const SideFiles& sides, ConstArrayView images, const VolumeInfo& info,
                 const std::string& name, std::span<const double> values, const SweepScores& scores, Choices& choices) {
  Watcher watcher(output, info);
  watcher.write(0, images);
  if (output.needs_window()) output.set_window(settle_window(*array_source(images), watcher.range(), choices, {}));
  std::vector<std::string> labels;
  std::string table = name + ",sharpness\n";
  for (std::size_t i = 0; i < values.size(); ++i) {
    labels.push_back(fmt::format("{}", values[i]));
    table += fmt::format("{},{}\n", values[i], scores.sharpness[i]);
  }
  write_file(output.stage(sides.scores()), table);
  write_contact_sheet(output.stage(sides.preview()), images, labels, scores.best, name);
}

void report_sweep(const std::string& name, const std::vector<double>& values, const SweepScores& scores,
                  Context& context) {
  Facts& facts = context.facts;
  facts.set("parameter", name);
  facts.set("values", values);
  facts.set("scores", scores.sharpness);
  facts.set("best", values[scores.best]);
  facts.heading(fmt::format("Sharpness for each {}", name));
  for (std::size_t i = 0; i < values.size(); ++i)
    facts.line(fmt::format("{}", values[i]), fmt::format("{:.5g}", scores.sharpness[i]));
  facts.heading(fmt::format("Best {}: {}", name, values[scores.best]));
  if (values.size() > 2 && (scores.best == 0 || scores.best + 1 == std::ssize(values)))
    context.note("the sharpest slice is at the end of the range, so a better value may lie beyond it");
}

}  // namespace

JobResult sweep(const Job& job) {
  Context context(job.monitor);
  Scan scan = find_scan(job.input, choices_of(job.settings, "sweep"), context);
  context.start_devices();
  const Setting& setting = swept_setting(scan.choices);
  const std::vector<double> values = swept_values(scan.choices);
  require(scan.choices.is("method", "fbp"), "a sweep uses fbp, not {}", scan.choices.cite("method"));
  scan.choices.drop("resume");
  OutputSpec spec = job.output.empty() ? OutputSpec() : checked_spec(job.output, scan.choices);
  // What is still to be found stays so, since the search for the rest depends on it.
  if (!scan.choices.is(setting.name, "auto")) scan.choices = at_value(scan.choices, setting, values[values.size() / 2]);
  open_scan(scan, context);
  require(scan.track.vectors.empty() || setting.group != "Geometry", "{} has no effect on a scan that vectors describe",
          scan.choices.cite("parameter"));
  const CorrectedScan corrected = prepare(scan, context);
  context.lap("preparing");

  const Grid slice = slice_of(scan.choices);
  const Shape shape{std::ssize(values), slice.shape()[1], slice.shape()[2]};
  context.execution = holding(count(shape) * size_of(working_dtype(scan.choices)), "the sweep", context.execution);
  spec.info = volume_info(scan, {shape, slice.voxel(), slice.center(), slice.axes()});
  spec.fingerprint = fingerprint_of(scan);
  spec.inputs = scan.inputs;
  const std::optional<SideFiles> sides = job.output.empty() ? std::nullopt : std::optional(SideFiles(job.output));
  const std::unique_ptr<Output> output = sides ? start_output(spec, *sides, scan.choices) : nullptr;

  Array images(shape, working_dtype(scan.choices));
  const SweepScores scores = run_trials(scan, corrected.line_integrals, setting, values, images, context);
  context.lap("reconstructing");
  report_scan(scan, context.facts);
  report_sweep(hyphenated(setting.name), values, scores, context);
  if (sides) {
    write_sweep(*output, *sides, std::exchange(images, {}), spec.info, hyphenated(setting.name), values, scores,
                scan.choices);
    write_file(output->stage(sides->record()), sides->record_text(scan.choices, spec.fingerprint, "sweep"));
    output->commit(context.execution.monitor);
    report_file("output", job.output, context.facts);
    report_file("contact_sheet", sides->preview(), context.facts);
    report_file("scores", sides->scores(), context.facts);
    context.lap("finishing");
  }
  context.report_costs();
  return {context.report(), images, geometry_of(scan.choices, scan.track), slice};
}

}  // namespace voxray::job
