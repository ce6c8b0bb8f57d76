#include "recon/fbp.hpp"

#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "recon/arguments.hpp"
#include "recon/fbp/border.hpp"
#include "recon/fbp/filter_stage.hpp"
#include "recon/fbp/steps.hpp"

namespace voxray {

ViewStream followed_by(ViewStream views, const Stages& stages) {
  views.stages.insert(views.stages.end(), stages.begin(), stages.end());
  return views;
}

Stages border_stages(Scene& scene, Border border) {
  require_in_view(scene);
  if (border == Border::zero) return {};
  return {widening_stage(widen(scene, border))};
}

FbpPlan plan_fbp(const Geometry& geometry, const Grid& grid, const FbpOptions& options, bool count_repairs) {
  const Coverage coverage = coverage_of(geometry);
  FbpPlan plan{.weighting = weighting(geometry, coverage)};
  FilterPlan filter = plan_filter(geometry, coverage, options);
  plan.scene = filtered_scene(filter, coverage, grid);
  plan.stages = border_stages(plan.scene, options.border);
  if (count_repairs) plan.repairs = std::make_shared<RepairCount>(filter.level[0]);
  plan.stages.insert(plan.stages.begin(), filter_stage(std::move(filter), plan.repairs));
  return plan;
}

void tell_warnings(const Weighting& weighting, const Monitor& monitor) {
  if (monitor.warn)
    for (const std::string& warning : weighting.warnings) monitor.warn(warning);
}

void tell_repairs(const FbpPlan& plan, const Monitor& monitor) {
  if (!plan.repairs || !monitor.warn) return;
  const std::vector<Index> by_row = plan.repairs->by_row();
  if (const Index repaired = std::reduce(by_row.begin(), by_row.end()); repaired > 0)
    monitor.warn(
        fmt::format("{} of the line integrals were not finite, and were replaced from their neighbours", repaired));
}

void require_views(const ViewStream& views, const Geometry& geometry) {
  require(views.shape() == geometry.shape(), "the geometry has {} views, rows and columns, but the data has {}",
          describe(geometry.shape()), describe(views.shape()));
}

RunReport run_fbp(const ViewStream& line_integrals, const Geometry& geometry, const Grid& grid,
                  const FbpOptions& options, DType dtype, Sink& volume, const Execution& execution,
                  const Schedule& schedule) {
  require_views(line_integrals, geometry);
  // Corrections count for themselves, and on the caller's stream there is no waiting for a count.
  const bool count_repairs = execution.monitor.warn && !execution.stream && line_integrals.stages.empty();
  const FbpPlan plan = plan_fbp(geometry, grid, options, count_repairs);
  tell_warnings(plan.weighting, execution.monitor);
  const RunReport report =
      run_backprojection(followed_by(line_integrals, plan.stages), plan.scene, {}, dtype, volume, execution, schedule);
  tell_repairs(plan, execution.monitor);
  return report;
}

void fbp(ConstArrayView line_integrals, const Geometry& geometry, const Grid& grid, ArrayView volume,
         const FbpOptions& options, const Execution& execution) {
  require_projections("line_integrals", line_integrals, geometry);
  require_volume("out", volume, grid);
  require_apart(volume, "line_integrals", line_integrals);
  run_fbp({array_source(line_integrals)}, geometry, grid, options, working_type(volume.dtype), *array_sink(volume),
          execution);
}

void backproject(ConstArrayView filtered, const Geometry& geometry, const Grid& grid, ArrayView volume,
                 const BackprojectOptions& options, const Execution& execution) {
  require_projections("filtered", filtered, geometry);
  require_volume("out", volume, grid);
  require_apart(volume, "filtered", filtered);
  Scene scene = make_scene(geometry, grid);
  const ViewStream views{array_source(filtered), border_stages(scene, options.border)};
  run_backprojection(views, scene, {}, working_type(volume.dtype), *array_sink(volume), execution);
}

}  // namespace voxray
