// The commands that make a scan: simulate and project.
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "geometry/conversions/motion.hpp"
#include "io/images/file.hpp"
#include "job/destination.hpp"
#include "job/methods.hpp"
#include "job/notation.hpp"
#include "job/settings_file.hpp"
#include "job/summary.hpp"
#include "stream/chunk_cache.hpp"
#include "voxray/phantom.hpp"

namespace voxray::job {
namespace {

constexpr const char* chosen = "chosen by voxray";
constexpr double default_white_level = 50000;

void suggest(Choices& choices, std::string_view name, const std::vector<double>& numbers) {
  if (!choices.number(name)) choices.settle_numbers(name, numbers, chosen);
}

/// The scan to be made. If `--settings` leads to one that exists, the new one gets its views and its detector.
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
    const ImageShape shape = rotated_shape(model.track.shape, layout_of(model.choices, model.track));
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

/// Takes the number of views from the settings, or else from their tables, or else is `usual`.
void settle_track(Scan& scan, Index usual, Context& context) {
  Choices& choices = scan.choices;
  const auto views = parse_subset(choices.text("views"));
  if (views && !views->single) fail<BadSetting>("{} must be the number of views to make", choices.cite("views"));
  if (!choices.has("angles") && !choices.has("vectors")) {
    const bool half = !choices.has("source_to_axis") && choices.number("axis_tilt").value_or(0) == 0;
    choices.settle("angles", half ? "0:180" : "0:360", chosen);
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

using Maker = std::function<void(Sink& views)>;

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

JobResult deliver(const Job& job, const Scan& scan, DType dtype, const Maker& make, Context& context,
                  std::span<const std::string_view> withheld = {}) {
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

/// Turns line integrals into what a detector stores. Each view has its own stream of noise.
void expose(std::span<float> image, const Choices& choices, Index view) {
  const double open = choices.number("white_level").value_or(default_white_level);
  const auto values = choices.as<Values>("values");
  const bool noisy = choices.is("noise", "true");
  if (values == Values::line_integrals && !noisy) return;
  std::seed_seq seed{*choices.integer("seed"), view};
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  for (float& pixel : image) {
    double counts = open * std::exp(-pixel);
    // Poisson's distribution is slow to set up for each pixel, and as good as normal for large counts.
    if (noisy)
      counts = counts > 1000 ? std::round(counts + std::sqrt(counts) * normal(random))
                             : std::poisson_distribution<Index>(counts)(random);
    pixel = values == Values::counts         ? counts
            : values == Values::transmission ? counts / open
                                             : -std::log(std::max(counts, 0.5) / open);
  }
}

void suggest_simulation(Choices& choices) {
  const auto size = choices.per_axis<Index, 3>("size").value_or(256);
  suggest(choices, "shape", {static_cast<double>(size[0]), static_cast<double>(size[2])});
  suggest(choices, "pixel", {0.2});
  if (choices.is("values", "counts")) suggest(choices, "white_level", {default_white_level});
  if (choices.is("beam", "parallel") || choices.has("vectors")) return;
  // The fan then spans 11 degrees, and magnifies by two.
  const double width = choices.numbers("shape").back() * choices.numbers("pixel").back();
  suggest(choices, "source_to_axis", {choices.number("source_to_detector").value_or(std::ceil(5 * width)) / 2});
  suggest(choices, "source_to_detector", {2 * *choices.number("source_to_axis")});
}

/// What the volume's file states comes before a settings file, which may be about another volume.
Grid grid_of_volume(const Volume& volume, Choices& choices, Context& context) {
  const Grid& stored = volume.info.grid;
  const bool bare = volume.info.lengths_in_pixels && stored == Grid(stored.shape(), 1.0);
  for (const char* name : {"voxel", "grid_center", "grid_rotation"})
    if (!bare && choices.layer(name) != Layer::flag) choices.drop(name);
  if (bare && !choices.has("voxel") && choices.has("pixel"))
    context.warn("the volume states no voxel size, so it is taken to be 1; --voxel gives it");
  if (!choices.has("grid_center"))
    choices.settle_numbers("grid_center", {stored.center().begin(), stored.center().end()}, "the volume");
  const Grid grid = placed_grid(choices, stored.shape(), choices.per_axis<double, 3>("voxel").value_or(stored.voxel()));
  return choices.has("grid_rotation") ? grid : Grid(grid.shape(), grid.voxel(), grid.center(), stored.axes());
}

/// A detector that sees the whole grid, with a pixel for each voxel.
void suggest_detector(Choices& choices, const Volume& volume, const Grid& grid) {
  const auto [depth, height, width] = grid.shape();
  const auto [dz, dy, dx] = grid.voxel();
  const auto to_axis = choices.is("beam", "parallel") ? std::nullopt : choices.number("source_to_axis");
  const double magnification = to_axis ? choices.number("source_to_detector").value_or(*to_axis) / *to_axis : 1;
  if (!volume.info.lengths_in_pixels || choices.has("voxel") || to_axis)
    suggest(choices, "pixel", {dx * magnification});
  const double radius = std::hypot(height * dy, width * dx) / 2 + std::hypot(grid.center()[1], grid.center()[2]);
  const SinCos tilt = sincos_deg(std::abs(choices.number("axis_tilt").value_or(0)));
  const double reach = (depth * dz / 2 + std::abs(grid.center()[0])) * tilt.cos + radius * tilt.sin;
  const double nearness = to_axis ? std::min(radius / *to_axis, 0.7) : 0;
  const auto pixel = rotated_pixel(choices);
  suggest(choices, "shape",
          {depth == 1 && tilt.sin == 0 ? 1 : std::ceil(2 * reach * magnification / (1 - nearness) / pixel[0] - 1e-6),
           std::ceil(2 * radius * magnification / std::sqrt(1 - nearness * nearness) / pixel[1])});
}

}  // namespace

JobResult simulate(const Job& job) {
  Context context(job.monitor);
  Scan scan = new_scan(job, "simulate", context);
  Choices& choices = scan.choices;
  suggest_simulation(choices);
  settle_track(scan, 360, context);
  const Phantom phantom = default_phantom(geometry_of(choices, scan.track));
  std::vector<std::string_view> withheld;
  if (const auto error = choices.per_axis<double, 2>("misalign")) {
    withheld = {"axis_column", "axis_roll"};
    for (int i = 0; i < 2; ++i)
      choices.settle_numbers(withheld[i], {choices.number(withheld[i]).value_or(0) + (*error)[i]}, "--misalign");
  }
  const Geometry geometry = geometry_of(choices, scan.track);
  const auto make = [&](Sink& sink) {
    const Monitor& monitor = context.execution.monitor;
    for (Index first = 0; first < geometry.views(); first += thread_count()) {
      if (monitor.cancelled && monitor.cancelled()) throw Cancelled();
      const Index end = std::min<Index>(first + thread_count(), geometry.views());
      parallel_for(end - first, [&](Index i) {
        const Array image({1, geometry.rows(), geometry.columns()});
        project_phantom(phantom, geometry, image, first + i);
        expose({image.as<float>(), static_cast<std::size_t>(count(image.shape))}, choices, first + i);
        sink.write(first + i, image);
      });
      if (monitor.progress) monitor.progress("simulating", static_cast<double>(end) / geometry.views());
    }
  };
  // Counts that noise could carry past 16 bits, or that rounding would spoil, stay floats.
  const double open = choices.is("values", "counts") ? *choices.number("white_level") : HUGE_VAL;
  const bool integers = open <= 64000 && (open >= 1000 || choices.is("noise", "true"));
  return deliver(job, scan, integers ? DType::uint16 : DType::float32, make, context, withheld);
}

JobResult project(const Job& job) {
  Context context(job.monitor);
  Scan scan = new_scan(job, "project", context);
  context.start_devices();
  Choices& choices = scan.choices;
  if (choices.layer("dtype") != Layer::flag) choices.drop("dtype");
  const DType dtype = working_dtype(choices);
  require(choices.dtype("dtype") == dtype, "line integrals are float32 or float64, not {}", choices.cite("dtype"));
  const Volume volume = open_volume(job.input, image_options(choices, "dataset"));
  const Grid grid = grid_of_volume(volume, choices, context);
  suggest_detector(choices, volume, grid);
  settle_track(scan, std::max<Index>(180, std::lround(pi / 2 * grid.shape()[2])), context);
  scan.inputs.push_back(job.input);
  choices.settle("values", "line-integrals", chosen);
  choices.settle_numbers("size", {grid.shape().begin(), grid.shape().end()}, "the volume");
  choices.settle_numbers("voxel", {grid.voxel().begin(), grid.voxel().end()}, "the volume");

  const Projector projector(geometry_of(choices, scan.track), grid, projector_options(choices));
  for (const std::string& warning : projector.warnings()) context.warn(warning);
  const Sampling sampling{choices.is("model", "joseph") ? Sampling::Kind::joseph : Sampling::Kind::interpolated,
                          *choices.number("step")};
  std::shared_ptr<const Source> slices = volume.slices;
  cache_chunks({&slices}, context.execution);
  const auto make = [&](Sink& sink) {
    run_projection(*slices, make_scene(projector.geometry(), grid), sampling, dtype, sink, context.execution);
  };
  JobResult result = deliver(job, scan, dtype, make, context);
  result.grid = grid;
  return result;
}

}  // namespace voxray::job
