// Cuts a job into slabs and view blocks: of the ways that fit, the one that should be quickest. These are pure
// functions. Each throws OutOfMemory when even the smallest pieces do not fit.
#pragma once

#include "core/ranges.hpp"
#include "stream/budget.hpp"
#include "stream/summing.hpp"

namespace voxray {

struct Plan {
  Index slab = 0;   ///< Slices in a slab; the last slab may have fewer.
  Index slabs = 0;  ///< How many there are.
  Index block = 0;  ///< Views that are read and projected together.
  Index batch = 0;  ///< Images that go through the stages together, with the widest band.
  Index rows = 0;   ///< The most rows of a stored image that one slab reads.

  Range reached_rows;              ///< The rows of the stages' output that any slab needs.
  bool read_once = false;          ///< No stored row is read twice.
  bool reads_ahead = true;         ///< On the CPU, another thread reads the next block meanwhile.
  Range kept_rows;                 ///< For that, the run keeps these rows of its input in host memory.
  Range held_rows;                 ///< A GPU keeps these rows of the stages' output, so that slabs share them.
  Index buffers = 1;               ///< With two on a device, one part of the output is written while the next is made.
  Index scratch = 0;               ///< Bytes for a kernel's own use.
  Index slots = 0, slot = 0;       ///< A GPU's pinned buffers, and the bytes in each.
  Index readers = 1, writers = 1;  ///< Threads for each device.

  Index device_bytes = 0;  ///< The most that any GPU holds.
  Index host_bytes = 0;    ///< The most that the host holds, the CPU's working memory included.
};

struct Workload {
  Stack input;
  Stages stages;
  Stack output;
  Reals reals;  ///< The stages work in the type of the arithmetic, and the output is made in that of the sums.
  Index processes = 1;
  Index slab = 0;  ///< When not zero, the slab's thickness.
  Sampling sampling;

  /// The stages as the device at `place` runs them: after a conversion, where the input needs one.
  Stages stages_at(Place place) const;
};

/// A back-projection gains nothing from more at a time.
inline constexpr Index most_views_in_block = 256;

/// A GPU's pinned buffers come this many at a time.
inline constexpr Index slots_per_block = 8;

Plan cut_backprojection(const Workload& work, const Scene& scene, const Budget& budget);
Plan cut_projection(const Workload& work, const Scene& scene, const Budget& budget);
/// A pass over a band of rows with nothing but the stages. An output of no images stands for none.
Plan cut_pass(const Workload& work, Range rows, const Budget& budget);

/// The part of `rows` that is not `held`: all of it unless that is one band, and a row at least.
Range rows_beyond(Range rows, Range held);

}  // namespace voxray
