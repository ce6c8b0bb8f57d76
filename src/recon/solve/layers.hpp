// Where matter piles up in a rough solution.
#pragma once

#include <algorithm>
#include <vector>

#include "backend/common/vector_functors.hpp"
#include "core/math.hpp"
#include "core/statistics.hpp"
#include "recon/solve/layout.hpp"

namespace voxray {

/// The layers of voxels across one axis of a volume on the host.
class Layers {
 public:
  Layers(ConstArrayView volume, int axis) {
    const Span<const float> x(volume);
    Shape step{1, ceil_div(x.rows, most_lines), ceil_div(x.columns, most_lines)};
    step[axis] = 1;
    std::vector<Tally> tallies(volume.shape[axis]);
    double voxels = 0;
    for (Index k = 0; k < x.images; ++k)
      for (Index j = 0; j < x.rows; j += step[1])
        for (Index i = 0; i < x.columns; i += step[2], ++voxels)
          tallies[Shape{k, j, i}[axis]].add(Moments<float>{x}(k, j, i));
    voxels /= static_cast<double>(tallies.size());
    for (const Tally& layer : tallies) {
      levels_.push_back(std::sqrt(layer.second_sum / voxels));
      details_.push_back(std::sqrt(std::max(0.0, layer.second_sum / voxels - std::pow(layer.sum / voxels, 2))));
    }
  }

  /// The root mean square of the layer at this depth from an end.
  double level(End end, Index depth) const { return at(levels_, end, depth); }
  /// The outermost layer's level, as a multiple of the usual one.
  double relative_level(End end) const { return level(end, 0) / median(levels_); }
  /// Whether it is above this multiple, leaving out each layer's mean. Detail under `faint` times the usual level
  /// counts for little.
  bool detail_exceeds(End end, double multiple, double faint) const {
    const double least = faint * median(levels_);
    return std::hypot(at(details_, end, 0), least) > multiple * std::hypot(median(details_), least);
  }

 private:
  static constexpr Index most_lines = 128;

  static double at(const std::vector<double>& values, End end, Index depth) {
    return values[end == End::first ? depth : values.size() - 1 - depth];
  }

  std::vector<double> levels_, details_;
};

/// The highest level of the four sides, as a multiple of the usual one.
inline double brightest_side(ConstArrayView volume) {
  double brightest = 0;
  for (const int axis : {1, 2}) {
    const Layers layers(volume, axis);
    for (const End end : both_ends) brightest = std::max(brightest, layers.relative_level(end));
  }
  return brightest;
}

}  // namespace voxray
