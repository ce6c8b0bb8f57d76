// Finding pixels that disagree with their neighbours: in one view (dead and hot pixels), or in all (rings).
#pragma once

#include <cfloat>
#include <cmath>

#include "backend/common/span.hpp"

namespace voxray {

/// The upper median. It counts ranks, which for a few values is quicker than sorting as it does not branch.
template <class T>
VOXRAY_HD T median_of(const T* values, int count) {
  T median = -FLT_MAX;
  for (int i = 0; i < count; ++i) {
    int below = 0;
    for (int j = 0; j < count; ++j) below += values[j] < values[i] ? 1 : 0;
    median = below <= count / 2 && values[i] > median ? values[i] : median;
  }
  return median;
}

/// Replaces `values` by their distances from `centre`, and returns the median of those.
template <class T>
VOXRAY_HD T median_distance(T* values, int count, T centre) {
  for (int i = 0; i < count; ++i) values[i] = std::fabs(values[i] - centre);
  return median_of(values, count);
}

/// An index, reflected about the ends of 0..size-1.
VOXRAY_HD inline Index reflected(Index index, Index size) {
  const Index inside = index < 0 ? -index : index >= size ? 2 * size - 2 - index : index;
  return inside < 0 || inside >= size ? 0 : inside;
}

/// Replaces a pixel by the median of its 3 x 3 neighbourhood (5 along a single row), if it lies far outside their
/// spread.
template <class T>
struct ReplaceOutliers {
  Span<const T> in;
  Span<T> out;
  Index first_row = 0;  ///< The row of `in` that is row 0 of `out`.
  T spreads = 0, least = 0;

  template <int Rows, int Columns>
  VOXRAY_HD T cleaned(Index view, Index row, Index column) const {
    T near[Rows * Columns];
    for (int j = 0; j < Rows; ++j)
      for (int i = 0; i < Columns; ++i)
        near[j * Columns + i] =
            in(view, reflected(row + j - Rows / 2, in.rows), reflected(column + i - Columns / 2, in.columns));
    const T value = in(view, row, column);
    // Nearly every pixel is within `least` of the median, and counting shows that sooner than finding it.
    int lower = 0, higher = 0;
    for (const T other : near) {
      lower += other < value - least ? 1 : 0;
      higher += other > value + least ? 1 : 0;
    }
    if (lower <= Rows * Columns / 2 && higher <= Rows * Columns / 2) return value;
    const T median = median_of(near, Rows * Columns);
    const T excess = std::fabs(value - median) - least;
    return excess > 0 && excess > spreads * median_distance(near, Rows * Columns, median) ? median : value;
  }

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    out(view, row, column) =
        in.rows > 1 ? cleaned<3, 3>(view, first_row + row, column) : cleaned<1, 5>(view, first_row + row, column);
  }
};

/// For each row, the standard deviation from pixel to pixel, from the median of its second differences.
struct RowRoughness {
  Span<const float> image;
  float* roughness = nullptr;

  VOXRAY_HD void operator()(Index /*k*/, Index row, Index /*i*/) const {
    const float* line = &image(0, row, 0);
    float low = 0x1p-24F, high = 1;
    for (int halving = 0; halving < 10; ++halving) {
      const float guess = std::sqrt(low * high);
      int below = 0;
      for (Index i = 2; i < image.columns; ++i)
        below += std::fabs(line[i] - 2 * line[i - 1] + line[i - 2]) < guess ? 1 : 0;
      (2 * below < image.columns - 2 ? low : high) = guess;
    }
    roughness[row] = high / 1.652F;  // 0.6745 sqrt(6)
  }
};

/// How far each pixel of a mean image lies from a robust line through its row. A bend or an edge of the object fits no
/// line, and is kept.
struct FindStripes {
  static constexpr int most_reach = 31;

  Span<const float> image;
  const float* roughness = nullptr;
  Span<float> stripes;
  int reach = 0;

  /// Where no line fits: the height of a single pixel above the curves that lead to it, if both sides agree on that.
  VOXRAY_HD float spike(Index row, Index column) const {
    if (column < 3 || column + 3 >= image.columns) return 0;
    const float* p = &image(0, row, column);
    const float left = p[0] - 3 * (p[-1] - p[-2]) - p[-3], right = p[0] - 3 * (p[1] - p[2]) - p[3];
    const bool agree = 2 * std::fabs(left - right) < std::fabs(left + right);
    return agree ? p[0] - (4 * (p[-1] + p[1]) - p[-2] - p[2]) / 6 : 0;
  }

  VOXRAY_HD float stripe(Index row, Index column) const {
    const int count = static_cast<int>(image.columns < 2 * reach + 1 ? image.columns : 2 * reach + 1), half = count / 2;
    const Index last = image.columns - count, first = column < half ? 0 : column - half > last ? last : column - half;
    const float* line = &image(0, row, first);
    const int here = static_cast<int>(column - first), gap = (count + 2) / 4;
    float work[2 * most_reach + 1];
    for (int i = 0; i + gap < count; ++i) work[i] = line[i + gap] - line[i];
    const float slope = gap > 0 ? median_of(work, count - gap) / static_cast<float>(gap) : 0;
    for (int i = 0; i < count; ++i) work[i] = line[i] - slope * static_cast<float>(i - here);
    const float level = median_of(work, count), misfit = median_distance(work, count, level);
    const bool line_fits = misfit < 2 * roughness[row], stands_out = std::fabs(line[here] - level) > 8 * misfit;
    if (!line_fits && !stands_out) return spike(row, column);
    // The mean of the pixels near the line is smoother than their median.
    float sum = 0, near = 0;
    for (int i = 0; i < count; ++i) {
      const float weight = work[i] <= 4 * misfit ? 1 : 0;
      sum += weight * (line[i] - slope * static_cast<float>(i - here) - level);
      near += weight;
    }
    return line[here] - level - sum / near;
  }

  VOXRAY_HD void operator()(Index /*k*/, Index row, Index column) const {
    stripes(0, row, column) = stripe(row, column);
  }
};

/// From the stripes of several groups of views, the offset that a pixel has in most of them; detail of the object moves
/// on, and shows in few. NaN marks a pixel that no offset can mend.
struct SettleStripes {
  static constexpr int most_groups = 9;

  Span<const float> stripes;    ///< [group][row][column]
  Span<const float> roughness;  ///< [group][0][row]
  Span<float> offsets;

  VOXRAY_HD void operator()(Index /*k*/, Index row, Index column) const {
    const int groups = static_cast<int>(stripes.images);
    float work[most_groups];
    for (int group = 0; group < groups; ++group) work[group] = stripes(group, row, column);
    const float offset = median_of(work, groups);
    int erratic = 0;
    for (int group = 0; group < groups; ++group)
      erratic += std::fabs(work[group] - offset) > 0.03F + 6 * roughness(group, 0, row) ? 1 : 0;
    offsets(0, row, column) = erratic >= 3 || std::fabs(offset) > 0.5F ? NAN : offset;
  }
};

/// Subtracts each pixel's offset, and interpolates along the row where that is NaN.
template <class T>
struct RemoveStripes {
  Span<const T> in;
  Span<const float> offsets;
  Span<T> out;

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const float* offset = &offsets(0, row, 0);
    const T* line = &in(view, row, 0);
    if (!std::isnan(offset[column])) {
      out(view, row, column) = line[column] - offset[column];
      return;
    }
    T sum = 0, weight = 0;
    for (int step = -1; step <= 1; step += 2) {
      Index i = column;
      while (i >= 0 && i < in.columns && std::isnan(offset[i])) i += step;
      if (i < 0 || i >= in.columns) continue;
      const T nearness = 1 / static_cast<T>((i - column) * step);
      sum += nearness * (line[i] - offset[i]);
      weight += nearness;
    }
    out(view, row, column) = weight > 0 ? sum / weight : line[column];
  }
};

}  // namespace voxray
