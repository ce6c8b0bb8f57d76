#pragma once

#include <memory>
#include <vector>

#include "stream/source.hpp"

namespace voxray {

/// The images with these indices, in this order.
std::shared_ptr<Source> select_images(std::shared_ptr<const Source> source, std::vector<Index> images);

}  // namespace voxray
