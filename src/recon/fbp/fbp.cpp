#include "recon/fbp.hpp"

#include "recon/arguments.hpp"
#include "recon/fbp/border.hpp"
#include "recon/fbp/steps.hpp"

namespace voxray {

Reals reals_of(Precision precision, DType output) {
  if (precision == Precision::automatic) return working_type(output);
  if (precision == Precision::mixed) return {DType::float32, DType::float64};
  return precision == Precision::float64 ? DType::float64 : DType::float32;
}

RunReport run_fbp(const ViewStream& line_integrals, const Geometry& geometry, const Grid& grid,
                  const FbpOptions& options, DType dtype, Sink& volume, const Execution& execution,
                  const Schedule& schedule) {
  require_views(line_integrals, geometry);
  // Corrections count for themselves.
  const FbpPlan plan = plan_fbp(geometry, grid, options, counts_repairs(execution) && line_integrals.stages.empty());
  tell_warnings(plan.weighting, execution.monitor);
  const RunReport report = run_backprojection(followed_by(line_integrals, plan.stages), plan.scene, {},
                                              reals_of(options.precision, dtype), volume, execution, schedule);
  tell_repairs(plan, execution.monitor);
  return report;
}

void fbp(ConstArrayView line_integrals, const Geometry& geometry, const Grid& grid, ArrayView volume,
         const FbpOptions& options, const Execution& execution) {
  require_projections("line_integrals", line_integrals, geometry);
  require_volume("out", volume, grid);
  require_apart(volume, "line_integrals", line_integrals);
  run_fbp({array_source(line_integrals)}, geometry, grid, options, volume.dtype, *array_sink(volume), execution);
}

void backproject(ConstArrayView filtered, const Geometry& geometry, const Grid& grid, ArrayView volume,
                 const BackprojectOptions& options, const Execution& execution) {
  require_projections("filtered", filtered, geometry);
  require_volume("out", volume, grid);
  require_apart(volume, "filtered", filtered);
  Scene scene = make_scene(geometry, grid);
  const ViewStream views{array_source(filtered), border_stages(scene, options.border)};
  run_backprojection(views, scene, {}, reals_of(options.precision, volume.dtype), *array_sink(volume), execution);
}

}  // namespace voxray
