// The whole of an object, solved for in voxels that are coarser than the grid's.
#pragma once

#include "recon/solve/problem.hpp"

namespace voxray {

/// For an object that overfills the detector, a guess at its outline and level, in a new volume of the problem's. The
/// data do not settle them; this is the guess that is nowhere negative and varies least. It may be empty.
Array guess_outline(const Problem& problem, const SolveLayout& layout, const Task& task);

/// Rays skip voxels that are finer than the pixels, and the back-projections that a solution is built from then leave
/// moire. So such a grid starts from the solution in voxels of a pixel's size. Empty for any other, and for `tv`, whose
/// penalty fills the gaps.
Array coarse_start(const Workspace& space, const SolveLayout& layout, const Task& task);

/// Takes out of the problem's data the matter that lies past the margins. It is solved for in voxels of a pixel's
/// size, and so is what lies within them, which becomes the problem's x.
void subtract_surroundings(Problem& problem, const SolveLayout& layout, const Task& task);

}  // namespace voxray
