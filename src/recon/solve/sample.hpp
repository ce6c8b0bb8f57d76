// What a few views tell about a scan, before it is solved.
#pragma once

#include "geometry/scene.hpp"

namespace voxray {

class Sample {
 public:
  /// The arrays may lie anywhere. Rays of no weight are left out.
  Sample(const Scene& scene, ConstArrayView data, const std::optional<ConstArrayView>& weights);

  /// The standard deviation of a pixel in the object's shadow.
  double noise() const { return noise_; }

  enum class End { first_slice, last_slice };
  /// Whether the object may go on past this end of the grid.
  bool passes(End end) const;

 private:
  double estimate_noise() const;

  Scene some_;  ///< The views of `images_`.
  Array images_;
  double noise_ = 0;
};

}  // namespace voxray
