// The element-wise work of src/recon/fbp. Each step's weights and taps are functions of their own, apart from its
// loads, so that the step can be transposed.
#pragma once

#include <cmath>
#include <cstdint>

#include "backend/common/functor_list.hpp"
#include "backend/common/levelling.hpp"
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

/// How a levelled row lies in one period of the ramp's transform. The rest of the period is padding, of which the
/// nearer half belongs to each end of the row.
struct RowLayout {
  int lead = 0;  ///< The place of column 0.
  int columns = 0, period = 0;

  /// Negative, or past the last, in the padding.
  VOXRAY_HD int column_at(Index place) const {
    const int column = static_cast<int>(place) - lead;
    return column < (period + columns) / 2 ? column : column - period;
  }
};

/// weights(view, 0, place) = all of a ray's weight that does not depend on its row. The padding is weighted as a wider
/// detector would be.
template <class T>
struct WeighColumns {
  const Fan* fans;
  Redundancy redundancy;
  RowLayout layout;
  bool arc;
  Span<T> weights;

  VOXRAY_HD void operator()(Index view, Index /*row*/, Index place) const {
    const Fan& fan = fans[view];
    const double a = (layout.column_at(place) - fan.column0) * fan.per_column;
    const Vec3 ray = arc ? Vec3{std::cos(a), std::sin(a), 1} : Vec3{1, a, 1};
    double shares = 0.5 * static_cast<double>(fan.samples);
    if (redundancy.gap_count > 0 || redundancy.half_fan.strength > 0) {
      const double sideways = dot(fan.sideways, ray);
      const double offset = redundancy.cone ? std::atan2(sideways, dot(fan.inward, ray)) : sideways;
      shares = 0;
      for (Index n = 0; n < fan.samples; ++n)
        shares += redundancy.share(fan.first_angle + static_cast<double>(n) * fan.angle_step, offset);
    }
    weights(view, 0, place) = static_cast<T>(std::fabs(dot(fan.gain, ray)) * shares * fan.angle_step);
  }
};

/// The cosine of the angle between a pixel's ray and the detector's normal.
template <class T>
struct Obliquity {
  T row0 = 0, column0 = 0, per_row = 0, per_column = 0;

  VOXRAY_HD T operator()(int row, int column) const {
    const T a = (static_cast<T>(column) - column0) * per_column, b = (static_cast<T>(row) - row0) * per_row;
#ifdef __CUDA_ARCH__
    return rsqrt(1 + a * a + b * b);
#else
    return 1 / std::sqrt(1 + a * a + b * b);
#endif
  }

  friend bool operator==(const Obliquity&, const Obliquity&) = default;
};

/// out = the line integrals on the levelled detector, times their weights.
template <class T, bool Resample>
struct WeighPixels {
  LevelledViews<T, Resample> views;
  const Obliquity<T>* obliquities;
  Span<const T> weights;
  Span<T> out;
  int first_row = 0;                 ///< Of the levelled detector, in `out`.
  std::uint32_t* repairs = nullptr;  ///< A count for each row of `out`, if it is wanted.

  VOXRAY_HD void operator()(Index view, Index j, Index i) const {
    const int row = first_row + static_cast<int>(j), column = static_cast<int>(i);
    bool broken = false;
    const T value = views(view, row, column, broken);
    if (broken && repairs) count_one(repairs + j);
    out(view, j, i) = value * weights(view, 0, i) * obliquities[view](row, column);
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
    const T* line = &pixels.views.in.values(view, row - pixels.views.in.first_row, first);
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
    const Warp<T> warp = pixels.views.warps[view];
    if (warp.arc_pitch != 0) return false;
    const Span<const T>& in = pixels.views.in.values;
    T row_moves[length], column_moves[length], down[taps][length], along[taps][length];
    for (int i = 0; i < length; ++i) {
      const auto move = warp.on_flat(row, first + i);
      row_moves[i] = move.rows;
      column_moves[i] = move.columns;
    }
    const int top = shared_taps(row_moves, row - pixels.views.in.first_row, in.rows - taps, down);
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

/// How a row continues past one of its ends: as the shadow of an even cylinder about the axis would (Hsieh et al., Med.
/// Phys. 31, 2385). At `t` half-widths of the field of view past the end, that is value * sqrt(1 - fall * t (2 + t)).
template <class T>
struct RowEnd {
  /// That of a cylinder 1.5 times as wide as the field of view.
  static constexpr T usual_fall = T(0.8);

  T value = 0, fall = usual_fall;

  VOXRAY_HD T at(T t) const {
    const T square = 1 - fall * t * (2 + t);
    return square > 0 ? value * std::sqrt(square) : 0;
  }
};

/// Finds the first and the last end of each row, as index 0 and 1.
template <class T, bool Resample>
struct MeasureEnds {
  static constexpr int samples = 16;

  LevelledViews<T, Resample> views;
  const Obliquity<T>* obliquities;
  Span<T> ends;  ///< Two RowEnds to a row.
  int first_row = 0, columns = 0;
  int stride = 0;  ///< Between the samples from which the fall is found; zero keeps the usual one.
  T per_column = 0;

  VOXRAY_HD void operator()(Index view, Index j, Index end) const {
    const int row = first_row + static_cast<int>(j), column = end == 0 ? 0 : columns - 1;
    bool broken = false;
    const auto sample = [&](int n) { return views(view, row, column + (end == 0 ? n : -n) * stride, broken); };
    const T value = sample(0);
    ends(view, j, 2 * end) = value * obliquities[view](row, column);
    T fall = RowEnd<T>::usual_fall;
    if (stride > 0 && value != 0) {
      T squares[samples]{1};
      for (int n = 1; n < samples; ++n) {
        const T ratio = sample(n) * (1 / value);
        squares[n] = ratio * ratio;
      }
      fall = fall_of(squares);
    }
    ends(view, j, 2 * end + 1) = fall;
  }

  /// The squares `y` of a cylinder's shadow lie on a straight line in t (2 + t). The fitted slope leaves the usual one
  /// only by what the scatter about that line cannot explain, so a row of noise or of fine structure keeps the usual
  /// fall. It takes more to steepen it, as dense inclusions mimic a small object and the error is a bright rim.
  VOXRAY_HD T fall_of(T (&y)[samples]) const {
    T x[samples], mean_x = 0, mean_y = 0, variance = 0, slope = 0, scatter = 0;
    for (int n = 0; n < samples; ++n) {
      const T t = static_cast<T>(n * stride) * per_column;
      x[n] = t * (2 - t);
      mean_x += x[n] * (T{1} / samples);
      mean_y += y[n] * (T{1} / samples);
    }
    for (int n = 0; n < samples; ++n) {
      x[n] -= mean_x;
      y[n] -= mean_y;
      variance += x[n] * x[n];
      slope += x[n] * y[n];
    }
    slope /= variance;
    for (int n = 0; n < samples; ++n) scatter += (y[n] - slope * x[n]) * (y[n] - slope * x[n]);
    const T usual = RowEnd<T>::usual_fall, at_end = mean_y - slope * mean_x, doubt = std::sqrt(scatter / variance);
    const T trust = 2 - 8 * std::sqrt(scatter / samples) / mean_y;
    if (!(at_end > 0 && trust > 0)) return usual;
    const T least = (slope - 3 * doubt) / at_end, most = (slope + doubt) / at_end;
    const T fall = least > usual ? least : most > usual ? usual : most > 0 ? most : 0;
    return usual + (trust < 1 ? trust : 1) * (fall - usual);
  }
};

/// Fills the padding of `rows`, which are one period long, from the place `first` on.
template <class T>
struct PadRows {
  Span<const T> ends, weights;
  Span<T> rows;
  RowLayout layout;
  T per_column = 0;  ///< In half-widths of the field of view.
  int first = 0;

  VOXRAY_HD void operator()(Index view, Index row, Index i) const {
    const T* both = &ends(view, row, 0);
    const RowEnd<T> before{both[0], both[1]}, after{both[2], both[3]};
    const int column = layout.column_at(first + i), past = column < 0 ? -column : column - layout.columns + 1;
    const RowEnd<T> end{column < 0 ? before.value : after.value, column < 0 ? before.fall : after.fall};
    rows(view, row, first + i) = end.at(static_cast<T>(past) * per_column) * weights(view, 0, first + i);
  }
};

/// Both in one pass, for a GPU. There is at least as much padding after the data as there is data.
template <class T, bool Resample>
struct WeighAndPad {
  WeighPixels<T, Resample> pixels;
  PadRows<T> padding;

  VOXRAY_HD void operator()(Index view, Index row, Index i) const {
    if (i < pixels.out.columns) pixels(view, row, i);
    padding(view, row, i);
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

struct AddInDouble {
  Span<double> sums;
  Span<const float> terms;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const { sums(k, j, i) += terms(k, j, i); }
};

template <class T, bool Resample>
using LevellingMaps = FunctorList<MeasureEnds<T, Resample>, WeighRuns<T, Resample>, WeighAndPad<T, Resample>>;

template <class T>
inline constexpr auto fbp_maps_in = FunctorList<WeighColumns<T>, PadRows<T>, ContinueImages<T>>{} +
                                    LevellingMaps<T, false>{} + LevellingMaps<T, true>{};

inline constexpr auto fbp_maps = fbp_maps_in<float> + fbp_maps_in<double> + FunctorList<AddInDouble>{};

}  // namespace voxray
