#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backend/backend.hpp"

namespace voxray {

/// The repaired pixels in each row. Any thread may use it.
class RepairCount {
 public:
  explicit RepairCount(Index rows) : by_row_(rows) {}

  /// From a band's counters, which are uint32 on the device and final once the queue gets here. They are fetched only
  /// when asked for, so that a job does not wait for its GPU at the end of every slab.
  void set(Queue& queue, Index first_row, const Array& counters);
  std::vector<Index> by_row() const;
  Index total() const;

 private:
  struct Band {
    Device* device;
    std::shared_ptr<Event> counted;
    Index first_row;
    Array counters;
  };

  mutable std::mutex mutex_;
  mutable std::vector<Band> unread_;
  mutable std::vector<Index> by_row_;
};

}  // namespace voxray
