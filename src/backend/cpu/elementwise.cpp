// The compiler vectorises these loops; Highway only compiles them for each instruction set and picks one.
#include "backend/cpu/elementwise.hpp"

#include <algorithm>
#include <array>

#include "backend/common/functors.hpp"
#include "backend/cpu/targets.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {
namespace {

/// A reduction's tasks are fixed, so that its bits do not depend on the thread count.
constexpr Index reduction_tasks = 256, least_task = 512;

/// Calls `body(task, k, j, columns)` for every row, or part of a row, of every task.
template <class Body>
void for_each_piece(const Shape& extent, Index most_tasks, const Body& body) {
  // A functor with one index per row loops over the row itself, and is worth a task.
  const Index total = count(extent), size = round_up(ceil_div(total, most_tasks), extent[2] == 1 ? 1 : least_task);
  if (total == 0) return;
  parallel_for(ceil_div(total, size), [&](Index task) {
    const Index row = task * size / extent[2];
    Index k = row / extent[1], j = row % extent[1], i = task * size % extent[2];
    for (Index left = std::min(size, total - task * size); left > 0; i = 0) {
      const Range columns{i, std::min(extent[2], i + left)};
      body(task, k, j, columns);
      left -= columns.size();
      if (++j == extent[1]) j = 0, ++k;
    }
  });
}

/// A copy of the functor is one that its own stores cannot change, so its members stay in registers.
template <class Functor>
HWY_FLATTEN void map_run(const Functor& shared, Index k, Index j, Range columns) {
  const Functor functor = shared;
#pragma GCC ivdep
  for (Index i = columns.begin; i < columns.end; ++i) functor(k, j, i);
}

/// Calls `body(array)` in a branch where the type is a constant, and so is the stride of contiguous rows.
template <int type = 0, class View, class Body>
HWY_INLINE void with_fixed_layout(const View& array, const Body& body) {
  if constexpr (type > static_cast<int>(DType::float64))
    body(array);
  else if (array.dtype == DType{type} && array.strides[2] == 1)
    body(View{array.data, DType{type}, array.shape, {array.strides[0], array.strides[1], 1}});
  else
    with_fixed_layout<type + 1>(array, body);
}

template <class T>
HWY_FLATTEN void map_run(const Convert<T>& convert, Index k, Index j, Range columns) {
  std::array<T, least_task> values;
  for (Index first = columns.begin; first < columns.end; first += least_task) {
    const Index size = std::min(least_task, columns.end - first);
    with_fixed_layout(convert.from, [&](ConstArrayView from) {
      for (Index i = 0; i < size; ++i) values[i] = load<T>(from, k, j, first + i);
    });
    with_fixed_layout(convert.to, [&](ArrayView to) {
      for (Index i = 0; i < size; ++i) store(to, k, j, first + i, values[i]);
    });
  }
}

HWY_FLATTEN void map_run(const Fill& fill, Index k, Index j, Range columns) {
  with_fixed_layout(fill.to, [&, value = fill.value](ArrayView to) {
    for (Index i = columns.begin; i < columns.end; ++i) store(to, k, j, i, value);
  });
}

template <class Functor>
HWY_FLATTEN Tally reduce_run(const Functor& shared, Index k, Index j, Range columns) {
  // Independent tallies, which the compiler keeps side by side in vectors.
  constexpr Index ways = 16;
  const Functor functor = shared;
  std::array<double, ways> sum{}, second_sum{}, low, high;
  low.fill(Tally{}.low);
  high.fill(Tally{}.high);
  Index i = columns.begin;
  for (; i + ways <= columns.end; i += ways)
#pragma GCC ivdep
    for (Index way = 0; way < ways; ++way) {
      const Tally term = functor(k, j, i + way);
      sum[way] += term.sum;
      second_sum[way] += term.second_sum;
      low[way] = term.low < low[way] ? term.low : low[way];
      high[way] = term.high > high[way] ? term.high : high[way];
    }
  Tally total;
  for (Index way = 0; way < ways; ++way) total.add({sum[way], second_sum[way], low[way], high[way]});
  for (; i < columns.end; ++i) total.add(functor(k, j, i));
  return total;
}

}  // namespace

void map_all(const Shape& extent, const std::type_info& type, const void* erased) {
  Maps::dispatch(type, erased, [&](const auto& functor) {
    // Handing a task to one of many cores costs as much as a small one does.
    for_each_piece(extent, 6 * thread_count(),
                   [&](Index /*task*/, Index k, Index j, Range columns) { map_run(functor, k, j, columns); });
  });
}

void reduce_all(const Shape& extent, const std::type_info& type, const void* erased, Tally& total) {
  std::array<Tally, reduction_tasks> parts;
  Reductions::dispatch(type, erased, [&](const auto& functor) {
    for_each_piece(extent, reduction_tasks, [&](Index task, Index k, Index j, Range columns) {
      parts[task].add(reduce_run(functor, k, j, columns));
    });
  });
  for (const Tally& part : parts) total.add(part);
}

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxray::cpu {

HWY_EXPORT(map_all);
HWY_EXPORT(reduce_all);

void map(const Shape& extent, const std::type_info& type, const void* functor) {
  HWY_DYNAMIC_DISPATCH(map_all)(extent, type, functor);
}

Tally reduce(const Shape& extent, const std::type_info& type, const void* functor) {
  Tally total;
  HWY_DYNAMIC_DISPATCH(reduce_all)(extent, type, functor, total);
  return total;
}

}  // namespace voxray::cpu
#endif
