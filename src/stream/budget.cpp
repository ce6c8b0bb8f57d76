#include "stream/budget.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <map>

#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "core/parallel.hpp"

namespace voxray {
namespace {

constexpr Index no_limit = std::numeric_limits<Index>::max();

/// The rest is left to allocators, libraries and other programs.
Index most_of(Index free) { return free / 8 * 7; }

Index or_no_limit(Index cap, const char* name) {
  require(cap >= 0, "{} must be a number of bytes, or zero for what is free; got {}", name, cap);
  return cap > 0 ? cap : no_limit;
}

Index host_budget(const Execution& execution, Index reserved, Index job_bytes) {
  // What is reserved may or may not have been touched yet, and so have left the free memory.
  const Index free = most_of(free_memory(cpu_device(), job_bytes));
  return std::min(or_no_limit(execution.memory, "memory") - reserved, std::max(free - reserved, free / 4));
}

Index device_budget(const Execution& execution, const Device& device, Index host, Index job_bytes) {
  return std::min(or_no_limit(execution.device_memory, "device_memory"),
                  device.place().is_host() ? host : most_of(free_memory(device, job_bytes)));
}

Index lanes_within(const Budget& budget, Index bytes_each) {
  const Index share = budget.host / 8 / std::max<Index>(1, std::ssize(budget.workers));
  return std::clamp<Index>(share / std::max<Index>(1, bytes_each), 1, budget.threads);
}

}  // namespace

Index free_memory(const Device& device, Index job_bytes) {
  using Clock = std::chrono::steady_clock;
  struct Answer {
    Clock::time_point when;
    Index bytes = 0;
  };
  thread_local std::map<const Device*, Answer> answers;
  Answer& last = answers[&device];
  if (job_bytes > last.bytes / 32 || Clock::now() - last.when > std::chrono::seconds(1))
    last = {Clock::now(), device.free_memory()};
  return last.bytes;
}

Index host_budget(const Execution& execution, Index job_bytes) { return host_budget(execution, 0, job_bytes); }

Index memory_at(const Execution& execution, const Device& device) {
  const Index host = device.place().is_host() ? host_budget(execution) : or_no_limit(execution.memory, "memory");
  return device_budget(execution, device, host, any_size);
}

Budget budget_of(const Execution& execution, std::span<Device* const> devices, Index reserved, Index job_bytes) {
  Budget budget{.host = host_budget(execution, reserved, job_bytes), .threads = thread_count()};
  for (Device* device : devices)
    budget.workers.push_back({device->place(), device_budget(execution, *device, budget.host, job_bytes) /
                                                   std::ranges::count(devices, device)});
  return budget;
}

Stack stack_of(ConstArrayView array) {
  const Shape& strides = array.strides;
  return {.shape = array.shape,
          .dtype = array.dtype,
          .in_memory = true,
          .array = array.place,
          .dense_rows = strides[0] >= 0 && strides[1] >= 0 && (strides[2] == 1 || array.shape[2] == 1)};
}

Stack stack_of(const Source& source) {
  if (const auto array = source.array()) return stack_of(*array);
  return {.shape = source.shape(),
          .dtype = source.dtype(),
          .in_memory = source.memory() > 0,
          .together = source.chunk()[0],
          .compressed = source.is_compressed()};
}

Stack stack_of(Sink& sink, const Shape& shape, DType dtype) {
  if (const auto array = sink.array()) return stack_of(*array);
  return {.shape = shape, .dtype = dtype, .alignment = std::min(sink.alignment(), shape[0])};
}

bool worth_keeping(const Stack& source, Range rows, const Budget& budget) {
  return !source.in_memory && rows.size() * source.row_bytes() <= budget.host / 3 * 2 / source.shape[0];
}

// A reader may decode a whole image to give a band of it, while it holds the compressed one too. A writer may convert
// all that it is given.
Index bytes_per_reader(const Stack& source) {
  return source.in_memory ? 0 : (source.compressed ? 2 : 1) * source.image_bytes();
}
Index bytes_per_writer(const Stack& sink) { return sink.in_memory ? 0 : sink.image_bytes(); }

Index readers_of(const Stack& source, const Budget& budget) { return lanes_within(budget, bytes_per_reader(source)); }
Index writers_of(const Stack& sink, const Budget& budget) { return lanes_within(budget, bytes_per_writer(sink)); }

}  // namespace voxray
