#include "backend/cpu/targets.hpp"

#include <fmt/core.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/plans.hpp"
#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"

namespace voxray {
namespace {

/// The CPU's work is done when a call returns.
struct PastEvent final : Event {
  void wait() const override {}
};

class CpuQueue final : public Queue {
 public:
  Device& device() const override { return cpu_device(); }

  Array allocate(const Shape& shape, DType dtype) override { return Array(shape, dtype); }

  void copy(ArrayView to, ConstArrayView from) override {
    if (to.shape != from.shape || to.dtype != from.dtype) throw Error("internal error: a copy between unlike arrays");
    if (count(to.shape) == 0) return;
    constexpr Index task_bytes = 1 << 18;
    const Index size = size_of(to.dtype), row_bytes = to.shape[2] * size, rows = to.shape[0] * to.shape[1];
    const Index rows_per_task = ceil_div(task_bytes, row_bytes);
    parallel_for(ceil_div(rows, rows_per_task), [&](Index task) {
      for (Index row = task * rows_per_task; row < std::min(rows, (task + 1) * rows_per_task); ++row) {
        const Index k = row / to.shape[1], j = row % to.shape[1];
        std::memmove(static_cast<std::byte*>(to.data) + (k * to.strides[0] + j * to.strides[1]) * size,
                     static_cast<const std::byte*>(from.data) + (k * from.strides[0] + j * from.strides[1]) * size,
                     row_bytes);
      }
    });
  }

  std::unique_ptr<Convolution> convolution(const Shape& shape, DType dtype, std::span<const double> response) override {
    return cpu::convolution(shape, dtype, response);
  }

  std::unique_ptr<Projection> projection(const Scene& scene, Sampling sampling, DType dtype,
                                         Index scratch_bytes) override {
    return cpu::projection(*this, scene, sampling, dtype, scratch_bytes);
  }

  std::unique_ptr<Backprojection> backprojection(const Scene& scene, Sampling sampling, DType dtype, Index views,
                                                 Index scratch_bytes) override {
    return cpu::backprojection(*this, scene, sampling, dtype, views, scratch_bytes);
  }

  std::shared_ptr<Event> record() override { return past_; }
  void wait(const Event& event) override { event.wait(); }
  void finish() override {}

 private:
  void run_map(const Shape& extent, const std::type_info& type, const void* functor) override {
    cpu::map(extent, type, functor);
  }

  PendingTally run_reduction(const Shape& extent, const std::type_info& type, const void* functor) override {
    return [tally = cpu::reduce(extent, type, functor)] { return tally; };
  }

  std::shared_ptr<Event> past_ = std::make_shared<PastEvent>();
};

class CpuDevice final : public Device {
 public:
  CpuDevice() {
    const char* setting = std::getenv("VOXRAY_SIMD");
    if (!setting || !*setting) return;
    const std::string_view most = setting;
    require(most == "avx2" || most == "none", "VOXRAY_SIMD must be avx2 or none, got \"{}\"", most);
    // Better targets have lower bits.
    hwy::DisableTargets((most == "avx2" ? HWY_AVX2 : HWY_STATIC_TARGET) - 1);
  }

  DeviceInfo info() const override {
    const auto best = hwy::SupportedAndGeneratedTargets().front();
    const char* instructions = best == HWY_AVX3                           ? "AVX-512"
                               : best == HWY_SCALAR || best == HWY_EMU128 ? "no SIMD"
                                                                          : hwy::TargetName(best);
    return {"cpu", fmt::format("{} thread{}, {}", thread_count(), thread_count() == 1 ? "" : "s", instructions),
            host_memory().total};
  }

  Place place() const override { return {}; }
  Index free_memory() const override { return host_memory().free; }

  std::unique_ptr<Queue> queue(std::optional<std::uintptr_t> /*stream*/) override {
    return std::make_unique<CpuQueue>();
  }

  std::shared_ptr<void> staging(Index bytes) override {
    const auto block = std::make_shared<Array>(Shape{1, 1, bytes}, DType::uint8);
    return {block, block->data};
  }

  void release() override {}
};

}  // namespace

Device& cpu_device() {
  static CpuDevice device;
  return device;
}

}  // namespace voxray
