// The default weight of total variation. Its constants gave the least error on 2-D and 3-D phantoms of 32 to 192 voxels
// across, from 20 views with 0.5% to 5% of noise.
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

  double first() const { return (is_3d ? 0.56 : 0.9) * roughness * gain; }

  /// `residual` is that of a pixel in the object's shadow. `edges` is the sum of the gradient's length over that of the
  /// volume's absolute value.
  double next(double residual, double edges) const {
    const double per_noise = (is_3d ? 0.42 : 0.56) * std::pow(std::max(0.08, edges), -0.3);
    return std::max(0.04 * roughness, per_noise * std::min(residual, roughness)) * gain;
  }

  double roughness = 0;  ///< Of the data.
  double gain = 0;       ///< By which back-projection brings noise to one voxel.
  bool is_3d = false;
};

}  // namespace voxray
