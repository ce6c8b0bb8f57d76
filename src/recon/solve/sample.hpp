// What a few views tell about a scan, before it is solved.
#pragma once

#include <functional>
#include <optional>

#include "geometry/scene.hpp"

namespace voxray {

/// In laminography every ray leaves through the grid's ends, and the sample should lie between them.
bool is_laminography(const Scene& scene);

class Sample {
 public:
  /// The arrays may lie anywhere. Rays of no weight are left out.
  Sample(const Scene& scene, ConstArrayView data, const std::optional<ConstArrayView>& weights);

  /// The standard deviation of a pixel in the object's shadow.
  double noise() const { return noise_; }
  /// The same with the sharp edges counted in, which voxels cannot fit any more than they should fit noise.
  double roughness() const { return roughness_; }

  enum class End { first_slice, last_slice };
  /// Whether the object may go on past this end of the grid. `solve_row` gives the slice that one detector row shows,
  /// in float on the host, if it can.
  bool passes(End end, const std::function<std::optional<Array>(Index row)>& solve_row) const;

 private:
  void measure_roughness();

  Scene some_;  ///< The views of `images_`.
  Array images_;
  double noise_ = 0, roughness_ = 0;
};

}  // namespace voxray
