#include "job/methods.hpp"
#include "job/settings_file.hpp"
#include "job/summary.hpp"

namespace voxray::job {

JobResult load(const Job& job) {
  Context context(job.monitor);
  Scan scan = find_scan(job.input, choices_of(job.settings, "load"), context);
  open_scan(scan, context);
  context.execution =
      suited_to(scan.projections.source->shape(), correction_options(scan, scan.choices), context.execution);
  context.start_devices();
  if (scan.projections.source->is_compressed()) start_reading(scan, context);
  scan.may_stay_on_gpu = true;
  const CorrectedScan corrected = prepare(scan, context);
  holding(count(corrected.line_integrals.shape()) * size_of(working_dtype(scan.choices)), "the scan", {});
  const Array views = load_views(corrected.line_integrals, working_dtype(scan.choices), context.execution);
  report_repairs(corrected.repaired(), context);
  report_scan(scan, context.facts);
  return {context.report(), views, geometry_of(scan.choices, scan.track), grid_of(scan.choices)};
}

}  // namespace voxray::job
