#include "job/angle_range.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "job/notation.hpp"
#include "job/preparation.hpp"
#include "recon/align/align.hpp"

namespace voxray::job {
namespace {

/// Below this, too many counts are round.
constexpr Index least_count = 30;

/// The range that gave the angles, if it leaves the step to the number of images.
std::optional<Spread> open_range(const Scan& scan) {
  const auto spread = parse_spread(scan.choices.text("angles"));
  return spread && !spread->step && !scan.description && scan.track.views >= least_count ? spread : std::nullopt;
}

bool is_round(const Spread& range, Index steps) {
  return steps % 100 == 0 || std::has_single_bit<std::uint64_t>(steps) ||
         std::abs(std::remainder(std::abs(range.stop - range.start) / static_cast<double>(steps), 0.025)) < 1e-9;
}

/// The steps from the last view to the first that would make the count of a full turn round, if it is not.
std::optional<int> rounder_seam(const Scan& scan, int stated) {
  const auto range = open_range(scan);
  const Index between = scan.track.views - 1;
  if (!range || std::abs(range->stop - range->start) != 360 || is_round(*range, between + stated)) return {};
  for (const int seam : {stated - 1, stated + 1})
    if (seam >= 0 && is_round(*range, between + seam)) return seam;
  return {};
}

void correct_range(Scan& scan, int seam, Context& context) {
  const Spread range = *open_range(scan);
  const auto views = static_cast<double>(scan.track.views);
  const double stop = seam == 2 ? range.start + (range.stop - range.start) * views / (views + 1) : range.stop;
  const std::string text = fmt::format("{}{}{}", range.start, seam == 0 ? ".." : ":", stop);
  context.warn(fmt::format(
      "{}, so --angles {} takes the place of {}; a range with its step is obeyed as it is",
      seam == 0 ? "the last view repeats the first" : "an image is missing between the last view and the first", text,
      scan.track.origin));
  scan.choices.settle("angles", text, from_the_data);
  spread_angles(scan);
}

/// For a job that takes only some views: the range is spread over them all, so it is their ends that count.
std::optional<int> seam_of_all_views(const Scan& scan, const Context& context) try {
  Choices choices = scan.choices;
  for (const char* name : {"views", "rings", "air"}) choices.drop(name);  // The last two would read the whole scan.
  Context quiet({.cancelled = context.execution.monitor.cancelled});
  quiet.configure(choices);
  return steps_over_seam(line_integrals(scan, choices, quiet).line_integrals, quiet.execution);
} catch (const Cancelled&) {
  throw;
} catch (const Error&) {
  return {};  // The other views may have been left out because they are damaged.
}

}  // namespace

void spread_angles(Scan& scan) {
  const auto spread = parse_spread(scan.choices.text("angles"));
  if (!spread) return;
  scan.track.angles_deg = spread->values(scan.track.views);
  scan.track.origin = scan.choices.cite("angles");
}

void doubt_count(const Scan& scan, Context& context) {
  const auto range = open_range(scan);
  if (!range || std::ssize(scan.projections.files) < least_count) return;
  const Index views = scan.track.views, steps = range->inclusive ? views - 1 : views;
  if (is_round(*range, views) || is_round(*range, steps) || !is_round(*range, steps + 1)) return;
  context.warn(
      fmt::format("{} is spread over {} images ({}), where {} would be usual; if the first or last is missing, the "
                  "angles are wrong",
                  scan.choices.cite("angles"), views, scan.projections.origin, views + 1));
}

void settle_ends(Scan& scan, const ViewStream& views, Context& context) {
  const std::vector<double>& angles = scan.track.angles_deg;
  if (angles.size() < 2) return;
  const double span = angles.back() - angles.front(), end = angles.front() + std::copysign(360, span);
  const double steps_left = (end - angles.back()) / span * static_cast<double>(scan.track.views - 1);
  const bool exclusive = std::abs(steps_left - 1) < 0.1;
  const std::optional<int> suspected = rounder_seam(scan, exclusive ? 1 : 0);
  const bool all = views.shape()[0] == scan.track.views;
  if (!suspected && !(exclusive && all)) return;
  const std::optional<int> seam = all ? steps_over_seam(views, context.execution) : seam_of_all_views(scan, context);
  if (suspected && seam == suspected)
    correct_range(scan, *seam, context);
  else if (exclusive && seam == 0)
    context.warn(
        fmt::format("the last view repeats the first, but {0} ends one step short of {2:g}; if the scan includes "
                    "both ends, give --angles {1:g}..{2:g}",
                    scan.track.origin, angles.front() + 0.0, end));
}

}  // namespace voxray::job
