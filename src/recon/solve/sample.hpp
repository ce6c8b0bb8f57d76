// What a few views tell about a scan, before it is solved.
#pragma once

#include <functional>
#include <optional>

#include "recon/solve/layout.hpp"

namespace voxray {

class Sample {
 public:
  /// The arrays may lie anywhere. Rays of no weight are left out.
  Sample(const Scene& scene, ConstArrayView data, const std::optional<ConstArrayView>& weights);

  /// Whether the values are mostly positive, as the line integrals of matter are.
  bool is_attenuation() const { return is_attenuation_; }
  /// The standard deviation of a pixel in the object's shadow.
  double noise() const { return noise_; }
  /// The same with the sharp edges counted in, which voxels cannot fit any more than they should fit noise.
  double roughness() const { return roughness_; }

  /// Whether the object may go on past this end of the grid. `solve_row` gives the slice that one detector row shows,
  /// in float on the host.
  bool passes(End end, const std::function<Array(Index row)>& solve_row) const;

 private:
  void measure_values();

  Scene some_;  ///< The views of `images_`.
  Array images_;
  double noise_ = 0, roughness_ = 0;
  bool is_attenuation_ = false;
};

}  // namespace voxray
