// An object that is longer than the grid. Its matter beyond the ends would pile up in the end slices, so it is given
// slices of its own.
#pragma once

#include "recon/solve/problem.hpp"

namespace voxray {

/// Whether to solve for slices beyond this end of the grid.
bool goes_on(Sample::End end, const Sample& sample, const Projector& projector, ConstArrayView data,
             const SolveOptions& options, Execution execution);

/// Keeps the rays that meet the grid, and adds the slices that those rays cross beyond the given ends.
void extend(Layout& layout, const Scene& scene, bool below, bool above);

/// Few views see the added slices, or the grid's own where they leave the detector's cone, so the data cannot settle
/// them and what they start as matters. This starts `x`, which holds zeros, near each extended end with the object
/// that would give that end's row of the data if it did not change along z. Returns the slices in between.
Range seed_ends(const Workspace& space, const Layout& layout, const Projector& projector, ConstArrayView data,
                const std::optional<ConstArrayView>& weights, ArrayView x);

}  // namespace voxray
