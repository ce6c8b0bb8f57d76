// Air is the brightest part of the images, reaches their sides, and is level. An object that overfills the detector is
// also brightest at the sides, but is still getting brighter there.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/statistics.hpp"
#include "recon/correct/sample.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

constexpr Index sampled_views = 8, tiles_down = 16, tiles_across = 128;

/// Two neighbouring tiles, in the logarithm of their counts.
struct Patch {
  double level;
  double outward_step;  ///< From the tile nearer the middle of the image to the other.
  bool at_side;
};

std::vector<Patch> patches_of(const Array& tiles) {
  const Index columns = tiles.shape[2];
  std::vector<Patch> patches;
  for (Index row = 0; row < tiles.shape[0] * tiles.shape[1]; ++row)
    for (Index i = 0; i + 1 < columns; ++i) {
      const float* pair = tiles.as<float>() + row * columns + i;
      if (pair[0] <= 0 || pair[1] <= 0) continue;
      const double left = std::log(pair[0]), right = std::log(pair[1]);
      patches.push_back({(left + right) / 2, 2 * i + 2 < columns ? left - right : right - left,
                         std::min(i, columns - 2 - i) <= columns / 8});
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

std::optional<double> air_level(const Array& tiles) {
  const std::vector<Patch> patches = patches_of(tiles);
  const auto sides = pick(patches, &Patch::level, [](const Patch& patch) { return patch.at_side; });
  if (sides.empty()) return {};
  const auto levels = pick(patches, &Patch::level, [](const Patch&) { return true; });
  const double bright = quantile(levels, 0.995), contrast = bright - quantile(levels, 0.1);
  if (quantile(sides, 0.98) < bright - 0.3 * contrast - 0.1) return {};

  const auto steps_above = [&](double level) {
    return pick(patches, &Patch::outward_step, [&](const Patch& patch) { return patch.level >= level; });
  };
  const double noise = robust_deviation(steps_above(bright - 0.02 * contrast));
  const double dimmest = bright - 0.03 * contrast - 3 * noise;
  const std::vector<double> steps = steps_above(dimmest);
  const double chance = 3 * noise / std::sqrt(static_cast<double>(steps.size()));
  if ((median(steps) - chance) * static_cast<double>(tiles.shape[2]) > 1.5 * contrast + 0.05) return {};
  return std::exp(median(pick(patches, &Patch::level, [&](const Patch& patch) { return patch.level >= dimmest; })));
}

}  // namespace

double estimate_white_level(const ViewStream& counts, const Execution& execution) {
  const auto [views, rows, columns] = counts.shape();
  ViewStream sample = select_views(counts, spread_indices(views, sampled_views));
  const PerAxis<Index, 2> tile{std::max<Index>(rows / tiles_down, 1), std::max<Index>(columns / tiles_across, 1)};
  sample.stages.push_back(bin_stage({rows, columns}, tile, false));
  const std::optional<double> level = air_level(gather(sample, {0, sample.shape()[1]}, execution));
  require(level.has_value(),
          "there are no flats and no white level, and the images show no air beside the object to estimate one from. "
          "Give flats, or white-level (the counts in the open beam); or set values to transmission or line-integrals "
          "if the images are corrected already");
  return *level;
}

}  // namespace voxray
