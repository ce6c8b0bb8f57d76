#pragma once

#include "voxray/corrections.hpp"

namespace voxray {

/// The pixels that reach the output: the crop, less what binning leaves over. Throws if the layout does not fit.
Region kept_region(ImageShape stored, const Layout& layout);

/// Throws InvalidArgument, naming `setting`, unless the region is a part of an image of this shape.
void require_inside(const Region& region, ImageShape shape, std::string_view setting);

/// The same memory, rotated and mirrored.
ConstArrayView oriented(ConstArrayView stored, const Layout& layout);

/// The stored rows that hold a region.
Range stored_rows(const Region& region, ImageShape stored, const Layout& layout);

/// A region, oriented, from an array of its `stored_rows`.
ConstArrayView region_of(ConstArrayView rows, const Region& region, const Layout& layout);

}  // namespace voxray
