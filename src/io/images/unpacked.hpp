// For compressed chunks that span more views than a cache can hold, and would be decoded again for every few views.
#pragma once

#include <memory>

#include "io/images/listing.hpp"
#include "stream/source.hpp"

namespace voxray {

/// `source`, with each chunk kept in a nameless file in `folder` from the first time that it is read. Null if the
/// folder is in memory, is short of space, or takes no such file.
std::shared_ptr<const Source> unpacked_in(const Path& folder, std::shared_ptr<const Source> source);

}  // namespace voxray
