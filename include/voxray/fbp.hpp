#pragma once

#include "voxray/array.hpp"
#include "voxray/execution.hpp"
#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray {

/// The window on the ramp filter.
enum class Filter { ram_lak, shepp_logan, cosine, hamming, hann };

/// How rows continue past the detector while they are filtered.
enum class Padding { smooth, zero };

/// What back-projection reads off the detector.
enum class Border { zero, edge, wrap };

struct FbpOptions {
  Filter filter = Filter::ram_lak;
  double cutoff = 1;  ///< Where the window ends, as a fraction of the Nyquist frequency.
  Padding padding = Padding::smooth;
  Border border = Border::zero;
};

struct BackprojectOptions {
  Border border = Border::zero;
};

// Arrays may have any type and strides, and lie on the host or on one GPU. The work is done in double when `volume`
// is float64, and otherwise in float.

/// Filtered back-projection (FDK for cone beam) of line integrals, in 1/mm.
void fbp(ConstArrayView line_integrals, const Geometry& geometry, const Grid& grid, ArrayView volume,
         const FbpOptions& options = {}, const Execution& execution = {});

/// The last step of `fbp` alone: the sum of bilinear samples times (source_to_axis / depth)^2.
void backproject(ConstArrayView filtered, const Geometry& geometry, const Grid& grid, ArrayView volume,
                 const BackprojectOptions& options = {}, const Execution& execution = {});

}  // namespace voxray
