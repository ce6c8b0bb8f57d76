// A geometry as a turn about an axis, which is how filtered back-projection sees even free vectors.
#pragma once

#include <vector>

#include "core/math.hpp"
#include "voxray/geometry.hpp"

namespace voxray {

/// A detector that leans less than this is stood upright. One that leans more would lose too much of its area or its
/// resolution, and its scan is laminography.
inline constexpr double slight_tilt = radians(9.5);

struct Orbit {
  /// Where one view stands. "Level" means at right angles to the axis.
  struct Station {
    double angle = 0;   ///< Of the source about the axis, in radians.
    Vec3 inward;        ///< The level unit vector from the source to the axis.
    Vec3 sideways;      ///< axis x inward
    double radius = 0;  ///< From the source to the axis; zero in a parallel beam.
    double height = 0;  ///< Along the axis, from the mean of all views.
    double tilt = 0;    ///< Of the detector's normal (parallel beam: of the rays) out of the level, in radians.
  };

  Vec3 axis{0, 0, 1};
  Vec3 center;  ///< The point of the axis that is nearest to the origin.
  std::vector<Station> stations;

  double mean(double Station::* member) const;
  /// The greatest value less the least.
  double spread(double Station::* member) const;
};

/// The z axis for a circular scan; for free vectors, the axis that fits them best.
Orbit orbit_of(const Geometry& geometry);

/// The detector that each view is filtered on, which is about where the real one is. Its rows are level, and unless the
/// scan is laminography its columns run along the axis. Its pixels are the real ones if those already lie so.
Geometry levelled(const Geometry& geometry, const Orbit& orbit);

}  // namespace voxray
