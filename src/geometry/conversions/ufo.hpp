#pragma once

#include "voxray/conversions.hpp"

namespace voxray {

/// Sets one of UFO's seventeen as voxray's users give it: angles are in degrees, and a single "axis-angle-z" is added
/// to the angle of every view.
void set_ufo_parameter(UfoParameters& ufo, std::string_view name, std::vector<double> values);

}  // namespace voxray
