// How the rays that measure one line share it. It runs on the host and on a GPU.
//
// A ray is (angle, offset): the source's angle about the axis, and the ray's fan angle, or in a parallel beam its
// distance from the axis. The same line is measured again by (angle + pi + 2 fan angle, -offset). Each of the two has a
// trust, which falls smoothly to zero towards a gap in the angles and towards the short side of a shifted detector, and
// gets its part of the sum (Noo et al., Phys. Med. Biol. 47, 2525). Parker's and half-fan weights are cases of this.
#pragma once

#include "core/math.hpp"

namespace voxray {

/// Rises from 0 at t = 0 to 1 at t = 1, with level ends.
VOXRAY_HD constexpr double smooth_step(double t) { return t <= 0 ? 0 : t >= 1 ? 1 : t * t * (3 - 2 * t); }

/// The size of an angle, in radians from 0 to pi.
VOXRAY_HD inline double least_angle(double angle) { return std::fabs(angle - 2 * pi * std::rint(angle * (0.5 / pi))); }

/// A stretch of angles with no view. As it widens, trust first sinks at its middle, and then a hole opens there.
struct Gap {
  double middle = 0;
  double depth = 0;       ///< From 0 to 1.
  double half_width = 0;  ///< Of the hole, which no view stands for.
  double taper = 1;       ///< How far from the hole trust is whole again.

  friend bool operator==(const Gap&, const Gap&) = default;
};

/// A detector that reaches further on one side of the axis.
struct HalfFan {
  double strength = 0;  ///< From 0 to 1.
  double edge = 0;      ///< The offset of the short side.
  double taper = 1;     ///< From there, with its sign, to where trust is whole.

  friend bool operator==(const HalfFan&, const HalfFan&) = default;
};

struct Redundancy {
  static constexpr int most_gaps = 7;

  Gap gaps[most_gaps]{};
  int gap_count = 0;
  HalfFan half_fan;
  bool cone = false;

  VOXRAY_HD double trust(double angle, double offset) const {
    // Never quite zero, so that a ray whose partner is missing too counts in full.
    double product = 1 + 1e-12 - half_fan.strength * smooth_step(1 - (offset - half_fan.edge) / half_fan.taper);
    for (int n = 0; n < gap_count; ++n) {
      const Gap& gap = gaps[n];
      product *= 1 - gap.depth * smooth_step(1 - (least_angle(angle - gap.middle) - gap.half_width) / gap.taper);
    }
    return product;
  }

  /// The ray's share of its line, from 0 to 1.
  VOXRAY_HD double share(double angle, double offset) const {
    const double own = trust(angle, offset);
    return own > 0 ? own / (own + trust(angle + pi + (cone ? 2 * offset : 0), -offset)) : 0;
  }

  friend bool operator==(const Redundancy&, const Redundancy&) = default;
};

}  // namespace voxray
