// An object that goes on past the grid. Its matter beyond would pile up in the end slices, so it is given voxels of its
// own.
#pragma once

#include "recon/solve/problem.hpp"
#include "recon/solve/sample.hpp"

namespace voxray {

/// The voxels to solve for beyond the grid, as the task's `extend` asks and its data show.
Margins margins_for(const Task& task, const Scene& scene, const Sample& sample, const Execution& execution);

/// Few views see the margins, so the data cannot settle them and what they start as matters. This starts the problem's
/// volume, which holds zeros, with a guess at the object near them. Returns the slices that it has no guess for.
Range seed(const Problem& problem, const SolveLayout& layout, const Task& task);

}  // namespace voxray
