// The commonest PNG files without libpng: 8 or 16 bits of grey, and not interlaced.
#pragma once

#include "io/images/file.hpp"

namespace voxray {

/// Fills `to` from `first_row` on, of an image of `height` rows whose first IDAT chunk begins at `offset`. Returns
/// false if anything is amiss.
bool read_png_rows(const File& file, Index offset, Index height, Index first_row, ArrayView to);

}  // namespace voxray
