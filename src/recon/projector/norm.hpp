#pragma once

#include "geometry/scene.hpp"
#include "voxray/projector.hpp"

namespace voxray {

/// Of the forward projection, to about five digits.
double largest_singular_value(const Scene& scene, ProjectorOptions options, const Execution& execution);

}  // namespace voxray
