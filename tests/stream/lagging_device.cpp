#include "stream/lagging_device.hpp"

#include <cstring>
#include <future>
#include <thread>
#include <utility>

#include "backend/common/convert.hpp"
#include "backend/common/functor_list.hpp"
#include "backend/devices.hpp"

namespace voxray::testing {
namespace {

struct Marker final : Event {
  explicit Marker(std::shared_future<void> passed) : passed(std::move(passed)) {}
  void wait() const override { passed.wait(); }

  std::shared_future<void> passed;
};

class LaggingQueue final : public Queue {
 public:
  explicit LaggingQueue(LaggingDevice& device) : device_(device) {
    later([](Queue&) {});
  }
  ~LaggingQueue() override { last_.wait(); }

  /// Does `work` after all that came before.
  void later(std::function<void(Queue&)> work) {
    last_ = std::async(std::launch::async, [before = last_, work = std::move(work)]() mutable {
      if (before.valid()) std::exchange(before, {}).wait();
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      std::exchange(work, {})(*cpu_device().queue());
    });
  }

  Device& device() const override { return device_; }

  Array allocate(const Shape& shape, DType dtype) override {
    const Array memory(shape, dtype);
    const auto spoil = [memory](Queue&) { std::memset(memory.data, 0xFF, memory.bytes()); };
    later(spoil);
    device_.peak = std::max<Index>(device_.peak, device_.held += memory.bytes());
    const auto give_back = [this, spoil, bytes = memory.bytes()](void*) {
      device_.held -= bytes;
      later(spoil);
    };
    return {std::shared_ptr<void>(memory.data, give_back), shape, dtype, device_.place()};
  }

  void copy(ArrayView to, ConstArrayView from) override {
    later([=](Queue& cpu) { cpu.copy(to, from); });
  }

  std::unique_ptr<Convolution> convolution(const Shape&, DType, std::span<const double>) override {
    throw Error("the lagging device has no convolution");
  }

  std::unique_ptr<Projection> projection(const Scene& scene, Sampling sampling, DType dtype, Index scratch) override {
    return std::make_unique<Lagging<Projection>>(cpu_device().queue()->projection(scene, sampling, dtype, scratch));
  }

  std::unique_ptr<Backprojection> backprojection(const Scene& scene, Sampling sampling, DType dtype, Index views,
                                                 Index scratch) override {
    return std::make_unique<Lagging<Backprojection>>(
        cpu_device().queue()->backprojection(scene, sampling, dtype, views, scratch));
  }

  std::shared_ptr<Event> record() override { return std::make_shared<Marker>(last_); }
  void wait(const Event& event) override {
    later([marker = dynamic_cast<const Marker&>(event)](Queue&) { marker.wait(); });
  }
  void finish() override { last_.wait(); }

 private:
  template <class Kernel>
  struct Lagging final : Kernel {
    explicit Lagging(std::shared_ptr<Kernel> kernel) : kernel(std::move(kernel)) {}
    void run(Queue& queue, ConstArrayView from, Range views, ArrayView to, Write write) override {
      dynamic_cast<LaggingQueue&>(queue).later(
          [=, kept = kernel](Queue& cpu) { kept->run(cpu, from, views, to, write); });
    }

    std::shared_ptr<Kernel> kernel;
  };

  void run_map(const Shape& extent, const std::type_info& type, const void* erased) override {
    FunctorList<Convert<float>, Convert<double>, Fill>::dispatch(
        type, erased, [&](const auto& functor) { later([=](Queue& cpu) { cpu.map(extent, functor); }); });
  }

  PendingTally run_reduction(const Shape&, const std::type_info&, const void*) override {
    throw Error("the lagging device has no reductions");
  }

  LaggingDevice& device_;
  std::shared_future<void> last_;
};

}  // namespace

Index LaggingDevice::free_memory() const {
  if (memory_ == 0) throw Error("the device is taken");
  return memory_ - held;
}

std::unique_ptr<Queue> LaggingDevice::queue(std::optional<std::uintptr_t> /*stream*/) {
  return std::make_unique<LaggingQueue>(*this);
}

std::shared_ptr<void> LaggingDevice::staging(Index bytes) { return cpu_device().staging(bytes); }

}  // namespace voxray::testing
