// Reads line integrals on the levelled detector, whose rows are at right angles to the axis.
#pragma once

#include <cmath>

#include "backend/common/span.hpp"

namespace voxray {

/// Where the pixels of a levelled view lie on the real detector. It gives how far each has moved, which is small, so
/// float is accurate on a detector of any size.
template <class T>
struct Warp {
  struct Move {
    T rows, columns;
  };

  T row0 = 0, column0 = 0;
  T change[3][3]{};  ///< From the levelled pixel's (a, b, d) of Pose to the real one's, less the identity.
  T row_shift = 0, column_shift = 0;
  T arc_pitch = 0, arc_pitch_change = 0;  ///< Zero on a flat detector.

  VOXRAY_HD Move operator()(int row, int column) const {
    return arc_pitch == 0 ? on_flat(row, column) : on_arc(row, column);
  }

  VOXRAY_HD T changed(int axis, T a, T b, T d) const {
    return change[axis][0] * a + change[axis][1] * b + change[axis][2] * d;
  }

  VOXRAY_HD Move on_flat(int row, int column) const {
    const T a = static_cast<T>(column) - column0, b = static_cast<T>(row) - row0;
    const T da = changed(0, a, b, 1), db = changed(1, a, b, 1), dd = changed(2, a, b, 1), scale = 1 / (1 + dd);
    return {row_shift + (db - b * dd) * scale, column_shift + (da - a * dd) * scale};
  }

  VOXRAY_HD Move on_arc(int row, int column) const {
    const T angle = (static_cast<T>(column) - column0) / arc_pitch;
    const T a = std::sin(angle), b = static_cast<T>(row) - row0, d = std::cos(angle);
    const T da = changed(0, a, b, d), db = changed(1, a, b, d), dd = changed(2, a, b, d);
    const T aside = da * d - dd * a, ahead = da * a + dd * d, turn = std::atan(aside / (1 + ahead));
    const T square = ahead * (2 + ahead) + aside * aside, growth = square / (1 + std::sqrt(1 + square));
    return {row_shift + (db - b * growth) / (1 + growth),
            column_shift + arc_pitch * turn + arc_pitch_change * (angle + turn)};
  }

  friend bool operator==(const Warp&, const Warp&) = default;
};

/// Keys' interpolation kernel (IEEE Trans. Acoust. Speech Signal Process. 29, 1153).
template <class T>
VOXRAY_HD T cubic(T distance) {
  const T t = std::fabs(distance), s = t < 2 ? 2 - t : 0;
  return t < 1 ? 1 + t * t * (T(1.5) * t - T(2.5)) : T(0.5) * (1 - t) * s * s;
}

/// Cubic interpolation at `pixel + move` among `size` pixels, whose ends continue.
template <class T>
struct CubicTaps {
  int at[4];
  T weight[4];

  VOXRAY_HD CubicTaps(int pixel, T move, int size) {
    constexpr T far = 1 << 22;
    move = move > -far ? (move < far ? move : far) : -far;
    const T whole = std::floor(move);
    for (int n = 0; n < 4; ++n) {
      weight[n] = cubic(move - whole - static_cast<T>(n - 1));
      const int tap = pixel + static_cast<int>(whole) + n - 1;
      at[n] = tap < 0 ? 0 : tap < size ? tap : size - 1;
    }
  }
};

/// Line integrals, and what stands in for those that are not finite.
template <class T>
struct LineIntegrals {
  Span<const T> values;
  int first_row = 0;  ///< Of the detector, in `values`.

  VOXRAY_HD static bool finite(T value) { return std::fabs(value) < T(HUGE_VAL); }

  /// The straight line between the nearest finite values of the same row, so that a band needs no other rows.
  VOXRAY_HD T repaired(const T* line, int column) const {
    if (finite(line[column])) return line[column];
    constexpr int reach = 16;
    T sum = 0, weights = 0;
    for (int side = -1; side <= 1; side += 2)
      for (int n = 1, at = column + side; n <= reach && at >= 0 && at < values.columns; ++n, at += side) {
        if (!finite(line[at])) continue;
        sum += line[at] / static_cast<T>(n);
        weights += 1 / static_cast<T>(n);
        break;
      }
    return weights > 0 ? sum / weights : 0;
  }
};

/// Without `Resample`, the levelled pixels are the real ones.
template <class T, bool Resample>
struct LevelledViews {
  LineIntegrals<T> in;
  const Warp<T>* warps;

  /// Sets `broken` where the value has been repaired.
  VOXRAY_HD T operator()(Index view, int row, int column, bool& broken) const {
    return Resample ? resampled(view, row, column, broken) : copied(view, row, column, broken);
  }

  VOXRAY_HD T copied(Index view, int row, int column, bool& broken) const {
    const T* line = &in.values(view, row - in.first_row, 0);
    broken = !in.finite(line[column]);
    return broken ? in.repaired(line, column) : line[column];
  }

  VOXRAY_HD T resampled(Index view, int row, int column, bool& broken) const {
    const auto move = warps[view](row, column);
    const CubicTaps<T> down(row - in.first_row, move.rows, static_cast<int>(in.values.rows));
    const CubicTaps<T> along(column, move.columns, static_cast<int>(in.values.columns));
    const auto sum = [&](const auto& load) {
      T total = 0;
      for (int j = 0; j < 4; ++j) {
        const T* line = &in.values(view, down.at[j], 0);
        T part = 0;
        for (int i = 0; i < 4; ++i) part += along.weight[i] * load(line, along.at[i]);
        total += down.weight[j] * part;
      }
      return total;
    };
    const T value = sum([](const T* line, int at) { return line[at]; });
    if (in.finite(value)) return value;
    broken = !in.finite(in.values(view, down.at[1], along.at[1]));
    return sum([&](const T* line, int at) { return in.repaired(line, at); });
  }
};

}  // namespace voxray
