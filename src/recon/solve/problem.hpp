// A reconstruction as the solvers see it: vectors in a workspace.
#pragma once

#include "recon/projector/workspace.hpp"
#include "recon/solve/task.hpp"

namespace voxray {

struct Problem {
  template <class T>
  Bounds<T> bounds() const {
    return {static_cast<T>(lower), static_cast<T>(upper)};
  }

  Workspace& space;
  std::vector<Range> subsets;
  Array data, weights;      ///< Weights may be empty.
  Array x, mask;            ///< So may the mask.
  Array projected;          ///< For a solver's own use.
  Range flat;               ///< The slices of x for which nothing better than a constant is known.
  double data_squares = 0;  ///< The weighted sum of squares of the data as given.
  /// Where part of the object was solved for beforehand, the data hold only this share of the misfit that it left. The
  /// rest has this sum of squares.
  double share = 1, squares_set_aside = 0;
  bool starts_at_zero = false;
  bool starts_solved = false;  ///< In coarser voxels.
  double lower = -HUGE_VAL, upper = HUGE_VAL;
};

/// Gives no weight to the rays that miss the grid within these margins.
void keep_rays_through_grid(Problem& problem, Margins margins);

/// Copies the caller's arrays into the workspace. Throws InvalidArgument for values that are not finite.
Problem load_problem(Workspace& space, const SolveLayout& layout, const Task& task);

}  // namespace voxray
