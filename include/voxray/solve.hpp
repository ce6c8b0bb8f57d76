#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "voxray/array.hpp"
#include "voxray/execution.hpp"
#include "voxray/projector.hpp"

namespace voxray {

enum class Method {
  sirt,  ///< Simultaneous iterative reconstruction.
  sart,  ///< The same, a subset of the views at a time.
  cgls,  ///< Conjugate gradients for least squares.
  mlem,  ///< Expectation maximisation, a subset at a time; never negative.
  tv     ///< Least squares with a penalty on total variation.
};

/// The volume to start from, when none is given.
enum class Start {
  flat,  ///< Zero; for `mlem`, a constant.
  fbp    ///< Filtered back-projection of the data.
};

/// Whether voxels are added around the grid while solving, for an object that is longer or wider than the grid.
enum class Extend {
  automatic,  ///< Where the data show that the object goes on.
  always,
  never  ///< Voxels finer than the pixels then get no start from coarser ones either.
};

/// The state after one iteration, as a callback sees it.
struct Iterate {
  Index iteration = 0;  ///< From 1.
  double residual = 0;  ///< As in SolveReport.
  /// Copies the volume as it is now into an array of the grid's shape. It is valid during the callback only.
  std::function<void(ArrayView volume)> read;
};

/// Arrays may have any type and strides, and lie on the host or on the GPU that does the work.
struct SolveOptions {
  Method method = Method::cgls;
  /// An iteration is one pass over all views. By default: sirt 100, sart 10, cgls 20, mlem 10, tv 100.
  std::optional<Index> iterations;
  /// For `sart` and `mlem`. By default 8, or fewer with few views, and up to 32 with many.
  std::optional<Index> subsets;
  /// Scales the steps of `sirt` and `sart`; between 0 and 2.
  double relaxation = 1;
  /// For `tv`, which minimises |Ax - y|^2 / 2 + tv_weight * (total variation of x). By default it follows the noise.
  std::optional<double> tv_weight;
  /// Bounds on the volume, in 1/mm. Without `lower`, `tv` also penalises negative values, unless the data shows
  /// negative matter; minus infinity leaves them free.
  std::optional<double> lower, upper;
  /// Stops once an iteration changes the residual by less than this fraction, or the residual falls below it.
  double tolerance = 0;
  /// Of the grid's shape: voxels where it is zero stay zero.
  std::optional<ConstArrayView> mask;
  /// Of the projections' shape: how much each ray counts. Where it is zero the data may hold anything.
  std::optional<ConstArrayView> weights;
  /// The starting volume. It may be the output itself.
  std::optional<ConstArrayView> initial;
  Start start = Start::flat;
  Extend extend = Extend::automatic;
  /// Called after each iteration, on the caller's thread. False stops the solver with the volume as it is.
  std::function<bool(const Iterate&)> callback;
};

struct SolveReport {
  /// |Ax - y| / |y|, weighted, as each iteration met it.
  std::vector<double> residuals;
  Index subsets = 1;
  double tv_weight = 0;        ///< That of the last iteration.
  double negative_weight = 0;  ///< That of `tv` on the sum of the negative values, in the last iteration.
  Index added_slices = 0;      ///< Beyond the grid's two ends together.
};

/// Finds the volume, in 1/mm, whose projections match `line_integrals`. The work is done in double when `volume` is
/// float64, and otherwise in float. Throws InvalidArgument for data that is not finite, and Error if it diverges.
SolveReport solve(const Projector& projector, ConstArrayView line_integrals, ArrayView volume,
                  const SolveOptions& options = {}, const Execution& execution = {});

}  // namespace voxray
