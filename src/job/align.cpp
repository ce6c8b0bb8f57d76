#include "core/fail.hpp"
#include "job/alignment.hpp"
#include "job/preparation.hpp"
#include "job/settings_file.hpp"
#include "job/summary.hpp"

namespace voxray::job {

JobResult align(const Job& job) {
  Context context(job.monitor);
  Scan scan = find_scan(job.input, choices_of(job.settings, "align"), context);
  context.start_devices();
  open_scan(scan, context);
  Choices& choices = scan.choices;
  require(is_circular(choices, scan.track), "only a circular scan can be aligned, and this one follows another path");
  // To ask for alignment is to doubt the files. Only a flag holds a value fixed.
  for (const char* name : {"axis_column", "axis_roll", "direction"})
    if (choices.layer(name) != Layer::flag) choices.reopen(name);
  weighting(geometry_of(choices, scan.track));
  const auto found = settle_alignment(scan, line_integrals(scan, choices, context).line_integrals, context);

  Facts& facts = context.facts;
  report_scan(scan, facts);
  facts.heading("Alignment");
  for (const char* name : {"axis_column", "axis_roll", "axis_tilt", "direction"}) report_setting(choices, name, facts);
  facts.set("found/axis_column", found && found->found_axis_column);
  facts.set("found/axis_roll_deg", found && found->found_axis_roll);
  facts.set("found/axis_tilt_deg", found && found->found_axis_tilt);
  facts.set("found/direction", found && found->sense != Sense::assumed);
  return {.report = context.report(), .geometry = geometry_of(choices, scan.track)};
}

}  // namespace voxray::job
