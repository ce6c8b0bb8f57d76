#pragma once

#include <optional>

#include "job/scan.hpp"
#include "stream/pipeline.hpp"
#include "voxray/align.hpp"

namespace voxray::job {

/// Finds whatever is "auto" in the geometry, says what it found, and settles it. Empty if there was nothing to find.
std::optional<Alignment> settle_alignment(Scan& scan, const ViewStream& views, Context& context);

}  // namespace voxray::job
