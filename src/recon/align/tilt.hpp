#pragma once

#include <optional>

#include "recon/align/pyramid.hpp"

namespace voxray {

/// The `axis_tilt_deg` at which the views are consistent, if they show one. The rest of the geometry must be right.
std::optional<double> find_tilt(const ViewStream& line_integrals, const Geometry& geometry, Shifts shifts,
                                const Execution& execution);

}  // namespace voxray
