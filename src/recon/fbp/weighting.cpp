// Puts a scan's coverage into words. The thresholds here choose words only: the weights have none.
#include "recon/fbp/steps.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "recon/arguments.hpp"

namespace voxray {
namespace {

using Station = Orbit::Station;

constexpr std::string_view remedy = "An iterative method (sirt, cgls or tv) uses the data as it is";

std::vector<Gap> holes_of(const Coverage& coverage) {
  std::vector<Gap> holes(coverage.redundancy.gaps, coverage.redundancy.gaps + coverage.redundancy.gap_count);
  std::erase_if(holes, [](const Gap& gap) { return gap.half_width <= 0; });
  return holes;
}

/// The whole fan that both sides of the detector see, in radians.
double fan_angle(const Coverage& coverage) {
  return coverage.redundancy.cone ? 2 * std::max(0.0, coverage.short_side) : 0;
}

/// Whether both rays of some line fall into holes.
bool misses_lines(const Coverage& coverage, const std::vector<Gap>& holes) {
  // Cells reach a whole step into a hole. That is enough for uneven steps in a parallel beam, but lends a fan too much.
  const double fan = coverage.redundancy.cone ? fan_angle(coverage) + coverage.step : 0;
  for (const Gap& one : holes)
    for (const Gap& other : holes)
      if (least_angle(one.middle + pi - other.middle) < one.half_width + other.half_width + fan - 1e-6) return true;
  return coverage.step > radians(179);
}

/// The angle that the views span, with half a step at each end.
double span_deg(const Geometry& geometry, const Coverage& coverage, Index holes) {
  if (geometry.views() == 1) return 0;
  if (holes > 0) return degrees(coverage.covered - static_cast<double>(holes) * coverage.step);
  if (!geometry.circular()) return 360;
  const auto [low, high] = std::ranges::minmax(geometry.circular()->angles_deg);
  return high - low > 360 + 1e-6 && high - low < 3600 ? high - low : 360;
}

/// In laminography, free vectors may hold the detector at any angle to the beam.
double tilt_of(const Geometry& geometry, const Orbit& orbit) {
  const double tilt = std::abs(orbit.mean(&Station::tilt));
  if (geometry.circular() || geometry.beam() == Beam::parallel || tilt <= slight_tilt) return tilt;
  const View& view = geometry.vectors().front();
  return std::asin(std::min(1.0, std::abs(dot(unit(view.center - view.source), orbit.axis))));
}

/// The name of a path that is not a circle, or else nothing.
std::string_view other_path(const Coverage& coverage) {
  const Orbit& orbit = coverage.orbit;
  if (orbit.spread(&Station::tilt) > radians(3) || orbit.spread(&Station::radius) > 0.05 * orbit.mean(&Station::radius))
    return "free path";
  const double travel = orbit.spread(&Station::height);
  if (travel < std::max(0.1 * coverage.field_height(), 0.5 * coverage.row_pitch)) return {};
  const double rise = std::abs(orbit.stations.back().height - orbit.stations.front().height);
  return rise > 0.9 * travel ? "helix" : "free path";
}

}  // namespace

Weighting weighting(const Geometry& geometry, const Coverage& coverage) {
  if (const auto complaint = radians_complaint(geometry)) throw InvalidArgument(*complaint);
  if (const std::string name{other_path(coverage)}; !name.empty())
    return {name,
            name + ", weighted as the nearest circular scan",
            {fmt::format("the scan follows a {}, and fbp is exact only on a circle, so expect artefacts and wrong "
                         "values. {}",
                         name, remedy)}};

  const std::vector<Gap> holes = holes_of(coverage);
  const double span = span_deg(geometry, coverage, std::ssize(holes));
  const double tilt = tilt_of(geometry, coverage.orbit);
  const bool tilted = tilt > slight_tilt, limited = misses_lines(coverage, holes) || (tilted && span < 350);
  const double shift = coverage.shift() / static_cast<double>(coverage.detector.columns());
  const bool half_fan = coverage.redundancy.half_fan.strength > 0.5 && shift > 0.05;

  Weighting result;
  if (limited)
    result.name = "limited angle";
  else if (tilted)
    result.name = "laminography";
  else if (half_fan)
    result.name = "half-fan";
  else if (!holes.empty())
    result.name =
        geometry.beam() == Beam::parallel && span < 180 + 2 * degrees(coverage.step) ? "half turn" : "short scan";
  else
    result.name = span > 360 ? "more than a turn" : "full turn";

  result.description = fmt::format("{}: {} views over {:.4g} degrees", result.name, geometry.views(), span);
  if (half_fan) result.description += fmt::format(", the axis {:.0f}% of the detector from its middle", 100 * shift);
  if (tilted)
    result.description += fmt::format(", tilted by {:.3g} degrees, so compact objects read {:.3f} of their value",
                                      degrees(tilt), std::cos(tilt));
  if (limited)
    result.warnings.push_back(fmt::format(
        "too little angle: the views cover {:.4g} degrees, and this geometry needs {:.4g} in one piece, so fbp will "
        "leave streaks and wrong values. {}",
        span, tilted ? 360 : 180 + degrees(fan_angle(coverage)), remedy));
  if (coverage.short_side <= 0)
    result.warnings.emplace_back(
        "the axis does not land on the detector, so the middle of the object was never seen; check axis_column");
  else if (shift > 0.15 && span < 350)
    result.warnings.push_back(fmt::format(
        "the axis is {:.0f}% of the detector from its middle, and with {:.4g} degrees in place of a full turn only the "
        "circle that the short side sees is right. {}",
        100 * shift, span, remedy));
  return result;
}

Weighting weighting(const Geometry& geometry) { return weighting(geometry, coverage_of(geometry)); }

}  // namespace voxray
