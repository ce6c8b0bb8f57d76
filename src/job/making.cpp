#include "job/making.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/text.hpp"
#include "geometry/conversions/motion.hpp"
#include "io/images/file.hpp"
#include "job/destination.hpp"
#include "job/methods.hpp"
#include "job/notation.hpp"
#include "job/settings_file.hpp"
#include "job/summary.hpp"

namespace voxray::job {
namespace {

/// The text of the settings file that makes the images a scan.
std::string scan_text(const Scan& scan, const std::string& first_lines, std::span<const std::string_view> withheld) {
  std::string text =
      fmt::format("{} {}. `voxray reconstruct` reads this file.\n{}", record_start, VOXRAY_VERSION, first_lines);
  for (const Setting* setting : settings_in_use(scan.choices)) {
    constexpr std::array groups{"Corrections", "Geometry", "Grid"};
    const Choice& choice = *scan.choices.find(setting->name);
    if (choice.origin == "default" || std::ranges::count(groups, setting->group) == 0) continue;
    const bool file = std::ranges::any_of(
        scan.inputs, [&](const Path& input) { return input.filename() == Path(choice.text).filename(); });
    const std::string line = toml_line(*setting, file ? std::filesystem::absolute(choice.text).string() : choice.text);
    text += std::ranges::count(withheld, setting->name) > 0 ? toml_comment("left to be found: " + line) : line + "\n";
  }
  return text;
}

/// Writes a stack with a settings file beside it, or else a folder with a scan.toml and a TIFF for each view.
void write_scan(const Path& path, const Scan& scan, DType dtype, const Maker& make,
                std::span<const std::string_view> withheld, Context& context) {
  constexpr std::array stacks{".tif", ".tiff", ".h5", ".hdf5", ".npy"},
      volumes{".zarr", ".mhd", ".mha", ".nii", ".raw"};
  if (std::ranges::count(volumes, extension_of(path)) > 0)
    fail<BadSetting>("a scan is a folder, or ends in .tif, .h5 or .npy; got {}", path.string());
  const bool stack = std::ranges::count(stacks, extension_of(path)) > 0,
             overwrite = scan.choices.is("overwrite", "true");
  const Path file = stack ? SideFiles(path).record() : path / "scan.toml";
  const std::string first_lines =
      stack ? SideFiles(path).output_line() + toml_line(setting_named("scan"), path.filename())
            : R"(projections = "projections/*.tif")";
  require_replaceable(file, head_of(file).starts_with(record_start), overwrite);
  const auto pixel = rotated_pixel(scan.choices);
  VolumeInfo info = volume_info(scan, {geometry_of(scan.choices, scan.track).shape(), {1, pixel[0], pixel[1]}});
  info.projections = true;
  const auto output = create_output({.path = stack ? path : path / "projections" / "",
                                     .info = info,
                                     .dtype = dtype,
                                     .prefix = "view_",
                                     .overwrite = overwrite,
                                     .inputs = scan.inputs});
  make(*output);
  write_file(output->stage(file), scan_text(scan, first_lines + "\nhandedness = \"confirmed\"\n", withheld));
  output->commit(context.execution.monitor);
  report_file("output", path, context.facts);
  report_file("settings", file, context.facts);
}

}  // namespace

void suggest(Choices& choices, std::string_view name, const std::vector<double>& numbers) {
  if (!choices.number(name)) choices.settle_numbers(name, numbers, chosen_by_voxray);
}

Scan new_scan(const Job& job, std::string_view command, Context& context) {
  Scan scan{.choices = choices_of(job.settings, command), .place = ".", .folder = "."};
  context.configure(scan.choices);
  if (!scan.choices.has("settings")) return scan;
  try {
    Context quiet({});
    Scan model = find_scan(scan.choices.text("settings"), Choices(for_reading), quiet);
    open_scan(model, quiet);
    const auto borrow = [&](std::string_view name, const std::vector<double>& numbers) {
      if (scan.choices.layer(name) != Layer::flag) scan.choices.settle_numbers(name, numbers, "the scan of --settings");
    };
    const ImageShape shape = rotated_size(model.choices, model.track);
    const auto pixel = rotated_pixel(model.choices);
    borrow("shape", {shape.begin(), shape.end()});
    if (pixel[0] != pixel[1]) borrow("pixel", {pixel.begin(), pixel.end()});
    if (scan.choices.layer("angles") != Layer::flag) borrow("views", {static_cast<double>(model.track.views)});
    if (!parse_spread(scan.choices.text("angles")) && !model.track.angles_deg.empty())
      borrow("angles", model.track.angles_deg);
    for (const char* name : {"source_to_axis", "source_to_detector", "pixel", "central_row", "axis_tilt"})
      if (!scan.choices.given(name) && model.choices.number(name)) borrow(name, model.choices.numbers(name));
  } catch (const Error& error) {
    if (!scan.choices.has("shape")) context.note(fmt::format("no scan lends its size to this one: {}", error.what()));
  }
  return scan;
}

void settle_track(Scan& scan, Index usual, Context& context) {
  Choices& choices = scan.choices;
  const auto views = parse_subset(choices.text("views"));
  if (views && !views->single) fail<BadSetting>("{} must be the number of views to make", choices.cite("views"));
  if (!choices.has("angles") && !choices.has("vectors")) {
    const bool half = !choices.has("source_to_axis") && choices.number("axis_tilt").value_or(0) == 0;
    choices.settle("angles", half ? "0:180" : "0:360", chosen_by_voxray);
  }
  scan.track.views = views ? *views->begin : listed_views(scan).value_or(usual);
  require_view_count("views", scan.track.views);
  choices.drop("views");
  scan.track.shape = *choices.per_axis<Index, 2>("shape");
  require(scan.track.shape[0] <= most_pixels_per_image / scan.track.shape[1],
          "{} is more than the {} pixels that an image may have", choices.cite("shape"), most_pixels_per_image);
  read_track(scan, context);
  if (!scan.track.vectors.empty()) return;
  suggest(choices, "axis_column", {middle(scan.track.shape[1])});
  suggest(choices, "axis_roll", {0});
  suggest(choices, "axis_tilt", {0});
}

JobResult deliver(const Job& job, const Scan& scan, DType dtype, const Maker& make, Context& context,
                  std::span<const std::string_view> withheld) {
  JobResult result{.geometry = geometry_of(scan.choices, scan.track)};
  const Shape shape = result.geometry->shape();
  report_scan(scan, context.facts);
  context.facts.heading("Made a scan");
  context.facts.line("projections",
                     fmt::format("{} of {}, {} beam", describe(shape), name_of(dtype), scan.choices.text("beam")));
  if (job.output.empty()) {
    holding(count(shape) * size_of(dtype), "without an output, the scan", {});
    result.array = Array(shape, dtype);
    make(*array_sink(result.array));
  } else {
    write_scan(job.output, scan, dtype, make, withheld, context);
  }
  result.report = context.report();
  return result;
}

}  // namespace voxray::job
