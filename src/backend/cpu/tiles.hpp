// Cutting work into tasks.
#pragma once

#include <algorithm>
#include <array>

#include "backend/backend.hpp"
#include "backend/common/span.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/ranges.hpp"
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

/// Sums views into a volume, a box to each task. A small volume has too few boxes for many cores, so its tasks also
/// share out the views, each group of which has a volume of its own.
template <class T>
class ViewSums {
 public:
  ViewSums(const Tiling& boxes, Index scratch)
      : boxes_(boxes),
        most_groups_(
            std::clamp<Index>(std::min(enough_tasks / boxes.tiles(), most_elements / count(boxes.shape)), 1, 8)),
        others_({(most_groups_ - 1) * boxes.shape[0], boxes.shape[1], boxes.shape[2]}, dtype_of<T>()),
        scratch_(scratch) {}

  /// `sum(box, views, scratch)` returns something that can `write_to(volume, write)` that box.
  template <class Sum>
  void run(Index views, ArrayView volume, Write write, const Sum& sum) const {
    const Index group_views = round_up(ceil_div(std::max<Index>(views, 1), most_groups_), 16);
    const Index groups = std::max<Index>(ceil_div(views, group_views), 1), slices = boxes_.shape[0];
    const auto volume_of = [&](Index group) {
      return Span<T>(group == 0 ? volume : others_.part(0, {(group - 1) * slices, group * slices}));
    };
    scratch_.parallel_for(groups * boxes_.tiles(), [&](Index task, T* scratch) {
      const Index group = task / boxes_.tiles();
      sum(boxes_[task % boxes_.tiles()], Range{group * group_views, std::min((group + 1) * group_views, views)},
          scratch)
          .write_to(volume_of(group), group == 0 ? write : Write::replace);
    });
    if (groups == 1) return;
    parallel_for(slices, [&](Index z) {
      for (Index group = 1; group < groups; ++group) {
        const Span<T> to = volume_of(0), from = volume_of(group);
        for (Index y = 0; y < to.rows; ++y)
          for (Index x = 0; x < to.columns; ++x) to(z, y, x) += from(z, y, x);
      }
    });
  }

 private:
  /// Fixed, so that the bits do not depend on the thread count.
  static constexpr Index enough_tasks = 64, most_elements = 1 << 20;

  Tiling boxes_;
  Index most_groups_;
  Array others_;
  PerWorker<T> scratch_;
};

/// Calls `body(part, write)` for parts of `whole` of at most `size`. The later ones add to the result of the first.
template <class Body>
void in_passes(Index whole, Index size, Write write, const Body& body) {
  if (whole == 0) body(Range{}, write);
  for (const Range part : equal_parts(whole, size)) body(part, part.begin == 0 ? write : Write::add);
}

}  // namespace voxray::cpu
