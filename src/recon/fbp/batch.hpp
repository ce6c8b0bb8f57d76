// Many scans of one geometry. A small one takes longer to plan than to reconstruct, so they share one plan.
// 2-D scans also share each kernel, as the rows of one stack.
#pragma once

#include <optional>
#include <span>

#include "voxray/fbp.hpp"

namespace voxray {

/// Arrays that differ only in their address.
using Batch = std::span<const ArrayView>;

/// Two or more items as one array, if they are evenly spaced and have one element along `axis`.
std::optional<ArrayView> joined(Batch items, int axis);

/// `fbp` and `backproject` of each scan into the volume with the same index. The scans are only read.
void fbp_each(Batch line_integrals, const Geometry& geometry, const Grid& grid, Batch volumes,
              const FbpOptions& options, const Execution& execution);
void backproject_each(Batch filtered, const Geometry& geometry, const Grid& grid, Batch volumes,
                      const BackprojectOptions& options, const Execution& execution);

/// The same for their transposes.
void fbp_adjoint_each(Batch volumes, const Geometry& geometry, const Grid& grid, Batch projections,
                      const FbpOptions& options, const Execution& execution);
void backproject_adjoint_each(Batch volumes, const Geometry& geometry, const Grid& grid, Batch projections,
                              const BackprojectOptions& options, const Execution& execution);

}  // namespace voxray
