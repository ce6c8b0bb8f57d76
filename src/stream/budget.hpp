// What the planner is told: the job's two ends, and the memory there is.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "stream/source.hpp"
#include "stream/stage.hpp"

namespace voxray {

/// The memory that a job may take, in bytes.
struct Budget {
  struct Worker {
    Place place;
    Index memory = 0;  ///< The CPU's must also fit in `host`.
  };
  std::vector<Worker> workers;
  Index host = 0;
  Index threads = 1;
};

/// So much of a job's whole arrays is part of the fixed overhead that docs/large-jobs.md states, and not under the cap.
inline constexpr Index uncounted_bytes = 64'000'000;

inline constexpr Index any_size = std::numeric_limits<Index>::max();

/// Asking takes longer than a small job does, so an answer serves for a second, for jobs that are far below it.
Index free_memory(const Device& device, Index job_bytes);
/// The cap, or most of what is free.
Index host_budget(const Execution& execution, Index job_bytes = any_size);
/// The same for one device. Both caps bind the CPU.
Index memory_at(const Execution& execution, const Device& device);
/// Less the host memory that a source has `reserved`, for a job whose two ends take `job_bytes`.
Budget budget_of(const Execution& execution, std::span<Device* const> devices, Index reserved, Index job_bytes);

/// What the planner knows of a source or a sink.
struct Stack {
  Shape shape{};
  DType dtype = DType::float32;
  bool in_memory = false;
  std::optional<Place> array;  ///< Where it lies, if it is an array.
  bool dense_rows = true;      ///< It has a contiguous last axis and no negative stride.
  Index alignment = 1;         ///< Of a sink.
  Index together = 1;          ///< The images in one of a source's chunks.
  bool compressed = false;

  Index row_bytes() const { return shape[2] * size_of(dtype); }
  Index image_bytes() const { return shape[1] * row_bytes(); }
  /// Whether kernels on the device at `place` can work on it as it is.
  bool usable_at(Place place, DType working) const { return array == place && dtype == working && dense_rows; }
};

Stack stack_of(ConstArrayView array);
Stack stack_of(const Source& source);
/// A sink that is no array takes images of `shape` and `dtype`.
Stack stack_of(Sink& sink, const Shape& shape, DType dtype);

/// Whether a band of a source that is not in memory would fit there, and leave room to work.
bool worth_keeping(const Stack& source, Range rows, const Budget& budget);

/// How many threads may read, or write, for each worker, and the host memory that each of them takes.
Index readers_of(const Stack& source, const Budget& budget);
Index writers_of(const Stack& sink, const Budget& budget);
Index bytes_per_reader(const Stack& source);
Index bytes_per_writer(const Stack& sink);

}  // namespace voxray
