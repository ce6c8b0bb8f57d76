#pragma once

#include "voxray/geometry.hpp"

namespace voxray {

inline Geometry circular_geometry(const Circular& scan, Beam beam) {
  return beam == Beam::cone ? Geometry::cone(scan) : Geometry::parallel(scan);
}

}  // namespace voxray
