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
  Array data, weights;  ///< Weights may be empty.
  Array x, mask;        ///< So may the mask.
  Array projected;      ///< For a solver's own use.
  Range flat;           ///< The slices of x for which nothing better than a constant is known.
  bool starts_at_zero = false;
  double lower = -HUGE_VAL, upper = HUGE_VAL;
};

/// Copies the caller's arrays into the workspace. Throws InvalidArgument for values that are not finite.
Problem load_problem(Workspace& space, const Layout& layout, const Task& task);

}  // namespace voxray
