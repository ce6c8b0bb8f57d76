// How voxray knows its own files: each carries one line of JSON near its start, or in a header file beside it.
#pragma once

#include <string>

#include "io/images/listing.hpp"

namespace voxray {

/// The line starts with this, then says what the file is: "volume", "projections" or "picture".
inline constexpr std::string_view mark_start = R"({"voxray":")";

/// The header of raw slices, in their folder. It cannot be confused with a scanner's own files.
inline constexpr std::string_view raw_slices_header = "slices.voxray.json";

/// The line of a file or a Zarr folder; empty if it has none or cannot be read.
std::string mark_of(const Path& path);

/// Whether something is there that voxray did not write. An empty file, such as mktemp leaves, has nothing to lose.
bool is_foreign(const Path& file);
[[noreturn]] void refuse_foreign(const Path& file);

/// Whether this is the mark of a folder's slices, whose names start with `prefix`.
bool marks_slice(std::string_view mark, const std::string& prefix);

}  // namespace voxray
