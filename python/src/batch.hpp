// Linear maps between volumes and projections, on batches of arrays.
#pragma once

#include <functional>
#include <memory>

#include "recon/fbp/batch.hpp"

namespace voxray::python {

/// A map and its transpose, for one geometry and grid.
struct Pair {
  using Map = std::function<void(Batch in, Batch out, const Execution& execution)>;
  Map to_projections, to_volume;
  /// Whether a batch of 2-D items may be given as one item, with a slice and a row for each.
  bool takes_stacks = false;
};

/// A batch of parallel-beam slices is the same work as one scan with a row for each, which a GPU does far sooner than
/// it does them in turn. Call with the GIL held: it guards the cached plan, and is released for the work.
class Batched {
 public:
  using Planner = std::function<Pair(const Geometry&, const Grid&)>;
  Batched(Geometry geometry, const Grid& grid, Planner planner);

  void run(bool to_volume, Batch volumes, Batch projections, const Execution& execution);

 private:
  /// The pair that takes so many 2-D items as one, or null.
  std::shared_ptr<const Pair> stacked(Index slices);

  Geometry geometry_;
  Grid grid_;
  Planner planner_;
  std::shared_ptr<const Pair> single_, stacked_;
  Index stacked_slices_ = 0;
};

}  // namespace voxray::python
