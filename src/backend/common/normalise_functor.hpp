// The one pass from stored values to line integrals.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "backend/common/convert.hpp"
#include "backend/common/logarithms.hpp"
#include "backend/common/runs.hpp"
#include "backend/common/tally.hpp"

namespace voxray {

/// A stored type that is only known at run time.
struct AnyType {};

/// What `Normalise` writes, each with the view's drift taken out.
enum class Normalised {
  stored,         ///< The stored values are line integrals.
  line_integral,  ///< log(open beam / (stored - dark))
  transmission    ///< exp(-line integral), which saves the logarithm of pixels that are only to be binned.
};

/// Also repairs the pixels that have no finite line integral.
///
/// The index is (view, band, lane). On a GPU a band is one row, and a lane takes every `lanes`-th column. The CPU has
/// one lane, whose loop over a row vectorises because the repairs wait for a second loop.
template <class Stored, class T, Normalised result>
struct Normalise {
  static constexpr int row_reach = 2, column_reach = 32, rows_per_cpu_band = 16;

  ConstArrayView stored;  ///< Oriented and cropped through its strides. It and the tables hold `row_reach` more rows.
  Span<const float> dark, open, open_change;
  const float* blend = nullptr;  ///< For each view, how much of `open_change` has happened.
  const float* drift = nullptr;  ///< For each view.
  Span<T> out;
  Index first_row = 0;                ///< The row of `stored` that is row 0 of `out`.
  std::uint32_t* repaired = nullptr;  ///< A counter for each row of `out`, or null.
  int lanes = 1;

  VOXRAY_HD T read(Index view, Index row, Index column) const {
    if constexpr (std::is_same_v<Stored, AnyType>)
      return load<T>(stored, view, row, column);
    else
      return static_cast<const Stored*>(stored.data)[offset_of(stored.strides, view, row, column)];
  }

  VOXRAY_HD T open_beam(Index view, Index row, Index column) const {
    return open(0, row, column) + blend[view] * open_change(0, row, column);
  }

  /// Whether a pixel has a line integral. Every comparison with NaN is false. A signal near FLT_MAX stands for
  /// infinity, as after NumPy's `nan_to_num`.
  VOXRAY_HD static bool is_valid(T signal, T beam) {
    if constexpr (result == Normalised::stored) return std::fabs(signal) <= FLT_MAX;
    return (signal >= FLT_MIN) & (signal <= T(1e37)) & (beam >= T(1e-37)) & (beam <= T(1e37));
  }

  VOXRAY_HD static T line_integral(T signal, T beam) {
    return result == Normalised::stored ? signal : log_of_ratio(beam, signal);
  }

  VOXRAY_HD T signal_of(T raw, Index row, Index column) const {
    return result == Normalised::stored ? raw : raw - dark(0, row, column);
  }

  /// The nearest valid pixel in each direction, weighted by nearness. Amid starved pixels the object is truly opaque.
  VOXRAY_HD T repair(Index view, Index row, Index column) const {
    const T signal = signal_of(read(view, row, column), row, column), beam = open_beam(view, row, column);
    // The pixel works, but no signal reached it.
    const bool starved = result != Normalised::stored && beam > 0 && signal < FLT_MIN && signal >= -FLT_MAX;
    T sum = 0, weight = 0;
    for (int direction = 0; direction < 4; ++direction) {
      const int sign = direction & 1 ? 1 : -1, down = direction < 2 ? sign : 0, right = sign - down;
      const int reach = down != 0 || starved ? row_reach : column_reach;
      for (int distance = 1; distance <= reach; ++distance) {
        const Index j = row + distance * down, i = column + distance * right;
        if (j < 0 || j >= stored.shape[1] || i < 0 || i >= stored.shape[2]) break;
        const T other = signal_of(read(view, j, i), j, i), other_beam = open_beam(view, j, i);
        if (!is_valid(other, other_beam)) continue;
        sum += (line_integral(other, other_beam) - drift[view]) / distance;
        weight += T{1} / distance;
        break;
      }
    }
    if (weight > 0) return sum / weight;
    if (!starved) return 0;
    // Half a count; or, where the values are no counts, what that is on a 16-bit detector.
    return log_of_ratio(beam >= 16 && beam < T(1e30) ? beam : T{65535}, T{0.5});
  }

  /// Does some columns of a row of `out`, whose stored values are `raw(column)`. Leaves NaN in the pixels to repair,
  /// and returns their number.
  template <class Raw>
  VOXRAY_HD int convert(Index view, Index row, Range columns, int step, const Raw& raw) const {
    const T change = blend[view], less = drift[view], gain = result == Normalised::transmission ? plain_exp(less) : 1;
    const Index j = first_row + row;
    T* to = &out(view, row, 0);
    int faults = 0;
#ifndef __CUDACC__
#pragma GCC ivdep
#endif
    for (Index i = columns.begin; i < columns.end; i += step) {
      const T signal = signal_of(raw(i), j, i), beam = open(0, j, i) + change * open_change(0, j, i);
      const T value = result == Normalised::transmission ? signal / beam * gain : line_integral(signal, beam) - less;
      const bool valid = is_valid(signal, beam);
      to[i] = valid ? value : T{NAN};
      faults += static_cast<int>(!valid);
    }
    return faults;
  }

  VOXRAY_HD void repair_row(Index view, Index row, Index first, int step) const {
    for (Index column = first; column < out.columns; column += step) {
      T& value = out(view, row, column);
      if (!std::isnan(value)) continue;
      value = repair(view, first_row + row, column);
      if constexpr (result == Normalised::transmission) value = plain_exp(-value);
      if (repaired != nullptr) count_one(repaired + row);
    }
  }

#ifdef __CUDACC__
  __device__ void operator()(Index view, Index row, Index lane) const {
    const auto raw = [&](Index column) { return read(view, first_row + row, column); };
    if (convert(view, row, {lane, out.columns}, lanes, raw) > 0) repair_row(view, row, lane, lanes);
  }
#else
  const Stored* address(Index view, Index row, Index column) const {
    return static_cast<const Stored*>(stored.data) + offset_of(stored.strides, view, first_row + row, column);
  }

  /// For a whole band of a turned image, whose columns lie along the stored rows. It is transposed in tiles, by loops
  /// of fixed strides that the compiler turns into shuffles.
  void convert_turned(Index view, Range rows, int* faults) const {
    const bool backwards = stored.strides[1] < 0;
    for_each_run(0, out.columns, [&](Index first, int size) {
      Stored columns[longest_run][rows_per_cpu_band], tile[rows_per_cpu_band][longest_run];
      const Stored* from = address(view, backwards ? rows.end - 1 : rows.begin, first);
      for (int i = 0; i < size; ++i) std::memcpy(columns[i], from + i * stored.strides[2], sizeof columns[i]);
      for (int i = 0; i < size; ++i)
        for (int j = 0; j < rows_per_cpu_band; ++j) tile[j][i] = columns[i][j];
      for (int j = 0; j < rows_per_cpu_band; ++j) {
        const Stored* line = tile[backwards ? rows_per_cpu_band - 1 - j : j];
        faults[j] +=
            convert(view, rows.begin + j, {first, first + size}, 1, [&](Index i) -> T { return line[i - first]; });
      }
    });
  }

  /// Chooses the loop by how the stored values lie, and counts each row's `faults`.
  void convert_band(Index view, Range rows, int* faults) const {
    const auto row_by_row = [&](const auto& raw) {
      for (Index row = rows.begin; row < rows.end; ++row)
        faults[row - rows.begin] = convert(view, row, {0, out.columns}, 1, [&](Index i) -> T { return raw(row, i); });
    };
    if constexpr (!std::is_same_v<Stored, AnyType>) {
      if (stored.strides[2] == 1) return row_by_row([&](Index row, Index i) { return address(view, row, 0)[i]; });
      if (stored.strides[2] == -1) return row_by_row([&](Index row, Index i) { return address(view, row, 0)[-i]; });
      if (std::abs(stored.strides[1]) == 1 && rows.size() == rows_per_cpu_band)
        return convert_turned(view, rows, faults);
    }
    row_by_row([&](Index row, Index i) { return read(view, first_row + row, i); });
  }

  void operator()(Index view, Index band, Index /*lane*/) const {
    const Range rows{band * rows_per_cpu_band, std::min((band + 1) * rows_per_cpu_band, out.rows)};
    int faults[rows_per_cpu_band] = {};
    convert_band(view, rows, faults);
    for (Index row = rows.begin; row < rows.end; ++row)
      if (faults[row - rows.begin] > 0) repair_row(view, row, 0, 1);
  }
#endif
};

}  // namespace voxray
