// The element-wise work of src/recon/correct. Every stage there takes and gives line integrals.
#pragma once

#include <cmath>

#include "backend/common/functor_list.hpp"
#include "backend/common/normalise_functor.hpp"
#include "backend/common/ring_functors.hpp"
#include "backend/common/span.hpp"

namespace voxray {

/// Adds a block's finite values, and their number, to running totals.
struct AddImages {
  Span<const float> images;
  Span<double> totals;  ///< [sum or number][row][column]

  VOXRAY_HD void operator()(Index /*k*/, Index row, Index column) const {
    double sum = 0;
    int number = 0;
    for (Index image = 0; image < images.images; ++image) {
      const float value = images(image, row, column);
      const bool finite = std::fabs(value) <= FLT_MAX;
      sum += finite ? value : 0;
      number += finite ? 1 : 0;
    }
    totals(0, row, column) += sum;
    totals(1, row, column) += number;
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

/// The mean of each bin: of the values, or of the transmissions that they stand for.
template <class T, bool Transmission>
struct BinPixels {
  Span<const T> in;
  Span<T> out;
  int rows = 1, columns = 1;

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    T sum = 0;
    for (int j = 0; j < rows; ++j) {
      const T* line = &in(view, row * rows + j, column * columns);
      for (int i = 0; i < columns; ++i) sum += Transmission ? std::exp(-line[i]) : line[i];
    }
    const T mean = sum / (static_cast<T>(rows) * static_cast<T>(columns));
    out(view, row, column) = Transmission ? -plain_log(mean > FLT_MIN ? mean : FLT_MIN) : mean;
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

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    padded(view, row, column) =
        std::exp(-in(view, nearest(row, in.rows, padded.rows), nearest(column, in.columns, padded.columns)));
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
inline constexpr FunctorList<Normalise<AnyType, T, true>, Normalise<AnyType, T, false>, ReplaceOutliers<T>,
                             RemoveStripes<T>, BinPixels<T, true>, BinPixels<T, false>, ApplyPolynomial<T>,
                             PadTransmission<T>, TakeLogarithm<T>>
    correction_maps_in;

inline constexpr auto correction_maps =
    correction_maps_in<float> + correction_maps_in<double> +
    FunctorList<Normalise<std::uint16_t, float, true>, Normalise<float, float, true>, Normalise<float, float, false>,
                AddImages, TakeMean, RowRoughness, FindStripes, SettleStripes>{};

}  // namespace voxray
