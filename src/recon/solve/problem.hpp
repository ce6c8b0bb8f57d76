// A reconstruction as the solvers see it: vectors in a workspace.
#pragma once

#include "recon/projector/workspace.hpp"
#include "recon/solve/layout.hpp"
#include "recon/solve/sample.hpp"

namespace voxray {

/// What is asked for. The arrays lie where the caller has them.
struct Task {
  /// A few iterations of cgls for another grid, on every so many views, columns and rows from the given one on.
  Task thinned(Index first_row, const Shape& steps, Index iterations, const Grid& grid) const;

  Projector projector;
  ConstArrayView data;
  SolveOptions options;
};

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

/// A method at work on a problem.
class Solver {
 public:
  virtual ~Solver() = default;
  /// One pass over all views. Returns the weighted sum of squares of y - Ax.
  virtual double iterate() = 0;
  virtual void describe(SolveReport& /*report*/) const {}
};

/// The arrays that a problem and its solver hold together.
Workspace::Needs needs_of(const SolveOptions& options, Margins margins);

std::unique_ptr<Solver> start_solver(Problem& problem, const SolveOptions& options, const Sample& sample);

struct RoughSolution {
  Array volume;   ///< With the margins, in float on the host.
  double misfit;  ///< The sum of squares of y - Ax, over that of y.
};

/// Of a thinned task.
RoughSolution solve_roughly(const Task& task, Margins margins, const Execution& execution);

}  // namespace voxray
