// The default weights of total variation. The constants gave the least error on 2-D and 3-D phantoms of 32 to 128
// voxels across, from 20 to 120 views with 0.5% to 10% of noise.
#pragma once

#include <algorithm>
#include <cmath>

#include "voxray/array.hpp"

namespace voxray {

/// The data's roughness overstates the noise by the edges that voxels can fit; the residual does not. So the weight
/// follows the residual, as in the square-root lasso (Belloni et al., Biometrika 98, 2011). The penalty takes contrast
/// from thin features, so the weight also falls as the volume has more edges. Then it holds still.
struct WeightRule {
  static bool is_due(Index iterations_done) {
    return iterations_done > 0 && iterations_done < 50 && iterations_done % 5 == 0;
  }

  /// `negative` is the negative voxels' part of the volume's absolute sum, and `before` what it was when last due.
  /// Early iterates overshoot by up to an eighth, but that dies away.
  static bool shows_negative_matter(double negative, double before, Index iterations_done) {
    return negative > 0.15 || (iterations_done >= 30 && negative > std::max(0.02, 0.98 * before));
  }

  double first() const { return 0.9 * roughness * gain; }

  /// `residual` is that of a pixel in the object's shadow. `edges` is the gradient's sum of squares over the volume's.
  double next(double residual, double edges) const {
    const double unexplained = residual < roughness ? residual / roughness : 1;
    const double multiple = (is_3d ? 0.5 : 0.62) * std::pow(std::max(0.02, edges), -0.28) * std::pow(unexplained, 1.25);
    return std::max(0.04, multiple) * roughness * gain;
  }

  /// Enough to hold back noise and the ringing beside thin walls, but not matter that the data shows.
  double on_negative_values() const { return 2 * roughness * gain; }

  double roughness = 0;  ///< Of the data.
  double gain = 0;       ///< By which back-projection brings noise to one voxel.
  bool is_3d = false;
};

}  // namespace voxray
