// The element-wise work of src/recon/correct. Every stage there takes and gives line integrals.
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

/// The mean of each bin: of the values, or of the transmissions that they stand for.
template <class T, bool Transmission>
struct BinPixels {
  Span<const T> in;
  Span<T> out;
  int rows = 1, columns = 1;

  VOXRAY_HD void operator()(Index view, Index row, Index index) const {
    for_each_run(index, out.columns, [&](Index first, int size) {
      T sum[longest_run] = {};
      for (int j = 0; j < rows; ++j)
        for (int k = 0; k < columns; ++k) {
          const T* line = &in(view, row * rows + j, first * columns + k);
          // The commonest bin gets a stride that the compiler knows.
          columns == 2 ? add(sum, line, 2, size) : add(sum, line, columns, size);
        }
      for (int i = 0; i < size; ++i) {
        const T mean = sum[i] / (static_cast<T>(rows) * static_cast<T>(columns));
        out(view, row, first + i) = Transmission ? -plain_log(mean > FLT_MIN ? mean : FLT_MIN) : mean;
      }
    });
  }

  VOXRAY_HD static void add(T* sum, const T* line, Index stride, int size) {
    for (int i = 0; i < size; ++i) sum[i] += Transmission ? plain_exp(-line[i * stride]) : line[i * stride];
  }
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
    out(view, row, column) = -plain_log(value > T(1e-7) ? value : T(1e-7));
  }
};

template <class T>
inline constexpr FunctorList<ReplaceOutliers<T>, RemoveStripes<T>, BinPixels<T, true>, BinPixels<T, false>,
                             ApplyPolynomial<T>, PadTransmission<T>, TakeLogarithm<T>>
    correction_maps_in;

inline constexpr auto correction_maps =
    correction_maps_in<float> + correction_maps_in<double> +
    FunctorList<Normalise<std::uint16_t, float, true>, Normalise<float, float, true>, Normalise<float, float, false>,
                Normalise<AnyType, double, true>, Normalise<AnyType, double, false>, AddImages, TakeMean, RowRoughness,
                RemoveSpikes, FindStripes, SettleStripes>{};

}  // namespace voxray
