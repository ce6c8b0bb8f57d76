// `spot_of` with no branch or library call, so that a loop over it vectorises.
#pragma once

#include <cmath>

#include "geometry/pose.hpp"

namespace voxray::cpu {

/// The angle of the point (a, d), which is at `radius` and has d > 0. Two halvings bring its tangent below 0.42, where
/// the Taylor series leaves an error under 1e-10.
[[gnu::always_inline]] inline double angle_of(double a, double d, double radius) {
  const double half = radius + d, tangent = a / (half + std::sqrt(a * a + half * half));
  double sum = 0;
#pragma GCC unroll 12
  for (int n = 23; n > 0; n -= 2) sum = 1.0 / n - tangent * tangent * sum;
  return 4 * tangent * sum;
}

/// A point lands in column `column0 + across` and row `row0 + b * closeness`. Closeness is 1 / depth, or zero for a
/// point in no ray.
struct Landing {
  double across, closeness;

  /// For a back-projected sample.
  double weight(bool single_fan) const { return closeness * (single_fan ? 1 : closeness); }
};

/// In the terms of Pose.
template <Optics optics>
[[gnu::always_inline]] inline Landing land(double a, double d, double arc_pitch) {
  if constexpr (optics == Optics::parallel) return {a, 1};
  const double depth = optics == Optics::flat ? d : std::sqrt(a * a + d * d), closeness = d > 0 ? 1 / depth : 0;
  if constexpr (optics == Optics::flat) return {a * closeness, closeness};
  return {d > 0 ? arc_pitch * angle_of(a, d, depth) : 0, closeness};
}

/// Calls `body.template operator()<optics>()`.
template <class Body>
auto with_optics(Optics optics, const Body& body) {
  if (optics == Optics::parallel) return body.template operator()<Optics::parallel>();
  if (optics == Optics::flat) return body.template operator()<Optics::flat>();
  return body.template operator()<Optics::arc>();
}

}  // namespace voxray::cpu
