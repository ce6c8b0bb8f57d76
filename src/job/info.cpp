#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/images/formats.hpp"
#include "job/methods.hpp"
#include "job/settings_file.hpp"
#include "job/summary.hpp"

namespace voxray::job {
namespace {

/// Stands in for the images while a job is planned.
struct Outline final : StoredImages {
  Outline(const Shape& shape, DType dtype) : StoredImages(shape, dtype) {}
  void read(Index /*image*/, Range /*rows*/, void* /*to*/) const override {
    fail("internal error: planning read an image");
  }
};

void report_images(const Scan& scan, Facts& facts) {
  facts.heading("Scan");
  if (scan.description) {
    facts.set("scanner", scan.description->scanner);
    facts.line("scanner", scan.description->scanner, scan.description->metadata[0].filename().string());
    facts.set("parts", scan.description->parts);
    facts.set("not_applied", scan.description->not_applied);
  }
  const Track& track = scan.track;
  const auto& source = scan.projections.source;
  facts.set("projections_found", source != nullptr);
  facts.line("projections",
             fmt::format("{} views{}, {}", track.views,
                         track.shape[0] > 0 ? fmt::format(" of {} x {}", track.shape[0], track.shape[1]) : "",
                         source ? name_of(source->dtype()) : "not opened"),
             scan.projections.origin);
  for (const auto& [name, images] :
       {std::pair{"flats", &scan.flats}, {"flats_after", &scan.flats_after}, {"darks", &scan.darks}}) {
    facts.set(name, images->source ? images->source->shape()[0] : 0);
    if (images->source) facts.line(hyphenated(name), std::to_string(images->source->shape()[0]), images->origin);
  }
  if (!track.angles_deg.empty())
    facts.line("angles",
               fmt::format("{:.6g} to {:.6g} degrees", track.angles_deg.front() + 0.0, track.angles_deg.back()),
               track.origin);
  if (!track.vectors.empty()) facts.line("vectors", "twelve numbers for each view", track.origin);
  facts.line("unit of length", length_unit(scan));
}

void report_settings(const Choices& choices, Facts& facts) {
  std::string_view group;
  for (const Setting* setting : settings_in_use(choices)) {
    if (std::exchange(group, setting->group) != setting->group) facts.heading(group);
    report_setting(choices, setting->name, facts);
  }
}

/// The plan leaves out the corrections that would have to read the scan to be built.
void report_work(const Scan& scan, Context& context) {
  const Choices& choices = scan.choices;
  context.facts.heading("Reconstruction");
  const Weighting weights = weighting(geometry_of(choices, scan.track));
  context.facts.set("corrected_shape", geometry_of(choices, scan.track).shape());
  context.facts.set("weighting", weights.name);
  context.facts.line("weighting", weights.description);
  if (choices.is("method", "fbp"))
    for (const std::string& warning : weights.warnings) context.warn(warning);
  report_grid(scan, grid_of(choices), context.facts);
  report_devices(context.execution, context.facts);

  const CorrectionOptions asked = correction_options(scan, choices);
  const CorrectionOptions plain{
      .values = asked.values, .white_level = 1, .layout = asked.layout, .paganin = asked.paganin};
  const auto outline =
      std::make_shared<Outline>(Shape{scan.track.views, scan.track.shape[0], scan.track.shape[1]},
                                scan.projections.source ? scan.projections.source->dtype() : DType::uint16);
  const StoredScan stored{.images = outline, .views = chosen_indices(choices, "views", scan.track.views)};
  const ViewStream views = correct(stored, plain, context.execution).line_integrals;
  if (choices.is("method", "fbp"))
    return report_plan(fbp_plan(choices, scan.track, views, 1, context.execution), context.facts);
  const Index bytes = (count(views.shape()) + count(grid_of(choices).shape())) * size_of(reals_of(choices).sums);
  context.facts.line("memory",
                     describe_bytes(bytes) + " on the host, and the solver's copies of the scan and the volume");
}

}  // namespace

JobResult info(const Job& job) {
  Context context(job.monitor);
  Scan scan = find_scan(job.input, choices_of(job.settings, "info"), context);
  open_scan(scan, context, Lacking::warn);
  JobResult result;
  if (scan.track.complete()) {
    result.geometry = geometry_of(scan.choices, scan.track);
    settle_grid(scan.choices, scan.track);
    result.grid = grid_of(scan.choices);
  }
  report_scan(scan, context.facts);
  report_images(scan, context.facts);
  report_settings(scan.choices, context.facts);
  if (scan.track.complete()) report_work(scan, context);
  result.report = context.report();
  return result;
}

}  // namespace voxray::job
