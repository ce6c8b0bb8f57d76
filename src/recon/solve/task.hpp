// What is asked for, and smaller versions of it that are quick to solve.
#pragma once

#include "recon/solve/layout.hpp"

namespace voxray {

/// The arrays lie where the caller has them.
struct Task {
  /// A few iterations of cgls for another grid, on every so many views, columns and rows from the given one on.
  Task thinned(Index first_row, const Shape& steps, Index iterations, const Grid& grid) const;
  /// The same for the slice that one detector row shows, in voxels that are `bin` times as wide.
  Task of_row(Index row, Index most_views, Index bin, Index iterations) const;

  Projector projector;
  ConstArrayView data;
  SolveOptions options;
};

/// One pixel in so many is enough for voxels that are `bin` times as large.
Index pixel_step(const Scene& scene, Index bin);

struct RoughSolution {
  Array volume;   ///< With the margins, in float on the host.
  double misfit;  ///< The sum of squares of y - Ax, over that of y.
};

/// Of a thinned task.
RoughSolution solve_roughly(const Task& task, Margins margins, const Execution& execution);

}  // namespace voxray
