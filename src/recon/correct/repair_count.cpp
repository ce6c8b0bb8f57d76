#include "recon/correct/repair_count.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace voxray {

void RepairCount::set(Queue& queue, Index first_row, const Array& counters) {
  const std::scoped_lock lock(mutex_);
  unread_.push_back({&queue.device(), queue.record(), first_row, counters});
}

std::vector<Index> RepairCount::by_row() const {
  const std::scoped_lock lock(mutex_);
  for (const Band& band : std::exchange(unread_, {})) {
    std::vector<std::uint32_t> counts(count(band.counters.shape));
    band.counted->wait();
    band.device->queue()->copy(view_of(counts.data(), band.counters.shape), band.counters);
    std::ranges::copy(counts, by_row_.begin() + band.first_row);
  }
  return by_row_;
}

Index RepairCount::total() const {
  const std::vector<Index> counts = by_row();
  return std::reduce(counts.begin(), counts.end());
}

}  // namespace voxray
