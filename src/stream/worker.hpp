// One device's share of a job: images come in through a Feed, and go out through an Outlet. A single thread drives
// both. A GPU's queues run behind it, so that it reads the next block while the last is worked on.
#pragma once

#include <array>
#include <future>

#include "stream/link.hpp"
#include "stream/pipeline.hpp"

namespace voxray {

struct Worker {
  /// With a `stream`, the work is queued there and never waited for.
  Worker(Device& device, std::optional<std::uintptr_t> stream, const Workload& work, const Plan& plan, Watch& watch)
      : work(work),
        plan(plan),
        watch(watch),
        place(device.place()),
        waits(!stream),
        queue(device.queue(stream)),
        link(device, plan, watch) {}

  const Workload& work;
  const Plan& plan;
  Watch& watch;
  const Place place;
  const bool waits;
  const std::unique_ptr<Queue> queue;
  Link link;
  Timings timings;
};

class Outlet;

/// Brings blocks of images to the device, and through the stages.
class Feed {
 public:
  Feed(Worker& worker, const Source& source, Index block);
  ~Feed() { worker_.link.drain(); }

  /// Calls `consume` with the band `rows` of each block of `images`. Its last argument stays valid until the next
  /// block. `prepare` is called first, while the first block is on its way.
  void run(Range images, Range rows, const std::function<void(Range images, ConstArrayView block)>& consume,
           const std::function<void()>& prepare = {});

  /// Sends the band `rows` of `images` on to `outlet`. The last stage writes to its memory, which saves a copy.
  void pour(Range images, Range rows, Outlet& outlet);

 private:
  /// Where a block waits, as it is stored, until the device gets to it.
  struct Inlet {
    Array memory;
    ConstArrayView block;
    std::shared_ptr<Event> filled, emptied;
  };

  Inlet& inlet(Index turn) { return inlets_[turn % inlet_count_]; }
  std::future<void> start_loading(Index turn, Range images, Range rows, const std::function<void()>& meanwhile = {});
  void flow(Range images, Range rows, Outlet* outlet, const std::function<void(Range, ConstArrayView)>& consume,
            const std::function<void()>& prepare);
  void start_stages(const std::vector<Range>& bands, bool own_output);
  ConstArrayView through_stages(Range images, ConstArrayView stored, ArrayView result);

  Worker& worker_;
  const Source& source_;
  const Stages stages_;
  const Index block_;
  const bool in_place_;
  const Index inlet_count_;
  std::array<Inlet, 2> inlets_;
  Index turn_ = 0, batch_ = 0;
  std::vector<std::unique_ptr<StageRun>> runs_;
  std::vector<Array> outputs_;
};

/// Takes finished images from the device to the sink, while the next are made.
class Outlet {
 public:
  /// Parts have up to `images` images.
  Outlet(Worker& worker, Sink& sink, Index images);

  /// Where to make these images, on the device and in the type of the sums.
  ArrayView open(Range images);
  /// The work that makes them has been queued.
  void close(Range images);
  /// Waits until the sink has every part.
  void finish();

 private:
  struct Buffer {
    Array memory;
    std::future<void> writing;
    double seconds = 0;
  };

  Worker& worker_;
  Sink& sink_;
  const Index images_;
  std::array<Buffer, 2> buffers_;
  Index turn_ = 0;
};

}  // namespace voxray
