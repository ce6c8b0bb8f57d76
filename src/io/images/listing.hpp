// Finding a scan's files in a folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxray {

using Path = std::filesystem::path;
using Paths = std::vector<Path>;

/// Runs of digits compare as numbers, so "2" comes before "10", and letters without regard to case.
bool natural_less(std::string_view a, std::string_view b);

/// In lower case, with its dot: ".tif".
std::string extension_of(const Path& file);

/// Whether its ending is that of a TIFF or a PNG file.
bool is_image(const Path& file);

/// The files that match `glob`, in natural order; perhaps none. The glob may name subfolders or be absolute, and its
/// ending matches in either case; `folder` is taken literally. Wildcards match no hidden file, no Thumbs.db and nothing
/// that `is_own_output`. Throws if a folder cannot be read.
Paths find_files(const Path& folder, std::string_view glob);

/// The TIFF and PNG files that lie in `folder` itself, as `find_files` would give them.
Paths find_images(const Path& folder);
/// The other files. It opens none of the images, of which there may be thousands.
Paths find_all_but_images(const Path& folder);

/// Whether voxray wrote this as a volume, a picture or a record of a run. Projections that it wrote do not count.
bool is_own_output(const Path& file);

/// Splits `files` into groups whose names differ only in their numbers, the largest group first.
std::vector<Paths> series_of(const Paths& files);

/// A sentence naming the files on either side of a hole in the numbering, or two files with one number; nothing if
/// the numbers rise in equal steps, or do not count the files at all.
std::optional<std::string> numbering_gap(const Paths& files);

}  // namespace voxray
