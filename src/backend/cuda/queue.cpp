#include <algorithm>

#include "backend/cuda/runtime.hpp"
#include "core/text.hpp"

namespace voxray::cuda {
namespace {

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(int ordinal) : ordinal_(ordinal) {
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "making an event");
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override {
    const Current current(ordinal_);
    cudaEventDestroy(event_);
  }

  void wait() const override {
    const Current current(ordinal_);
    check(cudaEventSynchronize(event_), "working");
  }
  cudaEvent_t get() const { return event_; }

 private:
  int ordinal_;
  cudaEvent_t event_ = nullptr;
};

/// A copy as `count` runs of `bytes` each.
struct Runs {
  Index count, bytes, to_pitch, from_pitch;
};

/// The copy as one set of equally spaced runs, if it is one.
std::optional<Runs> as_runs(const ArrayView& to, const ConstArrayView& from) {
  const Index size = size_of(to.dtype);
  Runs runs{1, to.shape[2] * size, 0, 0};
  for (const int axis : {1, 0}) {
    const Index n = to.shape[axis], to_step = to.strides[axis] * size, from_step = from.strides[axis] * size;
    if (n == 1) continue;
    if (runs.count > 1) {
      if (to_step != runs.count * runs.to_pitch || from_step != runs.count * runs.from_pitch) return {};
      runs.count *= n;
    } else if (to_step == runs.bytes && from_step == runs.bytes) {
      runs.bytes *= n;
    } else {
      if (std::min(to_step, from_step) < runs.bytes || std::max(to_step, from_step) > INT32_MAX) return {};
      runs = {n, runs.bytes, to_step, from_step};
    }
  }
  return runs;
}

void copy_async(const ArrayView& to, const ConstArrayView& from, cudaStream_t stream) {
  if (const auto runs = as_runs(to, from)) {
    check(runs->count == 1 ? cudaMemcpyAsync(to.data, from.data, runs->bytes, cudaMemcpyDefault, stream)
                           : cudaMemcpy2DAsync(to.data, runs->to_pitch, from.data, runs->from_pitch, runs->bytes,
                                               runs->count, cudaMemcpyDefault, stream),
          "copying");
    return;
  }
  const int axis = to.shape[0] > 1 ? 0 : 1;
  for (Index i = 0; i < to.shape[axis]; ++i) copy_async(to.part(axis, {i, i + 1}), from.part(axis, {i, i + 1}), stream);
}

bool is_pinned(const void* memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, memory), "copying");
  return attributes.type != cudaMemoryTypeUnregistered;
}

}  // namespace

CudaQueue::CudaQueue(CudaGpu& gpu, std::optional<std::uintptr_t> stream) : gpu_(gpu) {
  if (stream) {
    stream_ = {reinterpret_cast<cudaStream_t>(*stream), [](cudaStream_t) {}};  // NOLINT(performance-no-int-to-ptr)
    return;
  }
  const Current current(card().ordinal);
  cudaStream_t own = nullptr;
  check(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking), "making a stream");
  stream_ = {own, [ordinal = card().ordinal](cudaStream_t done) {
               const Current still_current(ordinal);
               cudaStreamDestroy(done);
             }};
}

Array CudaQueue::allocate(const Shape& shape, DType dtype) {
  const Current current(card().ordinal);
  const Index bytes = std::max<Index>(count(shape) * size_of(dtype), 1);
  void* memory = nullptr;
  check(cudaMallocFromPoolAsync(&memory, bytes, gpu_.pool(), stream()),
        ("allocating " + describe_bytes(bytes)).c_str());
  const auto free = [stream = stream_, ordinal = card().ordinal](void* done) {
    const Current still_current(ordinal);
    cudaFreeAsync(done, stream.get());
  };
  return {{memory, free}, shape, dtype, gpu_.place()};
}

void CudaQueue::copy(ArrayView to, ConstArrayView from) {
  if (to.shape != from.shape || to.dtype != from.dtype)
    throw Error("internal error: a copy from " + describe(from.shape) + " to " + describe(to.shape));
  if (count(to.shape) == 0) return;
  const Current current(card().ordinal);
  copy_async(to, from, stream());
  // CUDA has read a pageable source on return, but not one that the caller has pinned.
  const auto is_callers = [&](const ConstArrayView& side) {
    return side.place.is_host() && !gpu_.is_staging(side.data);
  };
  if (is_callers(to) || (is_callers(from) && is_pinned(from.data))) finish();
}

void CudaQueue::clear(ArrayView array) {
  const Current current(card().ordinal);
  check(cudaMemsetAsync(array.data, 0, count(array.shape) * size_of(array.dtype), stream()), "clearing memory");
}

std::shared_ptr<Event> CudaQueue::record() {
  const Current current(card().ordinal);
  auto event = std::make_shared<CudaEvent>(card().ordinal);
  check(cudaEventRecord(event->get(), stream()), "recording an event");
  return event;
}

void CudaQueue::wait(const Event& event) {
  const Current current(card().ordinal);
  check(cudaStreamWaitEvent(stream(), dynamic_cast<const CudaEvent&>(event).get()), "ordering its work");
}

void CudaQueue::finish() {
  const Current current(card().ordinal);
  check(cudaStreamSynchronize(stream()), "working");
}

}  // namespace voxray::cuda
