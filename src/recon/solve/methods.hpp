#pragma once

#include "recon/solve/problem.hpp"
#include "recon/solve/sample.hpp"

namespace voxray {

struct MethodInfo {
  const char* name;
  Index iterations;        ///< By default.
  Index passes_to_start;   ///< Projections, either way, before the first iteration.
  Workspace::Needs needs;  ///< Without a mask and weights.
};

MethodInfo info_of(Method method);

/// The arrays that a problem and its solver hold together.
Workspace::Needs needs_of(const SolveOptions& options, Margins margins);

/// A method at work on a problem.
class Solver {
 public:
  virtual ~Solver() = default;
  /// One pass over all views. Returns the weighted sum of squares of y - Ax.
  virtual double iterate() = 0;
  virtual void describe(SolveReport& /*report*/) const {}
};

std::unique_ptr<Solver> start_solver(Problem& problem, const SolveOptions& options, Noise noise);

/// Plain cgls can magnify rounding ten thousand times within ten iterations. This does not, but takes a volume for
/// each. The problem must be in float, with no mask or bounds.
std::unique_ptr<Solver> start_steady_cgls(Problem& problem);

}  // namespace voxray
