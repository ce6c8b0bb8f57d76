#include "geometry/coverage.hpp"

#include <algorithm>
#include <numeric>

#include "geometry/footprint.hpp"
#include "geometry/scene.hpp"

namespace voxray {
namespace {

/// The views in order of angle, starting after the widest gap. The angles rise without wrapping.
struct Ring {
  std::vector<Index> views;
  std::vector<double> angles;
  std::vector<double> gaps;  ///< From each view to the next.
};

Ring ring_of(const Orbit& orbit) {
  const Index size = std::ssize(orbit.stations);
  const auto angle_of = [&](Index view) { return orbit.stations[view].angle; };
  Ring ring{std::vector<Index>(size), std::vector<double>(size), std::vector<double>(size)};
  std::iota(ring.views.begin(), ring.views.end(), 0);
  std::ranges::stable_sort(ring.views, {}, angle_of);
  for (Index n = 0; n < size; ++n)
    ring.gaps[n] =
        (n + 1 < size ? angle_of(ring.views[n + 1]) : angle_of(ring.views[0]) + 2 * pi) - angle_of(ring.views[n]);
  const Index first = std::ranges::max_element(ring.gaps) - ring.gaps.begin() + 1;
  std::ranges::rotate(ring.views, ring.views.begin() + first);
  std::ranges::rotate(ring.gaps, ring.gaps.begin() + first);
  std::exclusive_scan(ring.gaps.begin(), ring.gaps.end(), ring.angles.begin(), angle_of(ring.views[0]));
  return ring;
}

/// The widest gap that is not among the few widest. A median would be misled by repeated turns and dense stretches.
double usual_step(std::vector<double> gaps) {
  std::erase_if(gaps, [](double gap) { return gap < 1e-9; });
  const Index size = std::ssize(gaps);
  const auto usual = gaps.begin() + std::min(std::clamp<Index>(size / 4, 1, Redundancy::most_gaps), size - 1);
  std::ranges::nth_element(gaps, usual, std::greater{});
  return *usual;
}

/// The neighbours stand in for a gap of up to 2.5 steps, as jitter or a dropped frame leaves. From 5 steps on, they
/// reach one step into it.
Gap gap_of(double start, double width, double step) {
  const double reach = std::min(width / 2, std::max(step, 6 * step - width));
  return {.middle = start + width / 2,
          .depth = smooth_step((width / step - 2.5) / 1.5),
          .half_width = width / 2 - reach,
          .taper = std::min(width, std::max(radians(30), 4 * step))};
}

/// Each view claims half a step each way, and what several claim they share equally. Unlike a split half-way between
/// neighbours, that uses every view of a repeated angle.
std::vector<double> shared_claims(const std::vector<double>& angles, double step) {
  std::vector<double> shares(angles.size());
  double position = 0, earned = 0;  // `earned` is what a view would have by now, had it claimed from the start
  for (std::size_t opened = 0, closed = 0; closed < angles.size();) {
    const bool opens = opened < angles.size() && angles[opened] < angles[closed] + step;
    const double next = opens ? angles[opened] : angles[closed] + step;
    if (opened > closed) earned += (next - position) / static_cast<double>(opened - closed);
    position = next;
    if (opens)
      shares[opened++] -= earned;
    else
      shares[closed++] += earned;
  }
  return shares;
}

void cover_angles(Coverage& coverage) {
  const Ring ring = ring_of(coverage.orbit);
  const double step = coverage.step = usual_step(ring.gaps);
  const std::vector<double> shares = shared_claims(ring.angles, step);
  Redundancy& redundancy = coverage.redundancy;
  const auto unclaimed = [&](double width) {
    return std::max(0.0, (width - step) / 2 - gap_of(0, width, step).half_width);
  };

  coverage.cells.resize(shares.size());
  double before = unclaimed(ring.gaps.back()), position = ring.angles.front() - step / 2 - before;
  for (std::size_t n = 0; n < shares.size(); ++n) {
    const Gap gap = gap_of(ring.angles[n], ring.gaps[n], step);
    if (gap.depth > 0) redundancy.gaps[redundancy.gap_count++] = gap;
    const double after = unclaimed(ring.gaps[n]), size = before + shares[n] + after;
    coverage.cells[ring.views[n]] = {position, size};
    coverage.covered += size;
    position += size + 2 * gap.half_width;
    before = after;
  }
  for (Cell& cell : coverage.cells)
    for (const Gap& gap : std::span(redundancy.gaps, redundancy.gap_count))
      cell.beside_gap |= least_angle(cell.begin + cell.size / 2 - gap.middle) < gap.half_width + 3.5 * step;
}

/// The offset of the ray through a column of the middle row.
double offset_at(const Coverage& coverage, Index view, double column) {
  const Orbit::Station& station = coverage.orbit.stations[view];
  const Optics optics = optics_of(coverage.detector);
  const Ray ray = ray_through(coverage.poses[view], optics, middle(coverage.detector.rows()), column);
  if (optics == Optics::parallel) return dot(ray.from - coverage.orbit.center, station.sideways);
  return std::atan2(dot(ray.along, station.sideways), dot(ray.along, station.inward));
}

void cover_detector(Coverage& coverage) {
  const Geometry& detector = coverage.detector;
  const auto views = static_cast<double>(detector.views()), columns = static_cast<double>(detector.columns());
  double low = 0, high = 0;
  Interval lows, highs;
  for (Index view = 0; view < detector.views(); ++view) {
    const auto [from, to] = std::minmax({offset_at(coverage, view, -0.5), offset_at(coverage, view, columns - 0.5)});
    low += from / views;
    high += to / views;
    lows.include(from);
    highs.include(to);
    const Vec3 on_axis = coverage.orbit.center + coverage.orbit.stations[view].height * coverage.orbit.axis;
    const Spot spot = spot_of(coverage.poses[view], optics_of(detector), on_axis);
    const double scale = (spot.depth > 0 ? spot.depth : 1) / views;
    coverage.axis_column += spot.column / views;
    coverage.row_pitch += scale * norm(detector.vectors()[view].row_step);
    coverage.column_pitch += scale * norm(detector.vectors()[view].column_step);
  }
  coverage.short_side = std::min(-low, high);

  // A strip of a few pixels is too narrow for a smooth hand-over, and padding serves it better. A scan that is far from
  // a full turn does not see the strip often enough to use it.
  const double pixel = (high - low) / columns, strip = std::abs(low + high);
  const double strength = smooth_step((strip / pixel - 2.5) / 4) * smooth_step((degrees(coverage.covered) - 240) / 80);
  if (!(strength > 0)) return;
  // Trust ends at the middle of the last pixel, so that no padding follows it.
  const double side = low + high > 0 ? 1 : -1, edge = (side > 0 ? lows.high : highs.low) + side * pixel / 2;
  // The hand-over stays near the edges where it can: between them, two rays halve the noise and the cone's error.
  const double taper = std::min(-2 * side * edge, std::max(strip, (high - low) / 10));
  coverage.redundancy.half_fan = {strength, edge, side * std::max(taper, pixel)};
}

}  // namespace

Coverage coverage_of(const Geometry& geometry) {
  Orbit orbit = orbit_of(geometry);
  Geometry detector = levelled(geometry, orbit);
  Coverage coverage{.orbit = std::move(orbit), .detector = std::move(detector)};
  coverage.redundancy.cone = geometry.beam() == Beam::cone;
  coverage.poses.reserve(geometry.views());
  for (Index view = 0; view < geometry.views(); ++view) coverage.poses.push_back(pose_of(coverage.detector, view));
  cover_angles(coverage);
  cover_detector(coverage);
  return coverage;
}

}  // namespace voxray
