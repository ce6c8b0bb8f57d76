#pragma once

#include <cmath>
#include <numbers>

#include "voxray/array.hpp"
#include "voxray/vec.hpp"

namespace voxray {

inline constexpr double pi = std::numbers::pi;

VOXRAY_HD constexpr double radians(double angle_deg) { return angle_deg * (pi / 180); }
VOXRAY_HD constexpr double degrees(double angle) { return angle * (180 / pi); }

VOXRAY_HD constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
VOXRAY_HD constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

/// The coordinate of the middle of `n` pixels or voxels.
VOXRAY_HD constexpr double middle(Index n) { return static_cast<double>(n - 1) / 2; }

struct SinCos {
  double sin, cos;
};

/// Exact at multiples of 90 degrees, so that such rays lie exactly along the grid.
inline SinCos sincos_deg(double angle_deg) {
  int quadrant = 0;
  const double rest = radians(std::remquo(angle_deg, 90.0, &quadrant)), s = std::sin(rest), c = std::cos(rest);
  switch (quadrant & 3) {
    case 0: return {s, c};
    case 1: return {c, -s};
    case 2: return {-s, -c};
    default: return {-c, s};
  }
}

}  // namespace voxray
