// Whether the rays that leave through an end of the grid meet more than it holds.
#pragma once

#include <functional>

#include "recon/solve/layout.hpp"
#include "recon/solve/sample.hpp"

namespace voxray {

/// Whether the object may go on past this end. `solve_row` gives the slice that one detector row shows, in float on the
/// host.
bool object_passes(const Sample& sample, End end, const std::function<Array(Index row)>& solve_row);

}  // namespace voxray
