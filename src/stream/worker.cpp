#include "stream/worker.hpp"

#include <atomic>
#include <chrono>
#include <utility>

#include "core/math.hpp"
#include "core/parallel.hpp"

namespace voxray {
namespace {

constexpr Index huge_page_bytes = 2 << 20;

/// Adds the time that it lives to a total.
class Stopwatch {
 public:
  explicit Stopwatch(double& seconds) : seconds_(seconds) {}
  ~Stopwatch() { seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  double& seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Threads that meet in a new huge page each clear one, and all but one in vain. So one thread touches each first.
void touch_pages(ArrayView array) {
  if (!array.place.is_host() || !array.is_contiguous()) return;
  auto* bytes = static_cast<std::uint8_t*>(array.data);
  parallel_for(ceil_div(array.bytes(), huge_page_bytes),
               [&](Index page) { std::atomic_ref(bytes[page * huge_page_bytes]).fetch_add(0); });
}

}  // namespace

Feed::Feed(Worker& worker, const Source& source, Index block)
    : worker_(worker),
      source_(source),
      stages_(worker.work.stages_at(worker.place)),
      block_(block),
      in_place_(worker.work.input.array == worker.place),
      inlet_count_(block < source.shape()[0] || worker.plan.slabs > 1 ? 2 : 1) {
  if (in_place_) return;
  for (Index turn = 0; turn < inlet_count_; ++turn) {
    inlet(turn).memory = worker.queue->allocate({block, worker.plan.rows, source.shape()[2]}, source.dtype());
    inlet(turn).emptied = worker.queue->record();
  }
}

std::future<void> Feed::start_loading(Index turn, Range images, Range rows, const std::function<void()>& meanwhile) {
  // The CPU's work keeps this thread busy, so files need another. During the first block there is no such work yet.
  const bool cpu_from_files = worker_.place.is_host() && !worker_.work.input.in_memory;
  const bool apart = cpu_from_files && !meanwhile && worker_.plan.reads_ahead;
  return std::async(apart ? std::launch::async : std::launch::deferred,
                    [this, images, rows, &to = inlet(turn), meanwhile = cpu_from_files ? nullptr : meanwhile] {
                      // In place, this only keeps the queue short, so that progress is true and the job can be
                      // cancelled.
                      if (to.emptied && (worker_.waits || !in_place_)) to.emptied->wait();
                      if (in_place_) {
                        to.block = source_.array()->part(0, images).part(1, rows);
                        return;
                      }
                      const Stopwatch stopwatch(worker_.timings.reading);
                      const ArrayView block{.data = to.memory.data,
                                            .dtype = to.memory.dtype,
                                            .shape = {images.size(), rows.size(), to.memory.shape[2]},
                                            .place = worker_.place};
                      to.filled = worker_.link.load(source_, images.begin, rows, block, meanwhile);
                      to.block = block;
                    });
}

void Feed::start_stages(const std::vector<Range>& bands, bool own_output) {
  runs_.clear();
  outputs_.clear();
  // A slab that shares rows brings in a narrow band, of which more views fit in the cache.
  const Plan& plan = worker_.plan;
  batch_ = plan.held_rows.empty() ? plan.batch
                                  : std::min(block_, plan.batch * std::max<Index>(1, plan.rows / bands.front().size()));
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    const Shape shape{i + 1 == stages_.size() ? block_ : batch_, bands[i + 1].size(), stages_[i]->output_shape()[1]};
    if (own_output || i + 1 < stages_.size())
      outputs_.push_back(worker_.queue->allocate(shape, worker_.work.reals.arithmetic));
    runs_.push_back(stages_[i]->start(*worker_.queue, bands[i + 1], batch_, worker_.work.reals.arithmetic));
  }
}

ConstArrayView Feed::through_stages(Range images, ConstArrayView stored, ArrayView result) {
  for (const Range batch : split({0, images.size()}, batch_)) {
    ConstArrayView in = stored.part(0, batch);
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      const ArrayView out = i + 1 == runs_.size() ? result.part(0, batch) : outputs_[i].part(0, {0, batch.size()});
      runs_[i]->run(*worker_.queue, {images.begin + batch.begin, images.begin + batch.end}, in, out);
      in = out;
    }
    worker_.watch.check();
  }
  return result;
}

void Feed::run(Range images, Range rows, const std::function<void(Range, ConstArrayView)>& consume,
               const std::function<void()>& prepare) {
  flow(images, rows, nullptr, consume, prepare);
}

void Feed::pour(Range images, Range rows, Outlet& outlet) {
  const auto send = [&](Range some, ConstArrayView block) {
    if (stages_.empty()) convert(*worker_.queue, outlet.open(some), block);
    outlet.close(some);
    worker_.watch.check();
  };
  flow(images, rows, &outlet, send, {});
}

void Feed::flow(Range images, Range rows, Outlet* outlet, const std::function<void(Range, ConstArrayView)>& consume,
                const std::function<void()>& prepare) {
  const std::vector<Range> bands = bands_through(stages_, rows), blocks = split(images, block_);
  if (blocks.empty()) return;
  Queue& queue = *worker_.queue;
  // A GPU's steps are only queued here, and overlap: all that can be timed is the whole.
  Timings& timings = worker_.timings;
  Timings untimed;
  const Stopwatch whole((worker_.place.is_host() ? untimed : timings).projecting);
  Timings& steps = worker_.place.is_host() ? timings : untimed;

  bool ready = false;
  const auto get_ready = [&] {
    if (std::exchange(ready, true)) return;
    start_stages(bands, !outlet);
    if (prepare) prepare();
  };
  std::future<void> loading = start_loading(turn_, blocks.front(), bands.front(), get_ready);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    worker_.watch.wait(loading);
    Inlet& from = inlet(turn_++);
    if (i + 1 < blocks.size()) loading = start_loading(turn_, blocks[i + 1], bands.front());
    get_ready();
    if (from.filled) queue.wait(*from.filled);
    ConstArrayView block = from.block;
    if (!stages_.empty()) {
      const Stopwatch stopwatch(steps.preparing);
      const ArrayView result = outlet ? outlet->open(blocks[i]) : outputs_.back().part(0, {0, blocks[i].size()});
      if (outlet) touch_pages(result);
      block = through_stages(blocks[i], block, result);
      from.emptied = queue.record();
    }
    const Stopwatch stopwatch(steps.projecting);
    consume(blocks[i], block);
    if (stages_.empty()) from.emptied = queue.record();
  }
}

Outlet::Outlet(Worker& worker, Sink& sink, Index images) : worker_(worker), sink_(sink), images_(images) {}

ArrayView Outlet::open(Range images) {
  const Stack& output = worker_.work.output;
  if (output.usable_at(worker_.place, worker_.work.reals.sums)) return sink_.array()->part(0, images);
  Buffer& buffer = buffers_[turn_ % worker_.plan.buffers];
  worker_.watch.wait(buffer.writing);
  if (!buffer.memory.data)
    buffer.memory = worker_.queue->allocate({images_, output.shape[1], output.shape[2]}, worker_.work.reals.sums);
  return buffer.memory.part(0, {0, images.size()});
}

void Outlet::close(Range images) {
  const Stack& output = worker_.work.output;
  Buffer& buffer = buffers_[turn_++ % worker_.plan.buffers];
  const ConstArrayView made = buffer.memory.part(0, {0, images.size()});
  if (output.array == worker_.place) {
    if (made.data) convert(*worker_.queue, sink_.array()->part(0, images), made);
    return;
  }
  // While there is more to make, some threads are left to read for it.
  const bool alone = images.end == output.shape[0] || worker_.plan.buffers == 1;
  const Index threads = alone ? thread_count() : thread_count() - thread_count() / 4;
  buffer.writing = std::async(alone ? std::launch::deferred : std::launch::async,
                              [this, &buffer, made, images, threads, ready = worker_.queue->record()] {
                                worker_.watch.guard([&] {
                                  ready->wait();
                                  const Stopwatch stopwatch(buffer.seconds);
                                  worker_.link.store(made, sink_, images.begin, threads);
                                });
                              });
  if (alone) worker_.watch.wait(buffer.writing);
}

void Outlet::finish() {
  for (Buffer& buffer : buffers_) {
    worker_.watch.wait(buffer.writing);
    worker_.timings.writing += std::exchange(buffer.seconds, 0);
  }
}

}  // namespace voxray
