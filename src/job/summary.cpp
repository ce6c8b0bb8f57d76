#include "job/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backend/devices.hpp"
#include "core/math.hpp"
#include "core/text.hpp"
#include "job/preparation.hpp"
#include "job/settings_file.hpp"

namespace voxray::job {
namespace {

void report_alignment(const Scan& scan, Facts& facts) {
  const Choices& choices = scan.choices;
  const ImageShape shape = rotated_size(choices, scan.track);
  for (const auto& [name, size] : {std::pair{"central_row", shape[0]}, {"axis_column", shape[1]}})
    facts.set(name, choices.number(name) || size == 0 ? choices.number(name) : middle(size));
  facts.set("axis_roll_deg", choices.number("axis_roll").value_or(0));
  facts.set("axis_tilt_deg", choices.number("axis_tilt").value_or(0));
  facts.set("axis_offset", choices.number("axis_offset"));
  facts.set("direction", choices.text("direction"));
}

/// Six digits of each number, and no more of a list than fits in a line.
std::string readable(const Choices& choices, const Setting& setting) {
  const std::vector<double> numbers = choices.numbers(setting.name);
  if (numbers.empty() || !setting.form.numeric) return choices.text(setting.name);
  if (numbers.size() > 6)
    return fmt::format("{} values, from {:g} to {:g}", numbers.size(), numbers.front(), numbers.back());
  return fmt::format("{}{:.7g}", choices.is(setting.name, "auto") ? "auto, starting from " : "",
                     fmt::join(numbers, ", "));
}

}  // namespace

void report_scan(const Scan& scan, Facts& facts) {
  const Choices& choices = scan.choices;
  const Track& track = scan.track;
  const auto known = [](Index size) { return size > 0 ? std::optional(size) : std::nullopt; };
  facts.set("views", track.views);
  facts.set("rows", known(track.shape[0]));
  facts.set("columns", known(track.shape[1]));
  if (track.shape[0] > 0) facts.set("shape", track.shape);
  for (const char* name : {"beam", "detector", "values", "handedness"}) facts.set(name, choices.text(name));
  for (const char* name : {"source_to_axis", "source_to_detector"})
    facts.set(name, choices.is("beam", "cone") ? choices.number(name) : std::nullopt);
  if (const auto pixel = choices.per_axis<double, 2>("pixel").value_or(1.0); pixel[0] == pixel[1])
    facts.set("pixel", pixel[0]);
  else
    facts.set("pixel", pixel);
  facts.set("unit", length_unit(scan));
  facts.set("white_level", choices.number("white_level"));
  report_alignment(scan, facts);
  facts.set("angles_deg", track.angles_deg);
  for (const Setting* setting : settings_in_use(choices)) {
    facts.set("settings/" + setting->name, choices.text(setting->name));
    facts.set("origins/" + setting->name, choices.nominal(setting->name)->origin);
  }
  if (!choices.has("angles")) facts.set("origins/angles", track.origin);
}

void report_setting(const Choices& choices, std::string_view name, Facts& facts) {
  facts.line(hyphenated(name), readable(choices, setting_named(name)), choices.nominal(name)->origin);
}

void report_grid(const Scan& scan, const Grid& grid, Facts& facts) {
  facts.set("grid/shape", grid.shape());
  facts.set("grid/voxel", grid.voxel());
  facts.set("grid/center", grid.center());
  const auto& voxel = grid.voxel();
  const std::span pitch(voxel.data(), std::ranges::count(voxel, voxel[0]) == 3 ? 1 : 3);
  const DType dtype = scan.choices.dtype("dtype");
  facts.line("volume",
             fmt::format("{} voxels of {:.5g} {}, {} as {}", describe(grid.shape()), fmt::join(pitch, " x "),
                         length_unit(scan), describe_bytes(count(grid.shape()) * size_of(dtype)), name_of(dtype)));
}

void report_devices(const Execution& execution, Facts& facts) {
  std::vector<std::string> ids, names;
  for (const Device* device : open_devices(execution)) {
    const DeviceInfo info = device->info();
    ids.push_back(info.id);
    names.push_back(fmt::format("{} ({})", info.id, info.name));
  }
  facts.set("devices", ids);
  facts.line("devices", fmt::format("{}", fmt::join(names, ", ")));
}

void report_file(const std::string& name, const Path& file, Facts& facts) {
  facts.set("files/" + name, file.string());
  facts.line(hyphenated(name), file.string());
}

void report_repairs(Index repaired, Context& context) {
  context.facts.set("repaired_pixels", repaired);
  if (repaired > 0)
    context.warn(
        fmt::format("{} bad pixels (not finite, or with no signal above the dark level) were repaired", repaired));
}

void report_plan(const Plan& plan, Facts& facts) {
  facts.set("plan/slabs", plan.slabs);
  facts.set("plan/slices_per_slab", plan.slab);
  facts.set("plan/views_per_block", plan.block);
  facts.set("plan/rows_per_slab", plan.rows);
  facts.set("plan/read_once", plan.read_once);
  facts.set("plan/host_bytes", plan.host_bytes);
  facts.set("plan/device_bytes", plan.device_bytes);
  facts.line("plan", fmt::format("{} slab{} of {} slices, in blocks of {} views; {}", plan.slabs,
                                 plan.slabs == 1 ? "" : "s", plan.slab, plan.block,
                                 plan.read_once ? "the scan is read once"
                                                : fmt::format("each reads up to {} rows", plan.rows)));
  facts.line("memory",
             describe_bytes(plan.host_bytes) + " on the host" +
                 (plan.device_bytes > 0 ? fmt::format(", {} on each GPU", describe_bytes(plan.device_bytes)) : ""));
}

void report_timings(const Timings& timings, Facts& facts) {
  std::vector<std::string> stages;
  for (const auto& [stage, seconds] : {std::pair{"reading", timings.reading},
                                       {"filtering", timings.preparing},
                                       {"projecting", timings.projecting},
                                       {"writing", timings.writing}}) {
    facts.set(std::string("stage_seconds/") + stage, seconds);
    stages.push_back(fmt::format("{} {:.2f} s", stage, seconds));
  }
  facts.line("stages, overlapping", fmt::format("{}", fmt::join(stages, ", ")));
}

Report device_report() {
  const DeviceList list = devices();
  Facts facts;
  facts.heading("Devices, the strongest first");
  for (std::size_t i = 0; i < list.devices.size(); ++i) {
    const DeviceInfo& device = list.devices[i];
    facts.line(device.id, fmt::format("{}, {}", device.name, describe_bytes(device.memory)));
    facts.set(fmt::format("devices/{}/id", i), device.id);
    facts.set(fmt::format("devices/{}/name", i), device.name);
    facts.set(fmt::format("devices/{}/memory", i), device.memory);
  }
  facts.set("gpu_problem", list.gpu_problem);
  if (!list.gpu_problem.empty()) facts.heading("A GPU is present but cannot be used: " + list.gpu_problem);
  return facts.report();
}

std::string length_unit(const Scan& scan) { return volume_info(scan, {1, 1.0}).unit(); }

}  // namespace voxray::job
