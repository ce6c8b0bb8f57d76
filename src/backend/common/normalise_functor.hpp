// The one pass from stored values to line integrals.
#pragma once

#include <cfloat>
#include <cmath>
#include <type_traits>

#include "backend/common/convert.hpp"
#include "backend/common/logarithms.hpp"
#include "backend/common/span.hpp"
#include "backend/common/tally.hpp"

namespace voxray {

/// A stored type that is only known at run time.
struct AnyType {};

/// Writes log(open beam / (stored - dark)) - drift, or with `Logarithm` false the stored value itself, and repairs the
/// pixels for which that is not a finite number.
///
/// The index is (view, row, lane). On a GPU a lane takes every `lanes`-th column. The CPU has one lane, whose loop over
/// the row vectorises because the repairs wait for a second loop.
template <class Stored, class T, bool Logarithm>
struct Normalise {
  static constexpr int row_reach = 2, column_reach = 32;

  ConstArrayView stored;  ///< Oriented and cropped through its strides. It and the tables hold `row_reach` more rows.
  Span<const float> dark, open, open_change;
  const float* blend = nullptr;  ///< For each view, how much of `open_change` has happened.
  const float* drift = nullptr;  ///< For each view.
  Span<T> out;
  Index first_row = 0;                ///< The row of `stored` that is row 0 of `out`.
  std::uint32_t* repaired = nullptr;  ///< A counter for each row of `out`, or null.
  int lanes = 1;

  struct Pixel {
    T value;
    bool valid;
    bool starved;  ///< The pixel works, but no signal reached it.
  };

  VOXRAY_HD T read(Index view, Index row, Index column) const {
    if constexpr (std::is_same_v<Stored, AnyType>)
      return load<T>(stored, view, row, column);
    else
      return static_cast<const Stored*>(stored.data)[offset_of(stored.strides, view, row, column)];
  }

  VOXRAY_HD T open_beam(Index view, Index row, Index column) const {
    return open(0, row, column) + blend[view] * open_change(0, row, column);
  }

  VOXRAY_HD Pixel pixel(Index view, Index row, Index column) const {
    const T raw = read(view, row, column);
    if constexpr (Logarithm) {
      const T signal = raw - dark(0, row, column), beam = open_beam(view, row, column), ratio = beam / signal;
      const bool valid = (signal > 0) & (ratio >= FLT_MIN) & (ratio <= FLT_MAX);
      const bool starved = (beam > 0) & (signal <= 0) & (signal >= -FLT_MAX);
      return {plain_log(ratio) - drift[view], valid, starved};
    } else {
      return {raw - drift[view], std::fabs(raw) <= FLT_MAX, false};
    }
  }

  /// The nearest valid pixel in each direction, weighted by nearness. Amid starved pixels the object is truly opaque.
  VOXRAY_HD T repair(Index view, Index row, Index column, bool starved) const {
    T sum = 0, weight = 0;
    for (int direction = 0; direction < 4; ++direction) {
      const int sign = direction & 1 ? 1 : -1, down = direction < 2 ? sign : 0, right = sign - down;
      const int reach = down != 0 || starved ? row_reach : column_reach;
      for (int distance = 1; distance <= reach; ++distance) {
        const Index j = row + distance * down, i = column + distance * right;
        if (j < 0 || j >= stored.shape[1] || i < 0 || i >= stored.shape[2]) break;
        const Pixel other = pixel(view, j, i);
        if (!other.valid) continue;
        sum += other.value / distance;
        weight += T{1} / distance;
        break;
      }
    }
    if (weight > 0) return sum / weight;
    if (!starved) return 0;
    // Half a count; or, where the values are no counts, what that is on a 16-bit detector.
    const T beam = open_beam(view, row, column);
    return plain_log(2 * (beam >= 16 && beam < T(1e30) ? beam : T{65535}));
  }

  /// Returns the number of pixels to repair.
  VOXRAY_HD int convert(Index view, Index row, Index first, int step, T* to) const {
    int valid = 0, all = 0;
#ifndef __CUDACC__
#pragma GCC ivdep
#endif
    for (Index column = first; column < out.columns; column += step) {
      Pixel here = pixel(view, row, column);  // g++ 12 keeps a const struct in memory, and does not vectorise.
      to[column] = here.value;
      valid += static_cast<int>(here.valid);
      ++all;
    }
    return all - valid;
  }

  VOXRAY_HD void operator()(Index view, Index row, Index lane) const {
#ifdef __CUDA_ARCH__
    const int step = lanes;
#else
    constexpr int step = 1;
#endif
    T* to = &out(view, row, 0);
    if (convert(view, first_row + row, lane, step, to) == 0) return;
    for (Index column = lane; column < out.columns; column += step) {
      const Pixel here = pixel(view, first_row + row, column);
      if (here.valid) continue;
      to[column] = repair(view, first_row + row, column, here.starved);
      if (repaired != nullptr) count_one(repaired + row);
    }
  }
};

}  // namespace voxray
