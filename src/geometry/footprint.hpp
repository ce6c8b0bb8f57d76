// The footprint of a box on a view. It runs on the host and on a GPU.
#pragma once

#include "geometry/pose.hpp"

namespace voxray {

/// An empty interval that grows.
struct Interval {
  double low = HUGE_VAL, high = -HUGE_VAL;

  VOXRAY_HD void include(double value) {
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
};

struct Footprint {
  Interval rows, columns;
};

/// Bounds on where the points between the corners `low` and `high` land. They are empty when the box is behind the
/// source, and infinite when only a part of it is.
VOXRAY_HD inline Footprint footprint(const Pose& pose, Optics optics, Vec3 low, Vec3 high) {
  Footprint result;
  Interval a, b, d, radius;
  for (int corner = 0; corner < 8; ++corner) {
    const Vec3 point{corner & 1 ? high.x : low.x, corner & 2 ? high.y : low.y, corner & 4 ? high.z : low.z};
    const Spot spot = spot_of(pose, optics, point);
    result.rows.include(spot.row);
    result.columns.include(spot.column);
    radius.include(spot.depth);
    if (optics != Optics::arc) continue;
    a.include(dot(pose.to_a, point - pose.origin));
    b.include(dot(pose.to_b, point - pose.origin));
    d.include(dot(pose.to_d, point - pose.origin));
  }
  if (radius.high <= 0) return {};
  if (radius.low <= 0) return {{-HUGE_VAL, HUGE_VAL}, {-HUGE_VAL, HUGE_VAL}};
  if (optics == Optics::arc) {
    // The point nearest to the cylinder's axis need not be a corner.
    const double side = a.low > 0 ? a.low : a.high < 0 ? a.high : 0, nearest = std::sqrt(side * side + d.low * d.low);
    if (b.low < 0) result.rows.include(pose.row0 + b.low / nearest);
    if (b.high > 0) result.rows.include(pose.row0 + b.high / nearest);
  }
  return result;
}

}  // namespace voxray
