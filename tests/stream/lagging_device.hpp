#pragma once

#include <atomic>

#include "backend/backend.hpp"

namespace voxray::testing {

/// Stands in for a GPU, so that the pipeline's overlap is tested without one. Each queue is a thread that does the
/// CPU's work some time after it was asked to, so a missing wait gives wrong numbers. It counts its memory.
class LaggingDevice final : public Device {
 public:
  explicit LaggingDevice(Index memory = Index{1} << 30) : memory_(memory) {}

  DeviceInfo info() const override { return {"cuda:99", "lagging", memory_}; }
  Place place() const override { return {99}; }
  /// A device with no memory fails to start.
  Index free_memory() const override;
  std::unique_ptr<Queue> queue(std::optional<std::uintptr_t> stream) override;
  std::shared_ptr<void> staging(Index bytes) override;
  void release() override {}

  std::atomic<Index> held = 0, peak = 0;

 private:
  Index memory_;
};

}  // namespace voxray::testing
