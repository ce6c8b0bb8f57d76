// Finding the pixels that disagree with their neighbours in every view, and so draw rings.
#pragma once

#include <cmath>

#include "backend/common/neighbours.hpp"
#include "backend/common/runs.hpp"

namespace voxray {

/// For each row, the standard deviation from pixel to pixel, from the median of its fourth differences. An object's
/// bends add little to those.
struct RowRoughness {
  Span<const float> images;
  float* roughness = nullptr;

  VOXRAY_HD void operator()(Index image, Index row, Index /*i*/) const {
    const float* p = &images(image, row, 0);
    float low = 0x1p-24F, high = 4;
    for (int halving = 0; halving < 10; ++halving) {
      const float guess = std::sqrt(low * high);
      int below = 0;
      for (Index i = 4; i < images.columns; ++i)
        below += std::fabs(p[i] + p[i - 4] - 4 * (p[i - 1] + p[i - 3]) + 6 * p[i - 2]) < guess ? 1 : 0;
      (2 * below < images.columns - 4 ? low : high) = guess;
    }
    roughness[image * images.rows + row] = high / 5.643F;  // 0.6745 sqrt(70)
  }
};

/// Levels the pixels of a mean image that stand far out of their row's roughness, where the row goes on beyond them as
/// it came: an edge or a cusp of the object does not.
struct RemoveSpikes {
  static constexpr int most_reach = 31;

  Span<const float> image;
  const float* roughness = nullptr;
  Span<float> even;  ///< Wider than `image`, by a mirrored margin on each side.
  int reach = 0;

  /// A single pixel's height above the cubic through its neighbours, if the next two lie on that as well.
  VOXRAY_HD float above_curve(Index row, Index column) const {
    if (column < 3 || column + 3 >= image.columns) return 0;
    const float* p = &image(0, row, column);
    const float height = p[0] - (4 * (p[-1] + p[1]) - p[-2] - p[2]) / 6;
    const float even_misfit = (5 * (p[1] + p[-1]) - 8 * (p[2] + p[-2]) + 3 * (p[3] + p[-3])) / 14;
    const float odd_misfit = (5 * (p[1] - p[-1]) - 4 * (p[2] - p[-2]) + p[3] - p[-3]) / 9.2F;
    const bool stands_out = height * height > 64 * (even_misfit * even_misfit + odd_misfit * odd_misfit);
    return stands_out && std::fabs(height) > 4 * roughness[row] ? height : 0;
  }

  /// The height above a robust line, if that fits on both sides. Several pixels in a row may be off it.
  VOXRAY_HD float above_line(Index row, Index column) const {
    const int count = static_cast<int>(image.columns < 2 * reach + 1 ? image.columns : 2 * reach + 1), half = count / 2;
    const Index last = image.columns - count, first = column < half ? 0 : column - half > last ? last : column - half;
    const float* line = &image(0, row, first);
    const int here = static_cast<int>(column - first), gap = (count + 2) / 4;
    float sum = 0, near = 0, work[2 * most_reach + 1];
    for (int i = 0; i < count; ++i) sum += line[i] - line[here];
    if (std::fabs(sum) <= 2.5F * roughness[row] * static_cast<float>(count)) return 0;  // As for nearly every pixel.
    for (int i = 0; i + gap < count; ++i) work[i] = line[i + gap] - line[i];
    const float slope = median_of(work, count - gap) / static_cast<float>(gap);
    const auto flat = [&](int i) { return line[i] - slope * static_cast<float>(i - here); };
    for (int i = 0; i < count; ++i) work[i] = flat(i);
    const float level = median_of(work, count);
    for (int i = 0; i < count; ++i) work[i] = std::fabs(work[i] - level);
    const float misfit =
        std::fmax(ranked(work, half, (half - 1) / 2), ranked(work + count - half, half, (half - 1) / 2));
    // The mean of the pixels near the line is smoother than their median.
    sum = 0;
    for (int i = 0; i < count; ++i) {
      const float weight = work[i] <= 4 * misfit ? 1 : 0;
      sum += weight * (flat(i) - level);
      near += weight;
    }
    const float height = line[here] - level - sum / near;
    const bool fits = misfit < 2 * roughness[row] || std::fabs(height) > 16 * misfit;
    return fits && std::fabs(height) > 4 * roughness[row] ? height : 0;
  }

  VOXRAY_HD void operator()(Index /*k*/, Index row, Index i) const {
    const Index column = reflected(i - (even.columns - image.columns) / 2, image.columns);
    const float height = above_line(row, column);
    even(0, row, i) = image(0, row, column) - (height != 0 ? height : above_curve(row, column));
  }
};

/// How far each pixel of a mean image lies from a parabola through its row of `even`. That is fitted by least squares,
/// over the widest window within the margin in which it misses by about the roughness, so the object's edges are kept.
struct FindStripes {
  Span<const float> image, even;
  const float* roughness = nullptr;
  Span<float> stripes;

  VOXRAY_HD void operator()(Index /*k*/, Index row, Index index) const {
    const int margin = static_cast<int>(even.columns - image.columns) / 2;
    for_each_run(index, image.columns, [&](Index first, int size) {
      // Sums over the window, of y, x y, x^2 y and y^2, about the pixel itself.
      float y[longest_run] = {}, xy[longest_run] = {}, xxy[longest_run] = {}, yy[longest_run] = {};
      float fit[longest_run] = {}, xx = 0, xxxx = 0;
      const float* p = &even(0, row, margin + first);
      for (int half = 1; half <= margin; ++half) {
        const float x = static_cast<float>(half), n = 2 * x + 1;
        xx += 2 * x * x;
        xxxx += 2 * x * x * x * x;
        const float per_n = 1 / n, per_xx = 1 / xx, mean_xx = xx / n, per_bend = 1 / (xxxx - xx * mean_xx);
        // Twice the roughness: real stripes are uneven over a detector, and alike in neighbours.
        const float allowed = half > 1 ? 4 * (n - 1) * roughness[row] * roughness[row] : 0;
        for (int i = 0; i < size; ++i) {
          const float right = p[i + half] - p[i], left = p[i - half] - p[i];
          y[i] += right + left;
          xy[i] += x * (right - left);
          xxy[i] += x * x * (right + left);
          yy[i] += right * right + left * left;
          const float bent = xxy[i] - y[i] * mean_xx, bend = bent * per_bend;
          // The factor outweighs what the subtraction loses to rounding.
          const float misfit = 1.000002F * yy[i] - y[i] * y[i] * per_n - xy[i] * xy[i] * per_xx - bent * bend;
          fit[i] = misfit < allowed ? y[i] * per_n - bend * mean_xx : fit[i];
        }
      }
      for (int i = 0; i < size; ++i) stripes(0, row, first + i) = image(0, row, first + i) - p[i] - fit[i];
    });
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
    const float median = median_of(work, groups);
    int erratic = 0, near = 0;
    float sum = 0;
    for (int group = 0; group < groups; ++group) {
      const float apart = work[group] - median, rough = roughness(group, 0, row);
      erratic += std::fabs(apart) > 0.03F + 6 * rough ? 1 : 0;
      // The mean of the groups that agree has less of their noise than the median has.
      near += std::fabs(apart) <= 2 * rough ? 1 : 0;
      sum += std::fabs(apart) <= 2 * rough ? apart : 0;
    }
    const bool mendable = erratic < 3 && std::fabs(median) <= 0.5F;
    offsets(0, row, column) = mendable ? median + sum / static_cast<float>(near) : NAN;
  }
};

/// Subtracts each pixel's offset, and interpolates along the row where that is NaN.
template <class T>
struct RemoveStripes {
  Span<const T> in;
  Span<const float> offsets;
  Span<T> out;

  VOXRAY_HD T bridged(const T* line, const float* offset, Index column) const {
    T sum = 0, weight = 0;
    for (int step = -1; step <= 1; step += 2) {
      Index i = column;
      while (i >= 0 && i < in.columns && std::isnan(offset[i])) i += step;
      if (i < 0 || i >= in.columns) continue;
      const T nearness = 1 / static_cast<T>((i - column) * step);
      sum += nearness * (line[i] - offset[i]);
      weight += nearness;
    }
    return weight > 0 ? sum / weight : line[column];
  }

  VOXRAY_HD void operator()(Index view, Index row, Index index) const {
    const float* offset = &offsets(0, row, 0);
    const T* line = &in(view, row, 0);
    T* to = &out(view, row, 0);
    for_each_run(index, in.columns, [&](Index first, int size) {
      int gaps = 0;
      for (Index i = first; i < first + size; ++i) {
        to[i] = line[i] - offset[i];
        gaps += std::isnan(offset[i]) ? 1 : 0;
      }
      for (Index i = first; gaps > 0 && i < first + size; ++i)
        if (std::isnan(offset[i])) to[i] = bridged(line, offset, i);
    });
  }
};

}  // namespace voxray
