// A reconstruction as the solvers see it: vectors in a workspace.
#pragma once

#include "recon/projector/workspace.hpp"
#include "recon/solve/sample.hpp"
#include "voxray/solve.hpp"

namespace voxray {

/// The part of the scan that is solved, and the slices that it is solved for, which may go past the grid's ends.
struct Layout {
  Range views, rows, slices;
  std::vector<Index> order;    ///< The views subset by subset, counted from `views.begin`.
  std::vector<Range> subsets;  ///< Parts of `order`.

  Scene scene_of(const Scene& whole) const;
};

/// `below` and `above` say at which ends slices are added.
Layout lay_out(const Scene& scene, bool below, bool above, const SolveOptions& options);

struct Problem {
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
Problem load_problem(Workspace& space, const Layout& layout, const Projector& projector, ConstArrayView data,
                     const SolveOptions& options);

template <class T>
Span<const T> span_or_ones(const Array& array) {
  return array.data ? Span<const T>(array) : Span<const T>();
}

/// A method at work on a problem.
class Solver {
 public:
  virtual ~Solver() = default;
  /// One pass over all views. Returns the weighted sum of squares of y - Ax.
  virtual double iterate() = 0;
  virtual void describe(SolveReport& /*report*/) const {}
};

/// The arrays that a problem and its solver hold together.
Workspace::Needs needs_of(const SolveOptions& options);

std::unique_ptr<Solver> start_solver(Problem& problem, const SolveOptions& options, const Sample& sample);

}  // namespace voxray
