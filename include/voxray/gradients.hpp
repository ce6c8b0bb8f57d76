// The transposes of `fbp` and `backproject`, which give their gradients. Those of a Projector are its own two maps.
#pragma once

#include "voxray/fbp.hpp"

namespace voxray {

// Arrays may have any type and strides, and lie on the host or on one GPU. The work is done in double when
// `projections` is float64, and otherwise in float. The filtered views are held whole, where the volume is.

/// The transpose of the whole of `fbp`: back-projection, border, ramp, padding, weights and resampling. Smooth padding
/// is not linear where an object overfills the detector, and counts as `Padding::fixed`.
void fbp_adjoint(ConstArrayView volume, const Geometry& geometry, const Grid& grid, ArrayView projections,
                 const FbpOptions& options = {}, const Execution& execution = {});

void backproject_adjoint(ConstArrayView volume, const Geometry& geometry, const Grid& grid, ArrayView projections,
                         const BackprojectOptions& options = {}, const Execution& execution = {});

}  // namespace voxray
