// A few views of a scan, and what they tell before it is solved.
#pragma once

#include <optional>

#include "geometry/scene.hpp"

namespace voxray {

/// Of a pixel in the object's shadow.
struct Noise {
  double deviation = 0;
  /// The same with the sharp edges counted in, which voxels cannot fit any more than they should fit noise.
  double roughness = 0;
};

struct Sample {
  /// Of each row, a survey of the rays takes so many.
  static constexpr Index most_columns = 64;

  /// The arrays may lie anywhere.
  Sample(const Scene& whole, ConstArrayView data, const std::optional<ConstArrayView>& weights);

  Scene scene;   ///< With the views of `images` alone.
  Array images;  ///< In float on the host. Rays of no weight hold NaN.
  Noise noise;
  /// Whether the values are mostly positive, as the line integrals of matter are.
  bool is_attenuation = false;
};

}  // namespace voxray
