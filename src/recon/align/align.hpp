// Alignment of a scan that is streamed. These read a sample of the views.
#pragma once

#include <optional>

#include "stream/pipeline.hpp"
#include "voxray/align.hpp"

namespace voxray {

Alignment align(const ViewStream& line_integrals, const Geometry& geometry, const AlignOptions& options,
                const Execution& execution);

/// In a full turn of equal steps, how many lie between the last view and the first: 0 if it is repeated, 2 if an image
/// is lost there, and otherwise 1. Nothing if the images leave doubt.
std::optional<int> steps_over_seam(const ViewStream& line_integrals, const Execution& execution);

}  // namespace voxray
