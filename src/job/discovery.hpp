// Telling projections from references and stray images, in a folder that nothing describes.
#pragma once

#include <string>

#include "io/images/listing.hpp"

namespace voxray::job {

struct Discovery {
  std::vector<Paths> candidates;  ///< The series that could be the projections, the largest first.
  Paths flats, darks;             ///< By their names, or those of their folders.
};

/// Looks in the folder and in those just below it. `raw` looks for raw files, in place of images.
Discovery discover(const Path& folder, bool raw);

/// "proj_0000.tif", or "proj_0000.tif to proj_0359.tif", relative to `folder`.
std::string describe_files(const Paths& files, const Path& folder);

}  // namespace voxray::job
