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

  double first() const { return (is_3d ? 0.56 : 0.9) * noise; }

  /// `variation` and `size` are the sums of the gradient's length and of the volume's absolute value.
  double next(double misfit, double variation, double size) const {
    if (!(noise_misfit > 0 && size > 0)) return first();
    const double left = std::sqrt(std::min(1.0, misfit / noise_misfit)), edges = std::max(0.08, variation / size);
    return std::max(0.04, (is_3d ? 0.43 : 0.6) * left * std::pow(edges, -0.3)) * noise;
  }

  double noise = 0;         ///< The data's roughness, as back-projection brings it to one voxel.
  double noise_misfit = 0;  ///< The misfit that it alone would leave.
  bool is_3d = false;
};

}  // namespace voxray
