#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "voxray/fbp.hpp"

namespace voxray {

struct UfoParameters;

/// The arguments of `fbp`. As one image of a sweep, its grid has one slice.
struct Trial {
  Geometry geometry;
  Grid grid;
  FbpOptions options{};
};

/// What `vary` can change: the settings of a circular scan (such as "axis-column"), "cutoff", "z", and UFO's seventeen.
std::vector<std::string> sweep_parameters();

/// `base` with one parameter set to each value in turn. Underscores may stand for hyphens. A grid of several slices is
/// cut to its middle one, `shape[0] / 2`. UFO's positions are in pixels, and all angles in degrees;
/// "axis-angle-z" is added to the angle of every view.
std::vector<Trial> vary(const Trial& base, std::string_view parameter, std::span<const double> values);
/// The same, for a geometry that `from_ufo` made of `ufo`. Its other sixteen parameters stay as they are, in every
/// view.
std::vector<Trial> vary(const Trial& base, const UfoParameters& ufo, std::string_view parameter,
                        std::span<const double> values);

struct SweepScores {
  std::vector<double> sharpness;  ///< One for each image; higher is sharper.
  Index best = 0;
};

/// Reconstructs trial n into `images[n]`, as `fbp` would. The data is filtered again only where a trial needs that.
SweepScores sweep(ConstArrayView line_integrals, std::span<const Trial> trials, ArrayView images,
                  const Execution& execution = {});

/// Scores a stack of images of one slice, on the host. The scores of one stack compare with one another only.
SweepScores score_sharpness(ConstArrayView images);

}  // namespace voxray
