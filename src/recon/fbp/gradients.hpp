// The plans of `fbp_adjoint` and `backproject_adjoint`, which a batch shares.
#pragma once

#include "recon/fbp.hpp"

namespace voxray {

/// The transpose of back-projection in `scene`, and then `stages`, which take and make whole views.
struct AdjointPlan {
  Scene scene;
  Stages stages;
  bool takes_stacks = false;  ///< As in FbpPlan.
  Precision precision = Precision::automatic;

  /// The transpose has no sums over views, so it is all in the type of the arithmetic.
  DType dtype_for(DType output) const { return reals_of(precision, output).arithmetic; }
};

AdjointPlan plan_adjoint(const Geometry& geometry, const Grid& grid, const FbpOptions& options);
AdjointPlan plan_adjoint(const Geometry& geometry, const Grid& grid, const BackprojectOptions& options);

void run_adjoint(ConstArrayView volume, const Geometry& geometry, const Grid& grid, const AdjointPlan& plan,
                 ArrayView projections, const Execution& execution);

}  // namespace voxray
