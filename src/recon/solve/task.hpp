// What is asked for, and smaller versions of it that are quick to solve.
#pragma once

#include "recon/solve/layout.hpp"
#include "recon/solve/sample.hpp"

namespace voxray {

/// The arrays lie where the caller has them.
struct Task {
  /// A few iterations of cgls for another grid, on every so many views, rows and columns from the given ones on.
  Task thinned(const Shape& first, const Shape& steps, Index iterations, const Grid& grid) const;
  /// The same for the slice that one detector row shows, in voxels that are `bin` times as wide.
  Task of_row(Index row, Index most_views, Index bin, Index iterations) const;

  Projector projector;
  ConstArrayView data;
  SolveOptions options;
  Noise noise{};
};

/// The same extent, in voxels that are up to so many times as large.
Grid binned(const Grid& grid, const Shape& bins);

/// A pixel's height and width where its rays pass the grid.
std::array<double, 2> pixel_in_voxels(const Scene& scene);

/// The same in whole voxels along each axis of the grid.
Shape voxels_per_pixel(const Scene& scene);

/// One in so many pixels of this size is enough for voxels that are `bin` times as large.
Index pixel_step(Index bin, double pixel);

struct RoughSolution {
  Array volume;   ///< With the margins, in float on the host.
  double misfit;  ///< The sum of squares of y - Ax, over that of y.
};

/// The task must give the number of iterations. `steady` picks `start_steady_cgls`.
RoughSolution solve_roughly(const Task& task, Margins margins, const Execution& execution, bool steady = false);

/// The same misfit for a given volume with these margins, over the rays that meet the grid itself.
double misfit_of(ConstArrayView volume, const Task& task, Margins margins, const Execution& execution);

}  // namespace voxray
