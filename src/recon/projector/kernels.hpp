#pragma once

#include "recon/projector/pair.hpp"
#include "stream/watch.hpp"

namespace voxray {

/// A pair's kernels on one device, for arrays that lie there in the working type with contiguous rows. Each is planned
/// at its first use and then kept. One thread at a time may use them.
class Kernels {
 public:
  /// The pair must outlive them. They take `memory` bytes at most, which must reach `least_memory`.
  Kernels(const Pair& pair, Device& device, DType dtype, Index memory);

  static Index least_memory(const Pair& pair, DType dtype);

  /// The queue that they are planned on.
  Queue& queue() const { return *queue_; }

  /// For a pair of one slice and one row: how many of each a call may take as a stack. That takes `memory` again.
  Index most_stacked() const { return most_stacked_; }

  /// `projections` holds the given views alone. The work goes to `on`, which may be any queue of the device; only on
  /// their own do they ever wait. The watch advances by one for each view.
  void project(Queue& on, ConstArrayView volume, Range views, ArrayView projections, Watch& watch);
  void backproject(Queue& on, ConstArrayView projections, Range views, ArrayView volume, Watch& watch);

 private:
  Scene on_rows(const Scene& scene) const { return part_of(scene, {0, scene.volume[0]}, rows_); }
  void plan_backprojection();
  /// Calls `run` with parts of the views, each after all earlier work of these kernels.
  void in_runs(Queue& on, Range views, Index most, Watch& watch, const std::function<void(Range)>& run);

  const Pair& pair_;
  DType dtype_;
  Range rows_;  ///< Those that the grid reaches, to which the kernels keep.
  Index memory_, views_per_run_, views_per_block_, most_stacked_;
  std::unique_ptr<Queue> queue_;
  std::unique_ptr<Projection> projection_;
  std::unique_ptr<Backprojection> backprojection_;
  std::unique_ptr<StageRun> weighting_;
  Array weighted_;
};

}  // namespace voxray
