#include "recon/projector/operator.hpp"

#include <algorithm>

#include "backend/devices.hpp"
#include "recon/arguments.hpp"
#include "stream/link.hpp"
#include "stream/transfer.hpp"

namespace voxray {
namespace {

/// Asking how much memory is free takes longer than a small call, so copies up to this size are just made.
constexpr Index small_copy = 64 << 20;

bool is_usable(ConstArrayView array, const Device& device, DType dtype) {
  return stack_of(array).usable_at(device.place(), dtype);
}

/// The arrays of one call.
struct Call {
  Index slices() const { return (direction == Direction::forward ? in.shape : out.shape)[0]; }

  /// Of a stack.
  Call part(Range slices) const {
    const bool forward = direction == Direction::forward;
    return {direction, in.part(forward ? 0 : 1, slices), out.part(forward ? 1 : 0, slices)};
  }

  /// The bytes of those that a device's kernels cannot take as they are.
  Index copies(const Device& device, DType dtype) const {
    const auto elements = [&](ConstArrayView array) {
      return is_usable(array, device, dtype) ? 0 : count(array.shape);
    };
    return (elements(in) + elements(out)) * size_of(dtype);
  }

  Direction direction;
  ConstArrayView in;
  ArrayView out;
};

void run_at_once(Kernels& kernels, Queue& queue, const Call& call, Range views, const Execution& execution,
                 Watch& watch) {
  const DType dtype = working_type(call.out.dtype);
  const auto room_for = [&](ConstArrayView array) {
    return is_usable(array, queue.device(), dtype) ? Array() : allocate_like(queue, array, dtype);
  };
  const Array dense_in = room_for(call.in), dense_out = room_for(call.out);
  if (dense_in.data) transfer(queue, dense_in, call.in, dtype, execution);
  const ConstArrayView from = dense_in.data ? ConstArrayView(dense_in) : call.in;
  const ArrayView to = dense_out.data ? ArrayView(dense_out) : call.out;
  if (call.direction == Direction::forward)
    kernels.project(queue, from, views, to, watch);
  else
    kernels.backproject(queue, from, views, to, watch);
  if (dense_out.data) transfer(queue, call.out, dense_out, dtype, execution);
}

/// A stack in parts of so many slices, or any other call whole.
std::vector<Call> parts_of(const Call& call, const Pair& pair, Index slices) {
  if (call.slices() == pair.scene.volume[0]) return {call};
  std::vector<Call> parts;
  for (const Range some : split({0, call.slices()}, slices)) parts.push_back(call.part(some));
  return parts;
}

void run_with(Kernels& kernels, const Pair& pair, const Call& call, const Execution& execution) {
  const bool on_stream = execution.stream && !call.in.place.is_host();
  const auto callers = on_stream ? kernels.queue().device().queue(execution.stream) : nullptr;
  Queue& queue = callers ? *callers : kernels.queue();
  const FinishOnError settle(callers ? nullptr : &queue);
  const std::vector<Call> parts = parts_of(call, pair, kernels.most_stacked());
  const Range views{0, pair.scene.views()};
  Watch watch(execution.monitor, call.direction == Direction::forward ? "projecting" : "back-projecting",
              static_cast<double>(views.size() * std::ssize(parts)));
  watch.check();
  for (const Call& part : parts) run_at_once(kernels, queue, part, views, execution, watch);
  if (!callers) queue.finish();
  watch.finish();
}

}  // namespace

void Operator::run(Direction direction, ConstArrayView in, ArrayView out, const Execution& execution) {
  const Call call{direction, in, out};
  const std::vector<Device*> devices = open_devices(execution, std::array{in.place, out.place});
  const Setting setting{devices.front(), working_type(out.dtype), execution.memory, execution.device_memory};
  const bool stack = call.slices() != pair_.scene.volume[0];
  const Index copies = (stack ? call.part({0, 1}) : call).copies(*setting.device, setting.dtype);
  const bool at_hand = in.place == setting.device->place() || (in.place.is_host() && copies <= small_transfer);
  if (devices.size() == 1 && in.place == out.place && at_hand)
    if (std::unique_ptr<Kernels> kernels = take_kernels(setting, copies, execution)) {
      run_with(*kernels, pair_, call, execution);
      const std::scoped_lock lock(mutex_);
      kept_.emplace_back(setting, std::move(kernels));
      return;
    }
  for (const Call& part : parts_of(call, pair_, 1))
    if (direction == Direction::forward)
      pair_.project(part.in, part.out, execution);
    else
      pair_.backproject(part.in, part.out, execution);
}

std::unique_ptr<Kernels> Operator::take_kernels(const Setting& setting, Index copies, const Execution& execution) {
  std::unique_ptr<Kernels> kernels = take_kept(setting);
  if (kernels && copies <= small_copy) return kernels;
  const Index memory = (memory_at(execution, *setting.device) - copies) / 2;
  if (memory < Kernels::least_memory(pair_, setting.dtype)) return {};
  return kernels ? std::move(kernels) : std::make_unique<Kernels>(pair_, *setting.device, setting.dtype, memory);
}

std::unique_ptr<Kernels> Operator::take_kept(const Setting& setting) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(kept_, setting, &Kept::first);
  if (found == kept_.end()) {
    // Memory is not held for settings that have gone out of use.
    std::erase_if(kept_, [&](const Kept& each) {
      return each.first.device == setting.device && each.first.dtype == setting.dtype;
    });
    return {};
  }
  std::unique_ptr<Kernels> kernels = std::move(found->second);
  kept_.erase(found);
  return kernels;
}

}  // namespace voxray
