#pragma once

#include <string>
#include <vector>

#include "voxray/array.hpp"
#include "voxray/execution.hpp"
#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray {

/// The window on the ramp filter.
enum class Filter { ram_lak, shepp_logan, cosine, hamming, hann };

/// How rows continue past the detector while they are filtered.
enum class Padding {
  smooth,  ///< Each end fades out over a length that follows its slope.
  zero,
  fixed  ///< Every end fades out over the same length, so `fbp` is linear in the data.
};

/// What back-projection reads off the detector.
enum class Border { zero, edge, wrap };

/// The type of the arithmetic, and that of the sums over views. The output is converted from the sums.
enum class Precision {
  automatic,  ///< float64 for an output of that type, and otherwise float32.
  float32,
  mixed,  ///< Bursts of up to 32 views are filtered and summed in float, and the bursts are added in double.
  float64
};

struct FbpOptions {
  Filter filter = Filter::ram_lak;
  double cutoff = 1;  ///< Where the window ends, as a fraction of the Nyquist frequency.
  Padding padding = Padding::smooth;
  Border border = Border::zero;
  Precision precision = Precision::automatic;

  friend bool operator==(const FbpOptions&, const FbpOptions&) = default;
};

struct BackprojectOptions {
  Border border = Border::zero;
  Precision precision = Precision::automatic;
};

// Arrays may have any type and strides, and lie on the host or on one GPU.

/// Filtered back-projection (FDK for cone beam) of line integrals, in 1/mm. The weights follow from the geometry.
/// Values that are not finite are replaced from their neighbours.
void fbp(ConstArrayView line_integrals, const Geometry& geometry, const Grid& grid, ArrayView volume,
         const FbpOptions& options = {}, const Execution& execution = {});

/// The last step of `fbp` alone: the sum of bilinear samples times (source_to_axis / depth)^2.
void backproject(ConstArrayView filtered, const Geometry& geometry, const Grid& grid, ArrayView volume,
                 const BackprojectOptions& options = {}, const Execution& execution = {});

/// How `fbp` weighs the rays of a geometry.
struct Weighting {
  /// "full turn", "more than a turn", "half turn", "short scan", "half-fan", "laminography", "limited angle", "helix"
  /// or "free path".
  std::string name;
  std::string description;            ///< The name, with the figures behind it.
  std::vector<std::string> warnings;  ///< Why `fbp` cannot be exact here, and what can.
};

/// Throws InvalidArgument where `fbp` would: when the angles seem to be in radians.
Weighting weighting(const Geometry& geometry);

}  // namespace voxray
