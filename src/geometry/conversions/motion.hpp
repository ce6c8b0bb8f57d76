// What the conversions share: rotations, moving a view, and the checks on values given per view.
#pragma once

#include <algorithm>
#include <string_view>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "voxray/conversions.hpp"

namespace voxray {

inline Vec3 operator*(const Axes& turn, Vec3 p) { return p.x * turn.x + p.y * turn.y + p.z * turn.z; }
/// `b` first, then `a`.
inline Axes operator*(const Axes& a, const Axes& b) { return {a * b.x, a * b.y, a * b.z}; }
inline Axes transposed(const Axes& a) { return {{a.x.x, a.y.x, a.z.x}, {a.x.y, a.y.y, a.z.y}, {a.x.z, a.y.z, a.z.z}}; }

// These take radians.
inline Axes about_x(double angle) { return rotation_about({1, 0, 0}, degrees(angle)); }
inline Axes about_y(double angle) { return rotation_about({0, 1, 0}, degrees(angle)); }
inline Axes about_z(double angle) { return rotation_about({0, 0, 1}, degrees(angle)); }

/// `motion.rotation` may be any linear map here.
inline View moved(const View& view, Beam beam, const Rigid& motion) {
  const auto& [turn, translation] = motion;
  return {turn * view.source + (beam == Beam::cone ? translation : Vec3{}), turn * view.center + translation,
          turn * view.column_step, turn * view.row_step};
}

inline void require_one_or_each(std::string_view name, Index values, Index views) {
  require(values == 1 || values == views, "{} needs one value, or one for each of the {} views, got {}", name, views,
          values);
}

/// For a count that is given as a number, before memory is taken for it.
inline void require_view_count(std::string_view name, Index views) {
  constexpr Index most_views = 1 << 24;
  require(views > 0 && views <= most_views, "{} must be from 1 to {}, got {}", name, most_views, views);
}

}  // namespace voxray
