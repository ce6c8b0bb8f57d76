// Cuts a job into slabs and view blocks: of the ways that fit, the one that should be quickest. These are pure
// functions. Each throws OutOfMemory when even the smallest pieces do not fit.
#pragma once

#include <vector>

#include "stream/stage.hpp"

namespace voxray {

struct Plan {
  Index slab = 0;   ///< Slices in a slab; the last slab may have fewer.
  Index slabs = 0;  ///< How many there are.
  Index block = 0;  ///< Views that are read and projected together.
  Index batch = 0;  ///< Views that go through the stages together.
  Index rows = 0;   ///< The most rows of a stored image that one slab reads.

  bool read_once = false;  ///< No stored row is read twice.
  bool keep_scan = false;  ///< For that, the run keeps the scan in host memory.
  Index buffers = 1;       ///< With two on a device, one part of the output is written while the next is made.
  Index scratch = 0;       ///< Bytes for a kernel's own use.
  Index slot = 0;          ///< Bytes in one of a GPU's pinned buffers.
  Index lanes = 1;         ///< Threads that read or write for one device.

  Index device_bytes = 0;  ///< The most that any GPU holds.
  Index host_bytes = 0;    ///< The most that the host holds, the CPU's working memory included.
};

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

/// What the planner knows of a source or a sink.
struct Stack {
  Shape shape{};
  DType dtype = DType::float32;
  bool in_memory = false;
  std::optional<Place> array;  ///< Where it lies, if it is an array.
  bool dense_rows = true;      ///< The array has a contiguous last axis and no negative stride.
  Index alignment = 1;
};

struct Workload {
  Stack input;
  Stages stages;
  Stack output;
  DType dtype = DType::float32;
  Index processes = 1;
  Index slab = 0;  ///< When not zero, the slab's thickness.
};

Plan cut_backprojection(const Workload& work, const Scene& scene, const Budget& budget);
Plan cut_projection(const Workload& work, const Scene& scene, const Budget& budget);
/// A pass over a band of rows with nothing but the stages. An output of no images stands for none.
Plan cut_pass(const Workload& work, Range rows, const Budget& budget);

}  // namespace voxray
