#pragma once

#include <algorithm>
#include <mutex>

#include "stream/stage.hpp"

namespace voxray {

class NonFiniteCount {
 public:
  explicit NonFiniteCount(Index rows) : by_row_(rows) {}

  void set(Index first_row, std::span<const std::uint32_t> counts) {
    const std::scoped_lock lock(mutex_);
    std::ranges::copy(counts, by_row_.begin() + first_row);
  }
  std::vector<Index> by_row() const { return by_row_; }

 private:
  std::mutex mutex_;
  std::vector<Index> by_row_;
};

template <class Function>
std::unique_ptr<StageRun> run_from(Function function) {
  struct Run final : StageRun {
    Function body;
    explicit Run(Function&& given) : body(std::move(given)) {}
    void run(Queue& queue, Range views, ConstArrayView in, ArrayView out) override { body(queue, views, in, out); }
  };
  return std::make_unique<Run>(std::move(function));
}

}  // namespace voxray
