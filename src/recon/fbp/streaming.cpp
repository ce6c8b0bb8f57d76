#include "voxray/streaming.hpp"

#include <algorithm>
#include <mutex>

#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "recon/arguments.hpp"
#include "recon/fbp/chain.hpp"
#include "recon/fbp/steps.hpp"
#include "stream/budget.hpp"

namespace voxray {

class StreamingReconstructor::State {
 public:
  State(Geometry scan, const Grid& volume, const FbpOptions& options, Execution execution)
      : geometry(std::move(scan)),
        grid(volume),
        execution_(std::move(execution)),
        reals_(reals_of(options.precision, DType::float32)),
        plan_(plan_fbp(geometry, grid, options, true)),
        queue_(open_devices(execution_).front()->queue()),
        chain_(plan_.stages, geometry.columns(), rows_reached(plan_.scene, {0, grid.shape()[0]}, {0, geometry.views()}),
               reals_.arithmetic),
        pushed_(geometry.views()) {
    execution_.stream.reset();
    tell_warnings(plan_.weighting, execution_.monitor);
    const Index burst = largest_burst();
    volume_ = queue_->allocate(grid.shape(), reals_.sums);
    fill(*queue_, volume_, 0);
    chain_.start(*queue_, burst);
    kernel_ = plan_summing(*queue_, part_of(plan_.scene, {0, grid.shape()[0]}, chain_.output_rows()), {}, reals_,
                           grid.shape(), burst, scratch(burst));
    queue_->finish();
  }

  void push(ConstArrayView images, std::optional<Index> first_view) {
    const Index first = first_view.value_or(next_);
    check(images, first);
    const ArrayView input = chain_.input();
    for (Index done = 0; done < images.shape[0];) {
      if (!waiting_.empty() && waiting_.end != first + done) flush();
      if (waiting_.empty()) waiting_ = {first + done, first + done};
      const Index held = waiting_.size(), taken = std::min(images.shape[0] - done, input.shape[0] - held);
      if (input_free_) input_free_->wait();
      copy_array(input.part(0, {held, held + taken}),
                 images.part(0, {done, done + taken}).part(1, chain_.input_rows()));
      std::fill_n(pushed_.begin() + waiting_.end, taken, true);
      next_ = waiting_.end += taken;
      done += taken;
      if (waiting_.size() == input.shape[0]) flush();
    }
  }

  Index received() const { return std::count(pushed_.begin(), pushed_.end(), true); }

  void read(ArrayView volume) {
    require_volume("out", volume, grid);
    require_apart(volume, "the volume", volume_);
    flush();
    queue_->finish();
    run_stages({array_source(volume_)}, {0, grid.shape()[1]}, reals_.sums, *array_sink(volume), execution_);
  }

  void finish(ArrayView volume) {
    require(received() == geometry.views(),
            "only {} of the {} views have been pushed, and the first one missing is view {}; push the rest, or use "
            "read for the volume so far",
            received(), geometry.views(), std::find(pushed_.begin(), pushed_.end(), false) - pushed_.begin());
    read(volume);
    tell_repairs(plan_, execution_.monitor);
  }

  const Geometry geometry;
  const Grid grid;
  std::mutex mutex;

 private:
  Index scratch(Index burst) const {
    return backprojection_scratch(chain_.output_shape(burst), reals_.arithmetic).ample;
  }
  Index memory(Index burst) const {
    return count(grid.shape()) * (size_of(reals_.sums) + reals_.burst_bytes()) + scratch(burst) + chain_.memory(burst);
  }

  /// Each burst reads and writes the whole volume, which costs little beside 64 views.
  Index largest_burst() const {
    const Device& device = queue_->device();
    const Index budget = memory_at(execution_, device);
    for (Index burst = std::min<Index>(64, geometry.views()); burst > 0; burst /= 2)
      if (memory(burst) <= budget) return burst;
    fail<OutOfMemory>(
        "streaming keeps the whole volume on {} and needs {} there, but has {}; use a smaller grid, or fbp",
        describe(device.place()), describe_bytes(memory(1)), describe_bytes(budget));
  }

  void check(ConstArrayView images, Index first) const {
    const Index views = images.shape[0];
    require(images.shape[1] == geometry.rows() && images.shape[2] == geometry.columns() && views > 0 && images.data,
            "line_integrals must be views of {} x {} pixels, got {}", geometry.rows(), geometry.columns(),
            describe(images.shape));
    require(images.place.is_host() || images.place == volume_.place,
            "line_integrals must be on the host or on {}, got {}", describe(volume_.place), describe(images.place));
    require(first >= 0 && first <= geometry.views() - views,
            "the geometry has {} views, so it has no room for {} from view {} on", geometry.views(), views, first);
    for (Index view = first; view < first + views; ++view)
      require(!pushed_[view], "view {} has been pushed already", view);
  }

  void flush() {
    if (waiting_.empty()) return;
    const ConstArrayView filtered = chain_.run(*queue_, waiting_, chain_.input().part(0, {0, waiting_.size()}));
    input_free_ = queue_->record();
    kernel_->run(*queue_, filtered, waiting_, volume_, Write::add);
    waiting_ = {};
  }

  Execution execution_;
  Reals reals_;
  FbpPlan plan_;
  std::unique_ptr<Queue> queue_;  // Before what it allocates, so that it is destroyed after.
  Chain chain_;
  Array volume_;
  std::unique_ptr<Backprojection> kernel_;
  std::shared_ptr<Event> input_free_;
  std::vector<bool> pushed_;
  Range waiting_;  // The views in the chain's input.
  Index next_ = 0;
};

StreamingReconstructor::StreamingReconstructor(const Geometry& geometry, const Grid& grid, const FbpOptions& options,
                                               const Execution& execution)
    : state_(std::make_shared<State>(geometry, grid, options, execution)) {}

const Geometry& StreamingReconstructor::geometry() const { return state_->geometry; }
const Grid& StreamingReconstructor::grid() const { return state_->grid; }

void StreamingReconstructor::push(ConstArrayView line_integrals, std::optional<Index> first_view) {
  const std::scoped_lock lock(state_->mutex);
  state_->push(line_integrals, first_view);
}

Index StreamingReconstructor::received() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->received();
}

void StreamingReconstructor::read(ArrayView volume) {
  const std::scoped_lock lock(state_->mutex);
  state_->read(volume);
}

void StreamingReconstructor::finish(ArrayView volume) {
  const std::scoped_lock lock(state_->mutex);
  state_->finish(volume);
}

}  // namespace voxray
