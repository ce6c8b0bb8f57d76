// A range of angles without a step is spread over whatever images there are, so one too many or too few goes unseen in
// the files. But people choose round counts or round steps, and the two ends of a full turn must meet.
#pragma once

#include "job/scan.hpp"
#include "stream/pipeline.hpp"

namespace voxray::job {

/// Brings the track up to date with a range in the setting `angles`, which `settle_ends` may have corrected.
void spread_angles(Scan& scan);

/// Warns of a count of files that is one short of a round one.
void doubt_count(const Scan& scan, Context& context);

/// Corrects a full turn's range where both the count and the images show an end view to be repeated or lost. Any other
/// angles are obeyed, with a warning if the last view repeats the first and they say otherwise.
void settle_ends(Scan& scan, const ViewStream& views, Context& context);

}  // namespace voxray::job
