#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/images/file.hpp"
#include "io/images/mark.hpp"
#include "io/pictures/pictures.hpp"
#include "job/destination.hpp"
#include "job/methods.hpp"
#include "job/settings_file.hpp"
#include "job/summary.hpp"
#include "recon/fbp.hpp"
#include "stream/budget.hpp"

namespace voxray::job {
namespace {

/// A preview has at most about twice this many voxels across, and is made from at most twice this many views.
constexpr Index preview_across = 400, preview_views = 450;

/// The same job with fewer voxels and views, and with pixels binned to suit the voxels.
Choices coarsened(const Scan& scan, const Grid& grid) {
  Choices coarse = scan.choices;
  const Index factor = std::max<Index>(std::ranges::max(grid.shape()) / preview_across, 1);
  std::vector<double> size(3), voxel(3);
  for (int axis = 0; axis < 3; ++axis) {
    size[axis] = ceil_div(grid.shape()[axis], factor);
    voxel[axis] = grid.voxel()[axis] * grid.shape()[axis] / size[axis];
  }
  coarse.drop("slices");
  coarse.settle_numbers("size", size, "");
  coarse.settle_numbers("voxel", voxel, "");
  coarse.settle_numbers("grid_center", {grid.center().begin(), grid.center().end()}, "");

  const Geometry geometry = geometry_of(scan.choices, scan.track, false);
  const auto natural = default_grid(geometry).voxel();
  const auto bin = layout_of(scan.choices, scan.track).bin;
  const auto binned = [&](int axis, int grid_axis) {
    const Index most = std::min(factor, std::max<Index>(geometry.shape()[axis + 1] / 16, 1));
    return static_cast<double>(bin[axis] *
                               std::clamp<Index>(std::lround(voxel[grid_axis] / natural[grid_axis]), 1, most));
  };
  coarse.settle_numbers("bin", {binned(0, 0), binned(1, 2)}, "");
  const std::vector<Index> views = chosen_indices(scan.choices, "views", scan.track.views);
  if (const Index step = std::ssize(views) / preview_views; step > 1 && factor > 1)
    coarse.settle("views", fmt::format("{}:{}:{}", views.front(), views.back() + 1, step * (views[1] - views[0])), "");
  return coarse;
}

}  // namespace

JobResult preview(const Job& job) {
  Context context(job.monitor);
  Scan scan = find_scan(job.input, choices_of(job.settings, "preview"), context);
  context.start_devices();
  if (extension_of(job.output) != ".png")
    fail<BadSetting>("a preview's output must end in .png, got \"{}\"", job.output.string());
  require_replaceable(job.output, !is_foreign(job.output), scan.choices.is("overwrite", "true"));
  const SideFiles sides(job.output);
  open_scan(scan, context);
  require_no_input(job.output, scan.inputs);
  CorrectedScan corrected = prepare(scan, context);
  const std::string fingerprint = fingerprint_of(scan);
  sides.require_free(scan.choices, fingerprint);
  context.lap("preparing");

  const Grid grid = grid_of(scan.choices);
  Choices coarse = coarsened(scan, grid);
  const Geometry geometry = geometry_of(coarse, scan.track);
  if (geometry.shape() != corrected.line_integrals.shape()) corrected = line_integrals(scan, coarse, context);
  Array held;
  if (const Index bytes = count(geometry.shape()) * size_of(DType::float32);
      2 * bytes < host_budget(context.execution, bytes)) {
    context.execution = holding(bytes, "the scan", context.execution);
    held = load_views(corrected.line_integrals, DType::float32, context.execution);
    corrected.line_integrals = {array_source(held)};
  }
  constexpr std::array tasks{"slice 1 of 3", "slice 2 of 3", "slice 3 of 3"};
  std::array<Array, 3> slices;
  Planes planes;
  for (int axis = 0; axis < 3; ++axis) {
    const Index index = grid_of(coarse).shape()[axis] / 2;
    const Grid plane = grid_of(coarse).part(axis, {index, index + 1});
    slices[axis] = Array(plane.shape());
    run_fbp(corrected.line_integrals, geometry, plane, fbp_options(coarse), DType::float32, *array_sink(slices[axis]),
            context.execution, {.task = tasks[axis]});
    planes[axis] =
        view_of(slices[axis].as<float>(), {1, plane.shape()[axis == 0 ? 1 : 0], plane.shape()[axis == 2 ? 1 : 2]});
  }
  make_folder(absolute(job.output).parent_path());
  write_preview(job.output, planes, volume_info(scan, grid));
  write_file(sides.record(), sides.record_text(scan.choices, fingerprint, "reconstruct"));
  context.lap("reconstructing");

  context.facts.heading("Previewed");
  for (const char* name : {"axis_column", "axis_roll", "direction"}) report_setting(scan.choices, name, context.facts);
  report_grid(scan, grid, context.facts);
  report_file("preview", job.output, context.facts);
  report_file("record", sides.record(), context.facts);
  report_scan(scan, context.facts);
  context.report_costs();
  return {.report = context.report(), .geometry = geometry_of(scan.choices, scan.track), .grid = grid};
}

}  // namespace voxray::job
