// Filtered back-projection of streams, for jobs that are not held in arrays.
#pragma once

#include "stream/pipeline.hpp"
#include "voxray/fbp.hpp"
#include "voxray/sweep.hpp"

namespace voxray {

class RepairCount;

/// The stages that follow the line integrals, and the scene in which their output is back-projected, voxel by voxel.
struct FbpPlan {
  Stages stages;
  Scene scene;
  Weighting weighting;
  std::shared_ptr<RepairCount> repairs;  ///< Null unless they are counted.
  /// The stages treat every row alike, so they take any number: a stack of 2-D scans.
  bool takes_stacks = false;
};

/// Throws InvalidArgument for bad options, angles in radians, or a grid outside the field of view. Repairs are
/// counted for up to `stack` rows, or the detector's.
FbpPlan plan_fbp(const Geometry& geometry, const Grid& grid, const FbpOptions& options, bool count_repairs = false,
                 Index stack = 1);

Reals reals_of(Precision precision, DType output);

/// `plan_fbp` and `run_backprojection`, for an output of type `dtype`. The monitor gets the warnings of `weighting`.
RunReport run_fbp(const ViewStream& line_integrals, const Geometry& geometry, const Grid& grid,
                  const FbpOptions& options, DType dtype, Sink& volume, const Execution& execution,
                  const Schedule& schedule = {});

/// `sweep` into an array on the host or a GPU. The rows that the trials need are read once, if they fit in memory.
SweepScores run_sweep(const ViewStream& line_integrals, std::span<const Trial> trials, ArrayView images,
                      const Execution& execution);

}  // namespace voxray
