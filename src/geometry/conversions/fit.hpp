#pragma once

#include <optional>

#include "voxray/geometry.hpp"

namespace voxray {

/// The circular scan that casts the same shadows as a cone beam on a flat detector, to `tolerance` pixels and up to a
/// slide along z, if there is one. The columns, the beam and the rows must be right-handed, as in `Geometry::cone`.
std::optional<Circular> fit_circular(const Geometry& geometry, double tolerance);

}  // namespace voxray
