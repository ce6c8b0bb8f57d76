#include "recon/projector/workspace.hpp"

#include <algorithm>
#include <utility>

#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "stream/transfer.hpp"

namespace voxray {

void add_to(Queue& queue, ArrayView to, double factor, ConstArrayView other) {
  with_real(to.dtype, [&]<class T>(T) { queue.map(to.shape, AddScaled<T>{to, static_cast<T>(factor), other}); });
}

Workspace::Workspace(Scene scene, const ProjectorOptions& options, DType dtype, Needs needs, const Execution& execution,
                     std::span<const Place> places, Watch& watch)
    : options_(options), pair_(std::move(scene), options), dtype_(dtype), watch_(watch) {
  const std::vector<Device*> devices = open_devices(execution, places);
  execution_ = {.memory = execution.memory, .device_memory = execution.device_memory};
  execution_.device.clear();
  for (const Device* device : devices)
    execution_.device += device->place().is_host() ? "cpu," : describe(device->place()) + ",";
  execution_.monitor.cancelled = [&watch] { return watch.check(), false; };

  const auto gpu = std::ranges::find_if(devices, [](const Device* device) { return !device->place().is_host(); });
  place_vectors(needs, execution, gpu == devices.end() ? *devices.front() : **gpu);
  ones_ = allocate({1, 1, std::max(pair_.scene.volume[2], pair_.scene.columns)}, 1);
}

void Workspace::place_vectors(Needs needs, const Execution& execution, Device& first) {
  const Index bytes =
      (needs.volumes * count(pair_.scene.volume) + needs.projections * count(pair_.projections())) * size_of(dtype_);
  const Index spare = memory_at(execution, first) - bytes;
  if (spare >= Kernels::least_memory(pair_, dtype_)) {
    kernels_.emplace(pair_, first, dtype_, spare);
    Index& cap = first.place().is_host() ? execution_.memory : execution_.device_memory;
    if (cap > 0) cap -= bytes;
    return;
  }
  const Index host = host_budget(execution), capped = std::max<Index>(0, bytes - uncounted_bytes);
  if (capped >= host)
    fail<OutOfMemory>(
        "this method holds {} volumes and {} sets of projections, {} in all, and {} of memory can be had; allow more, "
        "bin the images or take fewer slices",
        needs.volumes, needs.projections, describe_bytes(bytes), describe_bytes(host));
  if (execution_.memory > 0) execution_.memory -= capped;
  host_queue_ = cpu_device().queue();
}

Array Workspace::allocate(const Shape& shape, std::optional<double> value) const {
  Array array = queue().allocate(shape, dtype_);
  if (value) fill(queue(), array, *value);
  return array;
}

ConstArrayView Workspace::or_ones(const Array& array) const {
  return array.data ? ConstArrayView(array) : ConstArrayView{ones_.data, dtype_, ones_.shape, {0, 0, 1}, ones_.place};
}

Tally Workspace::moments(ConstArrayView vector, const Array& weights) const {
  return with_real(dtype_, [&]<class T>(T) {
    return weights.data ? queue().reduce(vector.shape, Products<T>{vector, or_ones(), weights})
                        : queue().reduce(vector.shape, Moments<T>{vector});
  });
}

void Workspace::project(ConstArrayView volume, Range views, ArrayView projections) {
  if (kernels_) return kernels_->project(queue(), volume, views, projections.part(0, views), watch_);
  Pair(with_views(scene(), views), options_).project(volume, projections.part(0, views), execution_);
  watch_.advance(static_cast<double>(views.size()));
}

void Workspace::backproject(ConstArrayView projections, Range views, ArrayView volume) {
  if (kernels_) return kernels_->backproject(queue(), projections.part(0, views), views, volume, watch_);
  Pair(with_views(scene(), views), options_).backproject(projections.part(0, views), volume, execution_);
  watch_.advance(static_cast<double>(views.size()));
}

void Workspace::copy(ArrayView to, ConstArrayView from) const {
  transfer(queue(), to, from, dtype_, execution_);
  queue().finish();
}

}  // namespace voxray
