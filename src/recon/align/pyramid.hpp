// A few views on the host, binned and blurred to ever coarser scales.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "stream/pipeline.hpp"

namespace voxray {

/// Images that are smooth over about a pixel. The pairs are for rows and columns.
struct Level {
  Array images;
  std::array<double, 2> bin{1, 1};  ///< Detector pixels per pixel.
  std::array<double, 2> first{};    ///< Where pixel 0 lies on the detector.
  std::array<double, 2> blur{};     ///< The variance of the blur so far, in squared detector pixels.

  Index rows() const { return images.shape[1]; }
  Index columns() const { return images.shape[2]; }
  double from_detector(int axis, double position) const { return (position - first[axis]) / bin[axis]; }
  double to_detector(int axis, double position) const { return first[axis] + position * bin[axis]; }
};

/// Bilinear interpolation at one point within the images of a level.
class Taps {
 public:
  Taps(const Level& level, float row, float column) {
    const Index j = static_cast<int>(row), i = static_cast<int>(column);
    at_ = j * level.columns() + i;
    below_ = j + 1 < level.rows() ? level.columns() : 0;
    beside_ = i + 1 < level.columns() ? 1 : 0;
    down_ = row - static_cast<float>(j);
    right_ = column - static_cast<float>(i);
  }

  float operator()(const float* image) const {
    const float *top = image + at_, *bottom = top + below_;
    const float left = *top + down_ * (*bottom - *top);
    return left + right_ * (top[beside_] + down_ * (bottom[beside_] - top[beside_]) - left);
  }

 private:
  Index at_, below_, beside_;
  float down_, right_;
};

/// The drift of each view, in rows and columns; or nothing.
using Shifts = std::span<const std::array<double, 2>>;

/// Reads the given views, binned on the device to at most `most` pixels. Their shifts are undone, and single columns
/// that stand out are removed.
Level read_level(const ViewStream& stream, const std::vector<Index>& views, ImageShape most, Shifts shifts,
                 const Execution& execution);

/// The same, averaged to one image.
Level read_mean(const ViewStream& stream, const std::vector<Index>& views, ImageShape most, Shifts shifts,
                const Execution& execution);

/// Half as many pixels along `axis`: 0 for rows, 1 for columns.
Level halved(const Level& level, int axis);

/// `finest`, and levels of half as many columns each until there are at most 64. Rows are halved down to 8 or so.
std::vector<Level> pyramid_of(Level finest);

}  // namespace voxray
