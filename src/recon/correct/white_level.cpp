// Air is the brightest part of the images, reaches their sides, and is level. An object that overfills the detector is
// also brightest at the sides, but is still getting brighter there.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/statistics.hpp"
#include "recon/correct/sample.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

constexpr Index sampled_views = 16, tiles_down = 16, tiles_across = 128;

/// Two neighbouring tiles, in the logarithm of their counts.
struct Patch {
  double level;
  double outer;         ///< The level of the tile nearer the side.
  double outward_step;  ///< From the tile nearer the middle of the image to the other.
  bool at_side;
};

/// With `width` tiles taken as one. The patches start from both sides, where air is likeliest.
std::vector<Patch> patches_of(const Array& tiles, Index width) {
  const Index columns = tiles.shape[2];
  std::vector<Patch> patches;
  for (Index row = 0; row < tiles.shape[0] * tiles.shape[1]; ++row)
    for (Index from_side = 0; 2 * (from_side + width) <= columns; from_side += width)
      for (const bool left : {true, false}) {
        const auto mean = [&](Index start) {
          const float* first = tiles.as<float>() + row * columns + (left ? start : columns - start - width);
          return std::accumulate(first, first + width, 0.0) / static_cast<double>(width);
        };
        const double outer = mean(from_side), inner = mean(from_side + width);
        if (outer > 0 && inner > 0)
          patches.push_back(
              {std::log(outer * inner) / 2, std::log(outer), std::log(outer / inner), from_side <= columns / 8});
      }
  return patches;
}

template <class Keep>
std::vector<double> pick(const std::vector<Patch>& patches, double Patch::* member, const Keep& keep) {
  std::vector<double> values;
  for (const Patch& patch : patches)
    if (keep(patch)) values.push_back(patch.*member);
  return values;
}

std::optional<double> air_level(const Array& tiles, Index width) {
  const std::vector<Patch> patches = patches_of(tiles, width);
  const auto sides = pick(patches, &Patch::level, [](const Patch& patch) { return patch.at_side; });
  if (sides.empty()) return {};
  const auto levels = pick(patches, &Patch::level, [](const Patch&) { return true; });
  const double bright = quantile(levels, 0.99), contrast = bright - quantile(levels, 0.1);
  if (quantile(sides, 0.98) < bright - 0.3 * contrast - 0.1) return {};

  const auto steps_above = [&](double level) {
    return pick(patches, &Patch::outward_step, [&](const Patch& patch) { return patch.level >= level; });
  };
  std::vector<double> steps = steps_above(bright - 0.02 * contrast);
  const double step = quantile(steps, 0.4), chance = 2 / std::sqrt(static_cast<double>(steps.size()));
  for (double& other : steps) other -= step;
  const double noise = robust_deviation(steps), dimmest = bright - 0.02 * contrast - 3 * noise;
  const double slope = (step + chance * noise) * static_cast<double>(tiles.shape[2]) / static_cast<double>(width);
  if (slope > 1.5 * contrast + 0.05) return {};
  return std::exp(median(pick(patches, &Patch::outer, [&](const Patch& patch) { return patch.level >= dimmest; })));
}

}  // namespace

double estimate_white_level(const ViewStream& counts, const Execution& execution) {
  const auto [views, rows, columns] = counts.shape();
  ViewStream sample = select_views(counts, spread_indices(views, sampled_views));
  const PerAxis<Index, 2> tile{std::max<Index>(rows / tiles_down, 1), std::max<Index>(columns / tiles_across, 1)};
  sample.stages.push_back(bin_stage({rows, columns}, tile, false));
  const Array tiles = gather(sample, {0, sample.shape()[1]}, execution);
  // Noise needs wide tiles, and a thin margin of air narrow ones.
  std::optional<double> level;
  for (Index width = 1; width <= 16 && !level; width *= 2)
    if (width == 1 || 8 * width <= tiles.shape[2]) level = air_level(tiles, width);
  require(level.has_value(),
          "there are no flats and no white level, and the images show no air beside the object to estimate one from. "
          "Give flats, or white-level (the counts in the open beam); or set values to transmission or line-integrals "
          "if the images are corrected already");
  return *level;
}

}  // namespace voxray
