#include "recon/projector/kernels.hpp"

#include <algorithm>

#include "core/math.hpp"
#include "core/parallel.hpp"
#include "stream/pace.hpp"

namespace voxray {
namespace {

/// The memory is shared equally: scratch for each direction, and the weighted views.
constexpr Index shares = 3;

Index view_bytes(const Pair& pair, DType dtype) { return pair.scene.rows * pair.scene.columns * size_of(dtype); }

/// Few enough to be cancelled soon, but never so few that the run's pass over the volume is most of it.
Index views_per_run(const Scene& scene, Place place, double slowness) {
  const Pace pace = pace_at(place, thread_count(), slowness);
  const double views =
      std::max(2 * pace.run_views, pace.longest_run / pace.update / static_cast<double>(count(scene.volume)));
  return static_cast<Index>(std::clamp(views, 1.0, static_cast<double>(scene.views())));
}

}  // namespace

Kernels::Kernels(const Pair& pair, Device& device, DType dtype, Index memory)
    : pair_(pair),
      dtype_(dtype),
      memory_(memory / shares),
      views_per_run_(views_per_run(pair.scene, device.place(), slowness_of(pair.sampling, dtype))),
      views_per_block_(std::min({views_per_run(pair.scene, device.place(), slowness_of(pair.back_sampling, dtype)),
                                 most_views_in_block, memory_ / view_bytes(pair, dtype)})),
      queue_(device.queue()) {}

Index Kernels::least_memory(const Pair& pair, DType dtype) {
  return shares * std::max({projection_scratch(pair.scene.volume, dtype).least,
                            backprojection_scratch(pair.projections(), dtype).least, view_bytes(pair, dtype)});
}

void Kernels::project(Queue& on, ConstArrayView volume, Range views, ArrayView projections, Watch& watch) {
  if (!projection_) {
    const Index scratch = std::min(memory_, projection_scratch(volume.shape, dtype_).ample);
    projection_ = queue_->projection(pair_.scene, pair_.sampling, dtype_, scratch);
  }
  in_runs(on, views, views_per_run_, watch, [&](Range some) {
    const ArrayView part = projections.part(0, {some.begin - views.begin, some.end - views.begin});
    projection_->run(on, volume, some, part, Write::replace);
  });
}

void Kernels::backproject(Queue& on, ConstArrayView projections, Range views, ArrayView volume, Watch& watch) {
  if (!backprojection_) {
    const Shape block{views_per_block_, pair_.scene.rows, pair_.scene.columns};
    if (pair_.weighting) {
      weighting_ = pair_.weighting->start(*queue_, {0, block[1]}, block[0], dtype_);
      weighted_ = queue_->allocate(block, dtype_);
    }
    const Index scratch = std::min(memory_, backprojection_scratch(block, dtype_).ample);
    backprojection_ = queue_->backprojection(pair_.back_scene, pair_.back_sampling, dtype_, block[0], scratch);
  }
  in_runs(on, views, views_per_block_, watch, [&](Range some) {
    ConstArrayView part = projections.part(0, {some.begin - views.begin, some.end - views.begin});
    if (weighting_) {
      const ArrayView weighted = weighted_.part(0, {0, some.size()});
      weighting_->run(on, some, part, weighted);
      part = weighted;
    }
    backprojection_->run(on, part, some, volume, some.begin == views.begin ? Write::replace : Write::add);
  });
}

void Kernels::in_runs(Queue& on, Range views, Index most, Watch& watch, const std::function<void(Range)>& run) {
  const bool own = &on == queue_.get();
  if (!own) on.wait(*queue_->record());
  // Kernels take views eight at a time.
  const Index size = std::min(most, round_up(ceil_div(views.size(), ceil_div(views.size(), most)), 8));
  std::shared_ptr<Event> earlier;
  for (const Range some : split(views, size)) {
    run(some);
    if (!own) queue_->wait(*on.record());
    if (earlier) earlier->wait();
    if (own && some.end < views.end) earlier = on.record();
    watch.advance(static_cast<double>(some.size()));
  }
}

}  // namespace voxray
