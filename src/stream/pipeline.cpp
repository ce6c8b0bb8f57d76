#include "stream/pipeline.hpp"

#include <algorithm>
#include <mutex>

#include "backend/devices.hpp"
#include "stream/worker.hpp"

namespace voxray {
namespace {

/// Hands the parts of the output to the workers, in order.
class Dispatcher {
 public:
  Dispatcher(Index images, Index part, const Schedule& schedule, Watch& watch)
      : parts_(split({0, images}, part)), schedule_(schedule), watch_(watch) {}

  std::optional<Range> take() {
    watch_.check();
    while (true) {
      std::unique_lock lock(mutex_);
      if (next_ == parts_.size()) return {};
      const Range part = parts_[next_++];
      if (!schedule_.claim || schedule_.claim(part)) return part;
      lock.unlock();
      watch_.advance(static_cast<double>(part.size()));
    }
  }

 private:
  std::vector<Range> parts_;
  const Schedule& schedule_;
  Watch& watch_;
  std::mutex mutex_;
  std::size_t next_ = 0;
};

/// A job, and the devices that do it.
struct Crew {
  Crew(const Source& source, Stages stages, const Stack& output, Reals reals, const Execution& execution,
       const Schedule& schedule, Sampling sampling = {})
      : work{stack_of(source), std::move(stages), output, reals, schedule.processes, schedule.slab, sampling},
        devices(schedule.devices),
        reserved(source.memory()) {
    const std::array places{work.input.array.value_or(Place{}), output.array.value_or(Place{})};
    if (devices.empty()) devices = open_devices(execution, places);
    if (!places[0].is_host() || !places[1].is_host()) stream = execution.stream;
  }

  Budget budget(const Execution& execution) const {
    return budget_of(execution, devices, reserved,
                     (count(work.input.shape) + count(work.output.shape)) * size_of(work.reals.sums));
  }

  /// Calls `body` for each device: for the first on this thread, which alone may call the monitor.
  Timings run(const Plan& plan, Watch& watch, const std::function<void(Worker&)>& body) const {
    std::vector<Timings> timings(devices.size());
    const auto drive = [&](std::size_t i) {
      watch.guard([&] {
        Worker worker(*devices[i], stream, work, plan, watch);
        const FinishOnError settle(worker.waits ? worker.queue.get() : nullptr);
        body(worker);
        if (worker.waits) worker.queue->finish();
        timings[i] = worker.timings;
      });
    };
    watch.check();
    std::vector<std::future<void>> others;
    for (std::size_t i = 1; i < devices.size(); ++i) others.push_back(std::async(std::launch::async, drive, i));
    drive(0);
    for (std::future<void>& other : others) watch.wait(other);
    watch.finish();
    Timings sum;
    for (const auto step : {&Timings::reading, &Timings::preparing, &Timings::projecting, &Timings::writing})
      for (const Timings& each : timings) sum.*step += each.*step;
    return sum;
  }

  Workload work;
  std::vector<Device*> devices;
  Index reserved;
  std::optional<std::uintptr_t> stream;
};

/// The source as the plan wants it read.
std::shared_ptr<const Source> as_planned(const Source& source, const Plan& plan) {
  const std::shared_ptr<const Source> borrowed(std::shared_ptr<void>(), &source);
  return plan.kept_rows.empty() ? borrowed : keep_in_memory(borrowed, plan.kept_rows, plan.readers);
}

double share(Range part, Range whole) { return static_cast<double>(part.size()) / static_cast<double>(whole.size()); }

/// Rows that have been through the stages, kept on the device: a slab then brings in only those that the one before it
/// did not need.
class HeldRows {
 public:
  HeldRows(Worker& worker, const Scene& scene) : worker_(worker), all_(worker.plan.held_rows) {
    if (!all_.empty())
      memory_ = worker.queue->allocate({scene.views(), all_.size(), scene.columns}, worker.work.reals.arithmetic);
  }

  /// What to bring in, so as to have `rows` of every view.
  Range start(Range rows) {
    wanted_ = rows;
    fresh_ = all_.empty() ? rows : rows_beyond(rows, held_);
    held_ = fresh_ == rows ? rows : hull(rows, held_);
    return fresh_;
  }

  /// Takes a block of what was brought in, and gives all the rows.
  ConstArrayView complete(Range views, ConstArrayView fresh) {
    if (all_.empty()) return fresh;
    const auto band = [&](Range rows) {
      return memory_.part(0, views).part(1, {rows.begin - all_.begin, rows.end - all_.begin});
    };
    worker_.queue->copy(band(fresh_), fresh);
    return band(wanted_);
  }

 private:
  Worker& worker_;
  Range all_, held_, wanted_, fresh_;
  Array memory_;
};

void backproject_slab(Worker& worker, Feed& feed, HeldRows& held, const Scene& scene, Sampling sampling, Range slices,
                      ArrayView slab) {
  const auto thickness = static_cast<double>(slices.size());
  // Stages on stored images keep counts over all views.
  const bool may_skip = worker.work.input.array && worker.plan.held_rows.empty();
  const Range views = may_skip ? views_reached(scene, slices) : Range{0, scene.views()};
  const Range rows = worker.plan.slabs == 1 ? worker.plan.reached_rows : rows_reached(scene, slices, views);
  if (rows.empty()) {
    fill(*worker.queue, slab, 0);
    return worker.watch.advance(thickness);
  }
  std::unique_ptr<Backprojection> kernel;
  const auto plan = [&] {
    kernel = plan_summing(*worker.queue, part_of(scene, slices, rows), sampling, worker.work.reals, slab.shape,
                          worker.plan.block, worker.plan.scratch);
  };
  const auto add = [&](Range some, ConstArrayView block) {
    kernel->run(*worker.queue, held.complete(some, block), some, slab,
                some.begin == views.begin ? Write::replace : Write::add);
    worker.watch.advance(thickness * share(some, views));
  };
  feed.run(views, held.start(rows), add, plan);
}

/// The device holds the whole volume.
void project_whole(Worker& worker, Feed& feed, Outlet& outlet, Dispatcher& dispatcher, const Scene& scene,
                   Sampling sampling) {
  std::optional<Range> views = dispatcher.take();
  if (!views) return;
  feed.run({0, scene.volume[0]}, {0, scene.volume[1]}, [&](Range /*slices*/, ConstArrayView volume) {
    const auto kernel = worker.queue->projection(scene, sampling, volume.dtype, worker.plan.scratch);
    for (std::shared_ptr<Event> earlier; views; views = dispatcher.take()) {
      kernel->run(*worker.queue, volume, *views, outlet.open(*views), Write::replace);
      outlet.close(*views);
      if (earlier && worker.waits) earlier->wait();
      earlier = worker.queue->record();
      worker.watch.advance(static_cast<double>(views->size()));
    }
  });
}

/// The slabs stream past a block of views, and each adds its share.
void project_slabs(Worker& worker, Feed& feed, const Scene& whole, Sampling sampling, Range views, ArrayView block) {
  const Scene scene = with_views(whole, views);
  const Range all{0, views.size()}, slices = slices_reached(scene, {0, scene.rows}, all);
  fill(*worker.queue, block, 0);
  feed.run(slices, {0, scene.volume[1]}, [&](Range some, ConstArrayView slab) {
    if (const Range rows = rows_reached(scene, some, all); !rows.empty())
      worker.queue->projection(part_of(scene, some, rows), sampling, slab.dtype, worker.plan.scratch)
          ->run(*worker.queue, slab, all, block.part(1, rows), Write::add);
    worker.watch.advance(static_cast<double>(views.size()) * share(some, slices));
  });
}

/// One pass on the first device. `body` gets what it needs to start it.
void run_pass(const ViewStream& views, Range rows, const Stack& output, DType dtype, const Execution& execution,
              const std::function<void(Worker&, Feed&)>& body) {
  Crew crew(*views.source, views.stages, output, dtype, execution, {});
  crew.devices.resize(1);
  const Plan plan = cut_pass(crew.work, rows, crew.budget(execution));
  Watch watch(execution.monitor, "");
  crew.run(plan, watch, [&](Worker& worker) {
    Feed feed(worker, *views.source, plan.block);
    body(worker, feed);
  });
}

}  // namespace

Shape ViewStream::shape() const {
  if (stages.empty()) return source->shape();
  const auto [rows, columns] = stages.back()->output_shape();
  return {source->shape()[0], rows, columns};
}

ViewStream followed_by(ViewStream views, const Stages& stages) {
  views.stages.insert(views.stages.end(), stages.begin(), stages.end());
  return views;
}

Plan plan_backprojection(const ViewStream& views, const Scene& scene, Reals reals, Index alignment,
                         const Execution& execution, const Schedule& schedule) {
  const Stack output{.shape = scene.volume, .dtype = reals.sums, .alignment = std::min(alignment, scene.volume[0])};
  const Crew crew(*views.source, views.stages, output, reals, execution, schedule);
  return cut_backprojection(crew.work, scene, crew.budget(execution));
}

RunReport run_backprojection(const ViewStream& views, const Scene& scene, Sampling sampling, Reals reals, Sink& volume,
                             const Execution& execution, const Schedule& schedule) {
  const Crew crew(*views.source, views.stages, stack_of(volume, scene.volume, reals.sums), reals, execution, schedule,
                  sampling);
  const Plan plan = cut_backprojection(crew.work, scene, crew.budget(execution));
  const auto source = as_planned(*views.source, plan);
  const Index slices = scene.volume[0];
  Watch watch(execution.monitor, schedule.task.empty() ? "back-projecting" : schedule.task,
              static_cast<double>(slices));
  Dispatcher dispatcher(slices, plan.slab, schedule, watch);
  return {plan, crew.run(plan, watch, [&](Worker& worker) {
            Feed feed(worker, *source, plan.block);
            HeldRows held(worker, scene);
            Outlet outlet(worker, volume, plan.slab);
            while (const auto slab = dispatcher.take()) {
              backproject_slab(worker, feed, held, scene, sampling, *slab, outlet.open(*slab));
              outlet.close(*slab);
            }
            outlet.finish();
          })};
}

RunReport run_projection(const Source& volume, const Scene& scene, Sampling sampling, DType dtype, Sink& views,
                         const Execution& execution, const Schedule& schedule) {
  const Shape shape{scene.views(), scene.rows, scene.columns};
  const Crew crew(volume, {}, stack_of(views, shape, dtype), dtype, execution, schedule, sampling);
  const Plan plan = cut_projection(crew.work, scene, crew.budget(execution));
  const auto source = as_planned(volume, plan);
  Watch watch(execution.monitor, schedule.task.empty() ? "projecting" : schedule.task, static_cast<double>(shape[0]));
  Dispatcher dispatcher(shape[0], plan.block, schedule, watch);
  return {plan, crew.run(plan, watch, [&](Worker& worker) {
            Feed feed(worker, *source, plan.slab);
            Outlet outlet(worker, views, plan.block);
            if (plan.slabs == 1) project_whole(worker, feed, outlet, dispatcher, scene, sampling);
            while (const auto block = dispatcher.take()) {
              project_slabs(worker, feed, scene, sampling, *block, outlet.open(*block));
              outlet.close(*block);
            }
            outlet.finish();
          })};
}

void run_stages(const ViewStream& views, Range rows, DType dtype, Sink& sink, const Execution& execution) {
  const Shape shape{views.shape()[0], rows.size(), views.shape()[2]};
  run_pass(views, rows, stack_of(sink, shape, dtype), dtype, execution, [&](Worker& worker, Feed& feed) {
    Outlet outlet(worker, sink, worker.plan.block);
    feed.pour({0, shape[0]}, rows, outlet);
    outlet.finish();
  });
}

void for_each_block(const ViewStream& views, Range rows, DType dtype, const BlockConsumer& consume,
                    const Execution& execution) {
  run_pass(views, rows, {.in_memory = true}, dtype, execution, [&](Worker& worker, Feed& feed) {
    feed.run({0, views.shape()[0]}, rows, [&](Range some, ConstArrayView block) {
      consume(*worker.queue, some, block);
      worker.watch.check();
    });
    worker.queue->finish();
  });
}

}  // namespace voxray
