// The element-wise work of src/recon/correct. Most stages there take and give line integrals.
#pragma once

#include <cmath>

#include "backend/common/functor_list.hpp"
#include "backend/common/logarithms.hpp"
#include "backend/common/neighbours.hpp"
#include "backend/common/normalise_functor.hpp"
#include "backend/common/ring_functors.hpp"
#include "backend/common/runs.hpp"

namespace voxray {

/// Adds a block's finite values, and their number, to running totals.
struct AddImages {
  Span<const float> images;
  Span<double> totals;  ///< [sum or number][row][column]

  VOXRAY_HD void operator()(Index /*k*/, Index row, Index index) const {
    for_each_run(index, images.columns, [&](Index first, int size) {
      double sum[longest_run] = {};
      int number[longest_run] = {};
      for (Index image = 0; image < images.images; ++image)
        for (int i = 0; i < size; ++i) {
          const float value = images(image, row, first + i);
          const bool finite = std::fabs(value) <= FLT_MAX;
          sum[i] += finite ? value : 0;
          number[i] += finite ? 1 : 0;
        }
      for (int i = 0; i < size; ++i) totals(0, row, first + i) += sum[i];
      for (int i = 0; i < size; ++i) totals(1, row, first + i) += number[i];
    });
  }
};

/// Turns the totals of AddImages into their mean, and clears them.
struct TakeMean {
  Span<double> totals;
  Span<float> mean;

  VOXRAY_HD void operator()(Index /*k*/, Index row, Index column) const {
    mean(0, row, column) = static_cast<float>(totals(0, row, column) / totals(1, row, column));
    totals(0, row, column) = totals(1, row, column) = 0;
  }
};

/// Replaces a pixel by the median of its 3 x 3 neighbourhood (5 along a single row), if it lies far outside their
/// spread.
template <class T>
struct ReplaceOutliers {
  Span<const T> in;
  Span<T> out;
  Index first_row = 0;  ///< The row of `in` that is row 0 of `out`.
  T spreads = 0, least = 0;

  /// `near` has the pixel in its middle.
  template <int count>
  VOXRAY_HD T cleaned(T (&near)[count]) const {
    const T value = near[count / 2], median = median_of(near);
    for (T& other : near) other = std::fabs(other - median);
    return near[count / 2] > least + spreads * median_of(near) ? median : value;
  }

  VOXRAY_HD void operator()(Index view, Index row, Index index) const {
    const T *above = &in(view, reflected(first_row + row - 1, in.rows), 0), *line = &in(view, first_row + row, 0),
            *below = &in(view, reflected(first_row + row + 1, in.rows), 0);
    const auto in_square = [&](Index left, Index i, Index right) {
      T near[] = {above[left], above[i],    above[right], line[left],  line[i],
                  line[right], below[left], below[i],     below[right]};
      return cleaned(near);
    };
    const auto anywhere = [&](Index i) {
      if (in.rows > 1) return in_square(reflected(i - 1, in.columns), i, reflected(i + 1, in.columns));
      T near[5];
      for (int k = 0; k < 5; ++k) near[k] = line[reflected(i + k - 2, in.columns)];
      return cleaned(near);
    };
    T* to = &out(view, row, 0);
    for_each_run(index, in.columns, [&](Index i, int size) {
      const Index end = i + size, inside = in.rows == 1 ? 0 : end < in.columns ? end : end - 1;
      if (i == 0) to[i++] = anywhere(0);
      for (; i < inside; ++i) to[i] = in_square(i - 1, i, i + 1);
      for (; i < end; ++i) to[i] = anywhere(i);
    });
  }
};

/// What is binned. Line integrals and transmissions both give the line integral that one larger pixel would measure.
enum class Binned { values, line_integrals, transmissions };

template <class T, Binned binned>
struct BinPixels {
  Span<const T> in;
  Span<T> out;
  int rows = 1, columns = 1;

  VOXRAY_HD void operator()(Index view, Index row, Index index) const {
    for_each_run(index, out.columns, [&](Index first, int size) {
      T sum[longest_run];
      const T* corner = &in(view, row * rows, first * columns);
      if (rows == 2 && columns == 2) {  // The commonest bin takes one loop, with strides that the compiler knows.
        const T* below = corner + in.row_stride;
        for (Index i = 0; i < size; ++i)
          sum[i] = term(corner[2 * i]) + term(corner[2 * i + 1]) + term(below[2 * i]) + term(below[2 * i + 1]);
      } else {
        for (Index i = 0; i < size; ++i) sum[i] = term(corner[i * columns]);
        for (int j = 0; j < rows; ++j)
          for (int k = j == 0 ? 1 : 0; k < columns; ++k)
            for (Index i = 0; i < size; ++i) sum[i] += term(corner[j * in.row_stride + k + i * columns]);
      }
      for (int i = 0; i < size; ++i) {
        const T mean = sum[i] / (static_cast<T>(rows) * static_cast<T>(columns));
        out(view, row, first + i) =
            binned == Binned::values ? mean : log_of_ratio(T{1}, mean > FLT_MIN ? mean : T{FLT_MIN});
      }
    });
  }

  VOXRAY_HD static T term(T value) { return binned == Binned::line_integrals ? plain_exp(-value) : value; }
};

template <class T>
struct ApplyPolynomial {
  static constexpr int terms = 8;

  Span<const T> in;
  Span<T> out;
  T coefficients[terms]{};

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    T sum = 0;
    for (int power = terms - 1; power >= 0; --power) sum = sum * in(view, row, column) + coefficients[power];
    out(view, row, column) = sum;
  }
};

/// Transmissions, on a larger periodic image in which the padding repeats the nearest edge.
template <class T>
struct PadTransmission {
  Span<const T> in;
  Span<T> padded;

  VOXRAY_HD static Index nearest(Index index, Index size, Index period) {
    return index < size ? index : 2 * index < size + period ? size - 1 : 0;
  }

  VOXRAY_HD void operator()(Index view, Index row, Index index) const {
    const T* line = &in(view, nearest(row, in.rows, padded.rows), 0);
    for_each_run(index, padded.columns, [&](Index first, int size) {
      T values[longest_run];
      int i = 0;
      for (const Index inside = in.columns - first < size ? in.columns - first : size; i < inside; ++i)
        values[i] = line[first + i];
      for (; i < size; ++i) values[i] = line[nearest(first + i, in.columns, padded.columns)];
      for (i = 0; i < size; ++i) padded(view, row, first + i) = plain_exp(-values[i]);
    });
  }
};

/// Line integrals from filtered transmissions, whose rounding may reach zero.
template <class T>
struct TakeLogarithm {
  Span<const T> transmission;
  Span<T> out;

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const T value = transmission(view, row, column);
    out(view, row, column) = log_of_ratio(T{1}, value > T(1e-7) ? value : T(1e-7));
  }
};

template <class T>
inline constexpr FunctorList<ReplaceOutliers<T>, RemoveStripes<T>, BinPixels<T, Binned::values>,
                             BinPixels<T, Binned::line_integrals>, BinPixels<T, Binned::transmissions>,
                             ApplyPolynomial<T>, PadTransmission<T>, TakeLogarithm<T>>
    correction_maps_in;

template <class Stored, class T>
inline constexpr FunctorList<Normalise<Stored, T, Normalised::line_integral>,
                             Normalise<Stored, T, Normalised::transmission>>
    maps_of_counts;

inline constexpr auto correction_maps =
    correction_maps_in<float> + correction_maps_in<double> + maps_of_counts<std::uint16_t, float> +
    maps_of_counts<float, float> + maps_of_counts<AnyType, double> +
    FunctorList<Normalise<float, float, Normalised::stored>, Normalise<AnyType, double, Normalised::stored>, AddImages,
                TakeMean, RowRoughness, RemoveSpikes, FindStripes, SettleStripes>{};

}  // namespace voxray
