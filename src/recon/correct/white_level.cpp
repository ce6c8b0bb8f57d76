// Coming in from the side of an image, air is bright and stays level until the object begins. An object that overfills
// the detector is also brightest at the side, but darkens from the first pixel on.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/fail.hpp"
#include "core/statistics.hpp"
#include "recon/correct/sample.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

constexpr Index sampled_views = 16, tiles_down = 16, tiles_across = 256;
constexpr double no_counts = -70;  ///< Stands for the logarithm of zero.

/// The logarithms of the counts along a row of tiles, from one side to the other.
using Line = std::vector<double>;

std::vector<Line> lines_of(const Array& tiles) {
  std::vector<Line> lines(tiles.shape[0] * tiles.shape[1], Line(tiles.shape[2]));
  const float* tile = tiles.as<float>();
  for (double& level : std::views::join(lines)) {
    level = *tile > 0 ? std::log(*tile) : no_counts;
    ++tile;
  }
  return lines;
}

/// The standard deviation from tile to tile.
double roughness(const Line& line) {
  std::vector<double> bends;
  for (std::size_t i = 2; i < line.size(); ++i) bends.push_back(line[i] - 2 * line[i - 1] + line[i - 2]);
  return bends.empty() ? 0 : robust_deviation(bends) / std::sqrt(6.0);
}

/// A collimator may darken the outermost eighth.
double side_level(const Line& line) { return std::ranges::max(line | std::views::take(line.size() / 8 + 1)); }

/// The median of the lines that start brightest.
Line brightest_profile(const std::vector<Line>& lines, double contrast) {
  std::vector<double> starts, noises, column;
  for (const Line& line : lines) {
    starts.push_back(side_level(line));
    noises.push_back(roughness(line));
  }
  const double dimmest = quantile(starts, 0.95) - 0.03 * contrast - 3 * median(noises);
  Line profile;
  for (std::size_t i = 0; i < lines[0].size(); ++i) {
    column.clear();
    for (std::size_t j = 0; j < lines.size(); ++j)
      if (starts[j] >= dimmest) column.push_back(lines[j][i]);
    profile.push_back(median(column));
  }
  return profile;
}

/// The level of the air at the start of a profile. Halfway to a clear fall, air has not begun to fall.
std::optional<double> leading_air(const Line& profile, double contrast) {
  const double fall = 0.15 * contrast + 8 * roughness(profile) + 0.002, top = side_level(profile);
  const auto first = std::ranges::find_if(profile, [&](double level) { return level > top - fall / 2; });
  const auto edge = std::find_if(first, profile.end(), [&](double level) { return level < *first - fall; });
  const auto halfway = first + (edge - first) / 2;
  if (edge != profile.end() && (halfway == first || *first - *halfway > fall / 3)) return {};
  const double dimmest = *std::max_element(first, halfway + 1) - 0.01 * contrast - 4 * roughness(profile);
  Line air;
  std::copy_if(first, halfway + 1, std::back_inserter(air), [&](double level) { return level >= dimmest; });
  return median(air);
}

std::optional<double> air_level(std::vector<Line> lines) {
  Line levels;
  for (const Line& line : lines) levels.insert(levels.end(), line.begin(), line.end());
  const double bright = quantile(levels, 0.99), contrast = std::min(bright - quantile(levels, 0.1), 3.0);
  // The beam may be weaker at the sides, but much more than this is the wall of a hollow object.
  const double dimmest = std::max(bright - 0.1 - 0.1 * contrast - 2 * roughness(levels), no_counts + 1);
  std::optional<double> air;
  for (int side = 0; side < 2; ++side) {
    const Line profile = brightest_profile(lines, contrast);
    if (side_level(profile) >= dimmest) air = std::max(air, leading_air(profile, contrast));
    for (Line& line : lines) std::ranges::reverse(line);
  }
  return air ? std::optional(std::exp(*air)) : std::nullopt;
}

}  // namespace

double estimate_white_level(const ViewStream& counts, const Execution& execution) {
  const auto [views, rows, columns] = counts.shape();
  ViewStream sample = select_views(counts, spread_indices(views, sampled_views));
  const PerAxis<Index, 2> tile{std::max<Index>(rows / tiles_down, 1), std::max<Index>(columns / tiles_across, 1)};
  sample.stages.push_back(bin_stage({rows, columns}, tile, false));
  const std::optional<double> level = air_level(lines_of(gather(sample, {0, sample.shape()[1]}, execution)));
  require(level.has_value(),
          "there are no flats and no white level, and the images show no air beside the object to estimate one from. "
          "Give flats, or white-level (the counts in the open beam); or set values to transmission or line-integrals "
          "if the images are corrected already");
  return *level;
}

}  // namespace voxray
