#pragma once

#include <string>

#include "voxray/array.hpp"

namespace voxray {

/// "180 x 175 x 175"
std::string describe(const Shape& shape);
/// "the host" or "cuda:0"
std::string describe(Place place);
/// "1.5 GB"
std::string describe_bytes(Index bytes);

}  // namespace voxray
