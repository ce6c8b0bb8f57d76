// What a back end implements. Every algorithm is written once, against this.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <typeinfo>

#include "backend/common/tally.hpp"
#include "geometry/scene.hpp"
#include "voxray/array.hpp"
#include "voxray/execution.hpp"

namespace voxray {

class Device;
class Queue;

/// A point in a queue's work.
class Event {
 public:
  virtual ~Event() = default;
  /// Blocks until the work before it is done. Any thread may call this.
  virtual void wait() const = 0;
};

// A plan holds its tables and scratch memory, and allocates nothing when it runs. It may run on any queue of its
// device, but its runs must not overlap, and those on other queues than its own must be over before it is destroyed.
// Its arrays lie on the device, have the plan's type (float32 or float64) and a contiguous last axis, and are
// not empty.

/// Circular convolution of images with a fixed, real and even kernel.
class Convolution {
 public:
  virtual ~Convolution() = default;
  /// In place, on a contiguous array of at most the planned number of images.
  virtual void run(Queue& queue, ArrayView images) = 0;
  /// For a plan that filters rows: `out` gets the first columns of each of the contiguous `rows`, which are spoilt. The
  /// two agree in their first two sizes.
  virtual void run_into(Queue& queue, ArrayView rows, ArrayView out);
};

/// How a volume and its projections are related.
struct Sampling {
  enum class Kind {
    /// Backwards, the bilinear sample where each voxel lands, times the pose's weight / depth^2.
    voxel_driven,
    /// Line integrals in mm, from a bilinear sample in each plane across the ray's `major_axis`.
    joseph,
    /// Line integrals in mm, from trilinear samples `step` voxels apart, one of them at the point of the ray's line
    /// that is nearest (in voxels) to the scene's anchor.
    interpolated,
    /// The same, but each sample is of the nearest voxel. Ties go to the higher index.
    nearest
  };
  Kind kind = Kind::voxel_driven;
  double step = 0.5;
};

enum class Write { replace, add };

/// The projections hold the views in `views` alone, with the scene's rows and columns. The same call gives the same
/// bits every time.
class Projection {
 public:
  virtual ~Projection() = default;
  virtual void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) = 0;
  /// For a scene of one slice and one row: `run` on each of any number of slices, and the row of the same number.
  /// This may allocate four times the memory of `slices`.
  virtual void run_stack(Queue& queue, ConstArrayView slices, Range views, ArrayView rows, Write write);
};

/// The transpose of Projection.
class Backprojection {
 public:
  virtual ~Backprojection() = default;
  virtual void run(Queue& queue, ConstArrayView projections, Range views, ArrayView volume, Write write) = 0;
  /// As for Projection. This may allocate four times the memory of `rows`.
  virtual void run_stack(Queue& queue, ConstArrayView rows, Range views, ArrayView slices, Write write);
};

/// Waits for a reduction, and gives its result. It must not outlive the queue.
using PendingTally = std::function<Tally()>;

/// Work that is done in order. On a GPU it is only queued when a call returns; on the CPU it is done, on every core.
/// One thread at a time may use a queue.
class Queue {
 public:
  virtual ~Queue() = default;
  virtual Device& device() const = 0;

  /// Uninitialised device memory, given back in this queue's order. Throws OutOfMemory.
  virtual Array allocate(const Shape& shape, DType dtype) = 0;

  /// Copies between arrays of one type and shape, each on the host or on this device, with contiguous last axes and no
  /// negative strides. Memory from `Device::staging` is in use until the queue gets there; other host memory is done
  /// with on return, but is several times slower.
  virtual void copy(ArrayView to, ConstArrayView from) = 0;

  /// Calls `functor(k, j, i)` for every index of `extent`, in any order. common/functors.hpp must list its type.
  template <class Functor>
  void map(const Shape& extent, const Functor& functor) {
    run_map(extent, typeid(Functor), &functor);
  }

  /// Gathers the Tally that `functor(k, j, i)` returns for every index, in a fixed order, and waits for the result.
  template <class Functor>
  Tally reduce(const Shape& extent, const Functor& functor) {
    return start_reduction(extent, functor)();
  }

  /// The same without the wait, so that more work can be queued first. One result may be pending at a time.
  template <class Functor>
  PendingTally start_reduction(const Shape& extent, const Functor& functor) {
    return run_reduction(extent, typeid(Functor), &functor);
  }

  /// Sets a contiguous array to zero.
  virtual void clear(ArrayView array);

  /// For up to `shape[0]` images of `shape[1]` x `shape[2]`; with one row, that filters rows. `response` is the gain at
  /// each frequency, [shape[1]][shape[2] / 2 + 1] in the FFT's order, on the host. Sizes come from `fft_size`.
  /// The plan takes up to twice the images' memory.
  virtual std::unique_ptr<Convolution> convolution(const Shape& shape, DType dtype,
                                                   std::span<const double> response) = 0;

  /// These plans take `scratch_bytes` of memory at most, beyond their poses; see ScratchNeed.
  virtual std::unique_ptr<Projection> projection(const Scene& scene, Sampling sampling, DType dtype,
                                                 Index scratch_bytes) = 0;
  /// A run covers up to `views` views.
  virtual std::unique_ptr<Backprojection> backprojection(const Scene& scene, Sampling sampling, DType dtype,
                                                         Index views, Index scratch_bytes) = 0;

  virtual std::shared_ptr<Event> record() = 0;
  /// Holds later work back until an event of any queue of this device has passed.
  virtual void wait(const Event& event) = 0;
  /// Blocks until all the work is done.
  virtual void finish() = 0;

 private:
  virtual void run_map(const Shape& extent, const std::type_info& type, const void* functor) = 0;
  virtual PendingTally run_reduction(const Shape& extent, const std::type_info& type, const void* functor) = 0;
};

/// A processor and its memory. Any thread may use it.
class Device {
 public:
  virtual ~Device() = default;
  virtual DeviceInfo info() const = 0;
  virtual Place place() const = 0;
  /// What `Queue::allocate` could get now.
  virtual Index free_memory() const = 0;

  /// A new queue, or one on the caller's stream. What is made on the latter must go before the caller's call returns.
  virtual std::unique_ptr<Queue> queue(std::optional<std::uintptr_t> stream = {}) = 0;

  /// Host memory that this device copies at full speed. It is slow to get, so blocks are kept for reuse: ask for few
  /// sizes, and tens of MB each at most.
  virtual std::shared_ptr<void> staging(Index bytes) = 0;

  /// Frees whatever is kept for reuse.
  virtual void release() = 0;
};

/// The scratch memory that a plan on any device can work in, and the most that it gains from.
struct ScratchNeed {
  Index least, ample;
};
ScratchNeed projection_scratch(const Shape& volume, DType dtype);
ScratchNeed backprojection_scratch(const Shape& projections, DType dtype);

/// The smallest even size from `n` up that every back end transforms quickly.
Index fft_size(Index n);

/// Whether a float holds every value of the type exactly.
bool fits_float(DType dtype);
/// to = from, between any types and strides, both on the queue's device.
void convert(Queue& queue, ArrayView to, ConstArrayView from);
void fill(Queue& queue, ArrayView to, double value);

/// A copy of a small host array on the queue's device.
Array upload(Queue& queue, ConstArrayView table);

template <class T>
Array upload(Queue& queue, std::span<const T> table) {
  return upload(queue, view_of(table.data(), {1, 1, static_cast<Index>(table.size())}));
}

/// A copy of plain structs on the queue's device, as bytes.
template <class T>
Array upload_bytes(Queue& queue, std::span<const T> table) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(table.data());
  return upload(queue, std::span(bytes, table.size_bytes()));
}

}  // namespace voxray
