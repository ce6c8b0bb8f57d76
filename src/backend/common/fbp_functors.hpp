// The element-wise work of src/recon/fbp. Each step's weights and taps are functions of their own, apart from its
// loads, so that the step can be transposed.
#pragma once

#include <cmath>
#include <cstdint>

#include "backend/common/functor_list.hpp"
#include "backend/common/span.hpp"
#include "backend/common/tally.hpp"
#include "geometry/redundancy.hpp"

namespace voxray {

/// The rays through one row of a levelled view. Each vector is dotted with (1, a, 1), or on an arc with
/// (cos a, sin a, 1), where a = (column - column0) * per_column.
struct Fan {
  double column0 = 0, per_column = 1;
  Vec3 inward, sideways;  ///< The ray's level components; in a parallel beam, `sideways` is its distance from the axis.
  Vec3 gain;              ///< The Jacobian from (source angle, column) to lines, over the ramp's squared unit.
  double first_angle = 0, angle_step = 0;  ///< Where the view's cell is sampled.
  Index samples = 1;

  friend bool operator==(const Fan&, const Fan&) = default;
};

/// weights(view, 0, column) = all of a ray's weight that does not depend on its row.
template <class T>
struct WeighColumns {
  const Fan* fans;
  Redundancy redundancy;
  bool arc;
  Span<T> weights;

  VOXRAY_HD void operator()(Index view, Index /*row*/, Index column) const {
    const Fan& fan = fans[view];
    const double a = (static_cast<double>(column) - fan.column0) * fan.per_column;
    const Vec3 ray = arc ? Vec3{std::cos(a), std::sin(a), 1} : Vec3{1, a, 1};
    double shares = 0.5 * static_cast<double>(fan.samples);
    if (redundancy.gap_count > 0 || redundancy.half_fan.strength > 0) {
      const double sideways = dot(fan.sideways, ray);
      const double offset = redundancy.cone ? std::atan2(sideways, dot(fan.inward, ray)) : sideways;
      shares = 0;
      for (Index n = 0; n < fan.samples; ++n)
        shares += redundancy.share(fan.first_angle + static_cast<double>(n) * fan.angle_step, offset);
    }
    weights(view, 0, column) = static_cast<T>(std::fabs(dot(fan.gain, ray)) * shares * fan.angle_step);
  }
};

/// The cosine of the angle between a pixel's ray and the detector's normal.
template <class T>
struct Obliquity {
  T row0 = 0, column0 = 0, per_row = 0, per_column = 0;

  VOXRAY_HD T operator()(int row, int column) const {
    const T a = (static_cast<T>(column) - column0) * per_column, b = (static_cast<T>(row) - row0) * per_row;
    return 1 / std::sqrt(1 + a * a + b * b);
  }

  friend bool operator==(const Obliquity&, const Obliquity&) = default;
};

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
  int first_row = 0;                 ///< Of the detector, in `values`.
  std::uint32_t* repairs = nullptr;  ///< A count for each row of the output, if it is wanted.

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

/// out = the line integrals on the levelled detector, times their weights.
template <class T, bool Resample>
struct WeighPixels {
  LineIntegrals<T> in;
  const Warp<T>* warps;
  const Obliquity<T>* obliquities;
  Span<const T> weights;
  Span<T> out;
  int first_row = 0;  ///< Of the levelled detector, in `out`.

  VOXRAY_HD void operator()(Index view, Index j, Index i) const {
    const int row = first_row + static_cast<int>(j), column = static_cast<int>(i);
    bool broken = false;
    const T value = Resample ? resampled(view, row, column, broken) : copied(view, row, column, broken);
    if (broken && in.repairs) count_one(in.repairs + j);
    out(view, j, i) = value * weights(view, 0, i) * obliquities[view](row, column);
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

/// WeighPixels for a CPU, whose compiler needs loops with no branch or gather. Index i stands for a run of pixels. Runs
/// at the detector's edge, with a value that is not finite, or that cross many rows, go pixel by pixel.
template <class T, bool Resample>
struct WeighRuns {
  static constexpr int length = 16, taps = 5;

  WeighPixels<T, Resample> pixels;

  VOXRAY_HD void operator()(Index view, Index j, Index run) const {
    const int row = pixels.first_row + static_cast<int>(j), first = static_cast<int>(run) * length;
    const int left = static_cast<int>(pixels.out.columns) - first;
    T values[length];
    if (left < length || !(Resample ? resample(view, row, first, values) : copy(view, row, first, values))) {
      for (int i = 0; i < length && i < left; ++i) pixels(view, j, first + i);
      return;
    }
    const Obliquity<T> obliquity = pixels.obliquities[view];
    const T* weights = &pixels.weights(view, 0, first);
    T* out = &pixels.out(view, j, first);
    for (int i = 0; i < length; ++i) values[i] = values[i] * weights[i] * obliquity(row, first + i);
    for (int i = 0; i < length; ++i) out[i] = values[i];
  }

  VOXRAY_HD static bool all_finite(const T* values) {
    int broken = 0;
    for (int i = 0; i < length; ++i) broken |= LineIntegrals<T>::finite(values[i]) ? 0 : 1;
    return broken == 0;
  }

  VOXRAY_HD bool copy(Index view, int row, int first, T* values) const {
    const T* line = &pixels.in.values(view, row - pixels.in.first_row, first);
    for (int i = 0; i < length; ++i) values[i] = line[i];
    return all_finite(values);
  }

  /// The weights of five taps that serve the whole run, and the place of the first; negative if there are none.
  VOXRAY_HD static int shared_taps(const T* moves, int pixel, Index last_place, T (&weights)[taps][length]) {
    const T start = moves[0], end = moves[length - 1], whole = std::floor(start < end ? start : end);
    const T place = static_cast<T>(pixel - 1) + whole;
    if (!(std::fabs(start - end) < 1 && place >= 0 && place <= static_cast<T>(last_place))) return -1;
    for (int n = 0; n < taps; ++n)
      for (int i = 0; i < length; ++i) weights[n][i] = cubic(moves[i] - whole - static_cast<T>(n - 1));
    return static_cast<int>(place);
  }

  VOXRAY_HD bool resample(Index view, int row, int first, T* values) const {
    const Warp<T> warp = pixels.warps[view];
    if (warp.arc_pitch != 0) return false;
    const Span<const T>& in = pixels.in.values;
    T row_moves[length], column_moves[length], down[taps][length], along[taps][length];
    for (int i = 0; i < length; ++i) {
      const auto move = warp.on_flat(row, first + i);
      row_moves[i] = move.rows;
      column_moves[i] = move.columns;
    }
    const int top = shared_taps(row_moves, row - pixels.in.first_row, in.rows - taps, down);
    const int side = shared_taps(column_moves, first, in.columns - taps - length + 1, along);
    if (top < 0 || side < 0) return false;
    const T* corner = &in(view, top, side);
    for (int i = 0; i < length; ++i) {
      T total = 0;
      for (int j = 0; j < taps; ++j) {
        T part = 0;
        for (int n = 0; n < taps; ++n) part += along[n][i] * corner[j * in.row_stride + i + n];
        total += down[j][i] * part;
      }
      values[i] = total;
    }
    return all_finite(values);
  }
};

/// Fills what lies between the end of the data and, round the period of the transform, its start.
template <class T>
struct PadRows {
  Span<T> rows;  ///< The data, which the padding follows in memory.
  /// What each place of the padding takes from the last value, and from the first.
  const T *from_last, *from_first;

  VOXRAY_HD void operator()(Index view, Index row, Index i) const {
    T* line = &rows(view, row, 0);
    line[rows.columns + i] = from_last[i] * line[rows.columns - 1] + from_first[i] * line[0];
  }
};

/// One axis of an image that is continued past its ends.
struct Continuation {
  int first = 0;  ///< The index in the image of the result's first pixel.
  int size = 1;   ///< Of the image.
  bool wrap = false;

  /// The pixel of the image that a pixel of the result shows.
  VOXRAY_HD int operator()(Index pixel) const {
    const int at = first + static_cast<int>(pixel);
    if (wrap) return (at % size + size) % size;
    return at < 0 ? 0 : at < size ? at : size - 1;
  }
};

template <class T>
struct ContinueImages {
  Span<const T> in;
  Index first_row = 0;  ///< Of the image, in `in`.
  Continuation rows, columns;
  Span<T> out;

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    out(view, row, column) = in(view, rows(row) - first_row, columns(column));
  }
};

template <class T>
inline constexpr FunctorList<WeighColumns<T>, WeighPixels<T, false>, WeighPixels<T, true>, WeighRuns<T, false>,
                             WeighRuns<T, true>, PadRows<T>, ContinueImages<T>>
    fbp_maps_in;

inline constexpr auto fbp_maps = fbp_maps_in<float> + fbp_maps_in<double>;
inline constexpr FunctorList<> fbp_reductions;

}  // namespace voxray
