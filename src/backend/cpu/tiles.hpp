// Cutting work into tasks.
#pragma once

#include <algorithm>
#include <array>

#include "backend/backend.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "geometry/footprint.hpp"

namespace voxray::cpu {

using Box = std::array<Range, 3>;

inline Shape shape_of(const Box& box) { return {box[0].size(), box[1].size(), box[2].size()}; }

/// An array cut into boxes of at most `size`.
struct Tiling {
  Shape shape, size;

  Index across(int axis) const { return ceil_div(shape[axis], size[axis]); }
  Index tiles() const { return across(0) * across(1) * across(2); }

  Box operator[](Index tile) const {
    Box box;
    for (int axis = 2; axis >= 0; tile /= across(axis--)) {
      const Index first = tile % across(axis) * size[axis];
      box[axis] = {first, std::min(first + size[axis], shape[axis])};
    }
    return box;
  }
};

/// Where the voxels of a box have any effect: their interpolation weights reach one voxel each way.
inline Footprint footprint(const Pose& pose, Optics optics, const Box& box) {
  const auto real = [](Index n) { return static_cast<double>(n); };
  return footprint(pose, optics, {real(box[2].begin - 1), real(box[1].begin - 1), real(box[0].begin - 1)},
                   {real(box[2].end), real(box[1].end), real(box[0].end)});
}

/// Scratch memory for each thread, aligned for vectors. What no thread touches costs nothing.
template <class T>
class PerWorker {
 public:
  explicit PerWorker(Index elements) : memory_({thread_count(), 1, round_up(elements, 16)}, dtype_of<T>()) {}

  /// Calls `body(task, scratch)` for every task.
  template <class Body>
  void parallel_for(Index tasks, const Body& body) const {
    parallel_for_workers(tasks,
                         [&](Index task, int worker) { body(task, memory_.as<T>() + worker * memory_.strides[0]); });
  }

 private:
  Array memory_;
};

/// Calls `body(part, write)` for parts of `whole` of at most `size`. The later ones add to the result of the first.
template <class Body>
void in_passes(Index whole, Index size, Write write, const Body& body) {
  const Index passes = std::max<Index>(ceil_div(whole, size), 1);
  for (Index pass = 0; pass < passes; ++pass)
    body(Range{pass * whole / passes, (pass + 1) * whole / passes}, pass == 0 ? write : Write::add);
}

}  // namespace voxray::cpu
