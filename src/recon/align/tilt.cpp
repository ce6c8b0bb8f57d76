// A plane through two sources is seen whole by both. Its integral, weighted by the inverse distance from the line that
// joins them, can be had from either view (Lesaint et al., IEEE Trans. Radiat. Plasma Med. Sci. 1, 2017). The two
// agree only when the planes are drawn with the right tilt.
#include "recon/align/tilt.hpp"

#include <cmath>
#include <ranges>

#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/statistics.hpp"
#include "geometry/circular.hpp"
#include "geometry/scene.hpp"
#include "recon/align/pairs.hpp"

namespace voxray {
namespace {

constexpr Index wanted_views = 12, most_pixels = 256;
constexpr double steepest_deg = 80, search_step_deg = 2;

/// A square grid through the origin. Each of its lines lies in a plane with both sources.
struct Raster {
  Vec3 along, across;  ///< Steps, in mm.
  Index half;          ///< Points on each side of the origin.
};

/// For each line of the raster, the change of the plane's integral from the line before. It fades out towards the
/// image's edges, so an object that overfills them is compared by its detail.
std::vector<double> plane_steps(const Level& level, Index image, const Pose& pose, Optics optics,
                                const Raster& raster) {
  const float* pixels = level.images.as<float>() + image * level.images.strides[0];
  const auto last_row = static_cast<double>(level.rows() - 1), last_column = static_cast<double>(level.columns() - 1);
  std::vector<double> steps(2 * raster.half + 1);
  for (Index i = -raster.half; i <= raster.half; ++i) {
    double before = NAN;
    for (Index j = -raster.half; j <= raster.half; ++j) {
      const Vec3 point = static_cast<double>(i) * raster.along + static_cast<double>(j) * raster.across;
      const Spot spot = spot_of(pose, optics, point);
      const double row = level.from_detector(0, spot.row), column = level.from_detector(1, spot.column);
      const double inside = std::min({row, last_row - row, column, last_column - column});
      double value = NAN;
      if (spot.depth > 0 && inside > 0)
        value = Taps(level, static_cast<float>(row), static_cast<float>(column))(pixels);
      if (optics != Optics::parallel) value *= norm(pose.origin) / norm(point - pose.origin);
      if (std::isfinite(value - before)) steps[j + raster.half] += (value - before) * std::min(inside / 4, 1.0);
      before = value;
    }
  }
  return steps;
}

/// The correlation between the planes of each image and the one `gap` further on. `scan` has the images' angles.
double consistency(const Level& level, Circular scan, Beam beam, Index gap, double tilt_deg) {
  scan.axis_tilt_deg = tilt_deg;
  const Geometry geometry = circular_geometry(scan, beam);
  const double shrink = beam == Beam::cone ? scan.source_to_axis / scan.source_to_detector : 1;
  const double height = static_cast<double>(scan.shape[0]) * scan.pixel[0];
  const double width = static_cast<double>(scan.shape[1]) * scan.pixel[1];
  const double pitch = std::max(scan.pixel[0] * level.bin[0], scan.pixel[1] * level.bin[1]);
  const auto half = static_cast<Index>(0.6 * std::max(height, width) / pitch);
  double product = 0, energy = 0;
  for (Index image = 0; image + gap < geometry.views(); ++image) {
    const Vec3 first = geometry.vectors()[image].source, second = geometry.vectors()[image + gap].source;
    if (norm(cross(unit(first), unit(second))) < 0.02) continue;
    const Raster raster{pitch * shrink * unit(second - first), pitch * shrink * unit(cross(first, second)), half};
    const auto a = plane_steps(level, image, pose_of(geometry, image), optics_of(geometry), raster);
    const auto b = plane_steps(level, image + gap, pose_of(geometry, image + gap), optics_of(geometry), raster);
    for (std::size_t j = 2; j < a.size(); ++j) {
      const double bend_a = a[j] - a[j - 2], bend_b = b[j] - b[j - 2];
      product += 2 * bend_a * bend_b;
      energy += bend_a * bend_a + bend_b * bend_b;
    }
  }
  return energy > 0 ? product / energy : 0;
}

/// Views about 40 degrees apart: far enough for the tilt to show, and near enough to see the same part of a wide
/// sample.
std::vector<Index> choose_views(const std::vector<double>& angles_deg) {
  const auto [least, most] = std::ranges::minmax(angles_deg);
  const double step = std::min(40.0, (most - least) / 3);
  std::vector<Index> views;
  for (Index k = 0; k < wanted_views && least + step * static_cast<double>(k) <= most; ++k) {
    const auto miss = [&](double angle) { return std::abs(angle - least - step * static_cast<double>(k)); };
    const Index view = std::ranges::min_element(angles_deg, {}, miss) - angles_deg.begin();
    if (views.empty() || std::abs(sincos_deg(angles_deg[view] - angles_deg[views.back()]).sin) > 0.05)
      views.push_back(view);
  }
  return views;
}

struct Peak {
  double tilt_deg, height, usual;
  double doubt;  ///< In proportion to the error that the inconsistency at the top could cause.
};

/// The top of the parabola through the best three of the tilts within `reach` steps of `centre`.
Peak find_peak(const Level& level, const Circular& scan, Beam beam, Index gap, double centre, double step,
               Index reach) {
  std::vector<double> values(2 * reach + 1);
  const auto tilt = [&](Index i) { return centre + step * static_cast<double>(i - reach); };
  parallel_for(std::ssize(values), [&](Index i) { values[i] = consistency(level, scan, beam, gap, tilt(i)); });
  const auto best = std::max_element(values.begin() + 1, values.end() - 1);
  const double bend = 2 * best[0] - best[-1] - best[1];
  const double offset = bend > 0 ? std::clamp((best[1] - best[-1]) / (2 * bend), -1.0, 1.0) : 0;
  return {tilt(best - values.begin()) + offset * step, *best, median(values),
          bend > 0 && std::abs(offset) < 1 ? step * std::sqrt((1.001 - *best) / bend) : HUGE_VAL};
}

}  // namespace

std::optional<double> find_tilt(const ViewStream& line_integrals, const Geometry& geometry, Shifts shifts,
                                const Execution& execution) {
  const std::vector<Index> views = choose_views(geometry.circular()->angles_deg);
  if (views.size() < 3 || std::min(geometry.rows(), geometry.columns()) < 16) return {};
  const Circular scan = *geometry.select(views).circular();
  const auto levels = pyramid_of(read_level(line_integrals, views, {most_pixels, most_pixels}, shifts, execution));
  const Index reach = std::lround(steepest_deg / search_step_deg);
  Peak peak = find_peak(levels.back(), scan, geometry.beam(), 1, 0, search_step_deg, reach);
  if (peak.height < 0.65 || 1 - peak.usual < 2 * (1 - peak.height) || peak.height - peak.usual < 0.1) return {};
  // Views further apart show the tilt more sharply, as long as they see the same part of the sample.
  for (const Level& level : std::views::reverse(levels))
    for (Index gap = 1; gap <= 3 && gap < std::ssize(views); ++gap) {
      const double step = 160 / static_cast<double>(gap * std::max({level.rows(), level.columns(), Index{64}}));
      const Peak finer = find_peak(level, scan, geometry.beam(), gap, peak.tilt_deg, step, 2);
      if (finer.height > 0.4 && finer.doubt < peak.doubt) peak = finer;
    }
  return peak.tilt_deg;
}

}  // namespace voxray
