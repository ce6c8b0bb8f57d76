#include "recon/projector/kernels.hpp"

#include <algorithm>

#include "core/math.hpp"
#include "core/parallel.hpp"
#include "stream/pace.hpp"

namespace voxray {
namespace {

/// The memory is shared equally: scratch for each direction, and the weighted views.
constexpr Index shares = 3;
/// A stack that takes this much fills any GPU.
constexpr Index most_stack_bytes = Index{512} << 20;

Index view_bytes(const Pair& pair, DType dtype) { return pair.scene.rows * pair.scene.columns * size_of(dtype); }

/// How many views can be projected between two chances to cancel.
double views_in_time(const Scene& scene, const Pace& pace) {
  return pace.longest_run / pace.update / static_cast<double>(count(scene.volume));
}

/// Never so few that the run's pass over the volume is most of it.
Index views_per_run(const Scene& scene, const Pace& pace) {
  const double views = std::max(2 * pace.run_views, views_in_time(scene, pace));
  return static_cast<Index>(std::clamp(views, 1.0, static_cast<double>(scene.views())));
}

Index slices_per_run(const Pair& pair, const Pace& pace, DType dtype, Index memory) {
  // The caller's dense copy, the weighted views, and three for the back end.
  constexpr Index copies = 5;
  const Index slice_bytes = copies * (count(pair.scene.volume) + count(pair.projections())) * size_of(dtype);
  const auto in_time = static_cast<Index>(views_in_time(pair.scene, pace)) / pair.scene.views();
  return std::max<Index>(1, std::min(in_time, std::min(memory, most_stack_bytes) / slice_bytes));
}

Pace pace_of(const Device& device, Sampling sampling, DType dtype) {
  return pace_at(device.place(), thread_count(), slowness_of(sampling, dtype));
}

}  // namespace

Kernels::Kernels(const Pair& pair, Device& device, DType dtype, Index memory)
    : pair_(pair),
      dtype_(dtype),
      rows_(rows_reached(pair.scene, {0, pair.scene.volume[0]}, {0, pair.scene.views()})),
      memory_(memory / shares),
      views_per_run_(views_per_run(pair.scene, pace_of(device, pair.sampling, dtype))),
      views_per_block_(std::min({views_per_run(pair.scene, pace_of(device, pair.back_sampling, dtype)),
                                 most_views_in_block, memory_ / view_bytes(pair, dtype)})),
      most_stacked_(slices_per_run(pair, pace_of(device, pair.sampling, dtype), dtype, memory)),
      queue_(device.queue()) {}

Index Kernels::least_memory(const Pair& pair, DType dtype) {
  return shares * std::max({projection_scratch(pair.scene.volume, dtype).least,
                            backprojection_scratch(pair.projections(), dtype).least, view_bytes(pair, dtype)});
}

void Kernels::project(Queue& on, ConstArrayView volume, Range views, ArrayView projections, Watch& watch) {
  if (!projection_) {
    const Index scratch = std::min(memory_, projection_scratch(pair_.scene.volume, dtype_).ample);
    projection_ = queue_->projection(on_rows(pair_.scene), pair_.sampling, dtype_, scratch);
  }
  const bool stack = volume.shape != pair_.scene.volume;
  if (!stack) {
    for (const Range missed : {Range{0, rows_.begin}, {rows_.end, pair_.scene.rows}})
      fill(on, projections.part(1, missed), 0);
    projections = projections.part(1, rows_);
  }
  in_runs(on, views, views_per_run_, watch, [&](Range some) {
    const ArrayView part = projections.part(0, {some.begin - views.begin, some.end - views.begin});
    if (stack)
      projection_->run_stack(on, volume, some, part, Write::replace);
    else
      projection_->run(on, volume, some, part, Write::replace);
  });
}

void Kernels::backproject(Queue& on, ConstArrayView projections, Range views, ArrayView volume, Watch& watch) {
  if (!backprojection_) plan_backprojection();
  const bool stack = volume.shape != pair_.scene.volume;
  if (!stack) projections = projections.part(1, rows_);
  const Array weighted =
      weighting_ && stack ? on.allocate({views_per_block_, volume.shape[0], pair_.scene.columns}, dtype_) : weighted_;
  in_runs(on, views, views_per_block_, watch, [&](Range some) {
    ConstArrayView part = projections.part(0, {some.begin - views.begin, some.end - views.begin});
    if (weighting_) {
      weighting_->run(on, some, part, weighted.part(0, {0, some.size()}));
      part = weighted.part(0, {0, some.size()});
    }
    const Write write = some.begin == views.begin ? Write::replace : Write::add;
    if (stack)
      backprojection_->run_stack(on, part, some, volume, write);
    else
      backprojection_->run(on, part, some, volume, write);
  });
}

void Kernels::plan_backprojection() {
  const Shape block{views_per_block_, rows_.size(), pair_.scene.columns};
  if (pair_.weighting) {
    weighting_ = pair_.weighting->start(*queue_, rows_, block[0], dtype_);
    weighted_ = queue_->allocate(block, dtype_);
  }
  const Index scratch = std::min(memory_, backprojection_scratch(block, dtype_).ample);
  backprojection_ = queue_->backprojection(on_rows(pair_.back_scene), pair_.back_sampling, dtype_, block[0], scratch);
}

void Kernels::in_runs(Queue& on, Range views, Index most, Watch& watch, const std::function<void(Range)>& run) {
  const bool own = &on == queue_.get();
  if (!own) on.wait(*queue_->record());
  // Kernels take views eight at a time.
  const Index size = even_size(views.size(), most, 8);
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
