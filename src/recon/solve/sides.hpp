// Whether matter lies beside the grid, and how far, in a scan whose rays run along the slices.
#pragma once

#include "recon/solve/sample.hpp"
#include "recon/solve/task.hpp"

namespace voxray {

/// Margins at the sides alone. None for an object that is no wider than the grid.
Margins margins_beside(const Task& task, const Sample& sample, const Execution& execution);

}  // namespace voxray
