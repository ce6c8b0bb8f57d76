// Coming in from the side of an image, air is bright and stays level until the object begins. An object that overfills
// the detector is also brightest at the side, but darkens from the first pixel on.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/statistics.hpp"
#include "recon/correct/sample.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

constexpr Index sampled_views = 16, tiles_down = 16, tiles_across = 256;
constexpr double no_counts = -70;  ///< Stands for the logarithm of zero.
/// Air may darken inwards from a side at this rate, over the whole width.
constexpr double uneven_beam = 0.05;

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
  if (line.size() < 3) return 0;
  std::vector<double> bends(line.size() - 2);
  for (std::size_t i = 0; i < bends.size(); ++i) bends[i] = line[i + 2] - 2 * line[i + 1] + line[i];
  return robust_deviation(std::move(bends)) / std::sqrt(6.0);
}

/// A collimator may darken the outermost eighth.
double side_level(const Line& line) { return std::ranges::max(line | std::views::take(line.size() / 8 + 1)); }

/// Across the lines that start brightest.
struct Profile {
  Line median;
  Line envelope;  ///< The brighter lines at each place, which miss most of what an object holds.
};

Profile brightest_profile(const std::vector<Line>& lines, double contrast, double noise) {
  std::vector<double> starts(lines.size());
  std::ranges::transform(lines, starts.begin(), side_level);
  const double dimmest = quantile(starts, 0.95) - 0.03 * contrast - 3 * noise;
  Profile profile{Line(lines[0].size()), Line(lines[0].size())};
  parallel_for(std::ssize(lines[0]), [&](Index i) {
    std::vector<double> column;
    column.reserve(lines.size());
    for (std::size_t j = 0; j < lines.size(); ++j)
      if (starts[j] >= dimmest) column.push_back(lines[j][i]);
    profile.median[i] = median(column);
    profile.envelope[i] = quantile(column, 0.85);
  });
  return profile;
}

/// The air at the start of a line, or nothing. Halfway to where the line has fallen by `fall`, air has not begun to.
Range air_before(double fall, const Line& line, bool must_fall) {
  const double top = side_level(line);
  const auto first = std::ranges::find_if(line, [&](double level) { return level > top - fall / 2; });
  const auto edge = std::find_if(first, line.end(), [&](double level) { return level < *first - fall; });
  const auto halfway = first + (edge - first) / 2;
  const double fallen = *first - *halfway, way = static_cast<double>(halfway - first) / std::ssize(line);
  if (edge == line.end() ? must_fall : halfway == first || fallen > fall / 3) return {};
  if (fallen > uneven_beam * way + 4 * roughness(line) + fall / 30) return {};  // The last is for scatter.
  return {first - line.begin(), halfway + 1 - line.begin()};
}

/// The object begins with a clear fall, or else with a slight one if it is much thinner than what it holds.
std::optional<double> leading_air(const Profile& profile, double contrast) {
  const double noise = roughness(profile.envelope);
  Range places = air_before(0.15 * contrast + 8 * noise + 0.002, profile.envelope, false);
  if (places.empty()) places = air_before(16 * noise + 0.01, profile.envelope, true);
  if (places.empty()) return {};
  Line air(profile.median.begin() + places.begin, profile.median.begin() + places.end);
  const double dimmest = std::ranges::max(air) - 0.01 * contrast - 4 * roughness(profile.median);
  std::erase_if(air, [&](double level) { return level < dimmest; });
  return median(air);
}

std::optional<double> air_level(std::vector<Line> lines) {
  Line levels;
  for (const Line& line : lines) levels.insert(levels.end(), line.begin(), line.end());
  const double bright = quantile(levels, 0.99), contrast = std::min(bright - quantile(levels, 0.1), 3.0);
  // The beam may be weaker at the sides, but much more than this is the wall of a hollow object.
  const double dimmest = std::max(bright - 0.1 - 0.1 * contrast - 2 * roughness(levels), no_counts + 1);
  std::vector<double> noises(lines.size());
  parallel_for(std::ssize(lines), [&](Index j) { noises[j] = roughness(lines[j]); });
  const double noise = median(std::move(noises));
  std::optional<double> air;
  for (int side = 0; side < 2; ++side) {
    const Profile profile = brightest_profile(lines, contrast, noise);
    if (side_level(profile.median) >= dimmest) air = std::max(air, leading_air(profile, contrast));
    for (Line& line : lines) std::ranges::reverse(line);
  }
  return air ? std::optional(std::exp(*air)) : std::nullopt;
}

}  // namespace

double estimate_white_level(const ViewStream& counts, const Execution& execution) {
  const auto [views, rows, columns] = counts.shape();
  ViewStream sample = select_views(counts, spread_indices(views, sampled_views));
  const PerAxis<Index, 2> tile{std::max<Index>(rows / tiles_down, 1), std::max<Index>(columns / tiles_across, 1)};
  sample.stages.push_back(bin_stage({rows, columns}, tile, Binned::values));
  const std::optional<double> level = air_level(lines_of(gather(sample, {0, sample.shape()[1]}, execution)));
  require(level.has_value(),
          "there are no flats and no white level, and the images show no air beside the object to estimate one from. "
          "Give flats, or white-level (the counts in the open beam); or set values to transmission or line-integrals "
          "if the images are corrected already");
  return *level;
}

}  // namespace voxray
