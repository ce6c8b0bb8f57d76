#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "stream/planner.hpp"
#include "stream/watch.hpp"

namespace voxray {

/// For destructors. `queue` may be null.
void finish_quietly(Queue* queue) noexcept;

/// Keeps an exception from leaving while a queue still works on the caller's arrays.
class FinishOnError {
 public:
  explicit FinishOnError(Queue* queue) : queue_(queue) {}
  ~FinishOnError() {
    if (std::uncaught_exceptions() > 0) finish_quietly(queue_);
  }

 private:
  Queue* queue_;
};

/// Moves images between sources or sinks and one device, on many threads. For a GPU they pass through a ring of pinned
/// buffers, and each direction has a queue of its own. One load and several stores may run at once.
class Link {
 public:
  Link(Device& device, const Plan& plan, Watch& watch) : device_(device), plan_(plan), watch_(watch) {}
  ~Link() { drain(); }

  /// Fills the contiguous array `to` with a band of the images from `first` on. It is full when the event has passed;
  /// on the CPU there is none. This thread may call `meanwhile` while others read, any number of times.
  std::shared_ptr<Event> load(const Source& source, Index first, Range rows, ArrayView to,
                              const std::function<void()>& meanwhile);

  /// Hands the sink a contiguous array, which must be ready, as the images from `first` on.
  void store(ConstArrayView from, Sink& sink, Index first, Index threads);

  /// Waits until no load is under way.
  void drain() const noexcept { finish_quietly(up_.queue.get()); }

 private:
  struct Slot {
    void* memory;
    std::shared_ptr<Event> busy_until;
  };

  struct Direction {
    std::mutex mutex;
    std::unique_ptr<Queue> queue;
  };

  void load_pieces(const Source& source, Index first, Range rows, ArrayView to, Index threads,
                   const std::function<void()>& meanwhile = {});
  void store_in_array(ConstArrayView from, ArrayView to, Index threads);

  /// Each passes a piece that fits in a slot to or from the device. `use` gets the pinned memory.
  void send(ArrayView to, const std::function<void(ArrayView)>& use);
  void fetch(ConstArrayView from, const std::function<void(ArrayView)>& use);

  std::shared_ptr<Event> copy(Direction& direction, ArrayView to, ConstArrayView from);
  Slot take_slot();
  void give_back(Slot slot);

  Device& device_;
  const Plan& plan_;
  Watch& watch_;
  Direction up_, down_;
  std::mutex ring_mutex_;
  std::vector<std::shared_ptr<void>> pinned_;
  std::deque<Slot> ring_;
};

}  // namespace voxray
