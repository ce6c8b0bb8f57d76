#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "geometry/conversions/motion.hpp"
#include "job/making.hpp"
#include "job/methods.hpp"
#include "recon/projector/pair.hpp"
#include "stream/chunk_cache.hpp"

namespace voxray::job {
namespace {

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
  choices.settle("values", "line-integrals", chosen_by_voxray);
  choices.settle_numbers("size", {grid.shape().begin(), grid.shape().end()}, "the volume");
  choices.settle_numbers("voxel", {grid.voxel().begin(), grid.voxel().end()}, "the volume");

  const Projector projector(geometry_of(choices, scan.track), grid, projector_options(choices));
  for (const std::string& warning : projector.warnings()) context.warn(warning);
  const Sampling sampling = sampling_of(projector.options());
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
