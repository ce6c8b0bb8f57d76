// Alignment of a scan that is streamed. These read a sample of the views.
#pragma once

#include "stream/pipeline.hpp"
#include "voxray/align.hpp"

namespace voxray {

Alignment align(const ViewStream& line_integrals, const Geometry& geometry, const AlignOptions& options,
                const Execution& execution);

bool last_view_repeats_first(const ViewStream& line_integrals, const Execution& execution);

}  // namespace voxray
