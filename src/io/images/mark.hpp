// How voxray knows its own files: each carries one line of JSON near its start, or in a header file beside it.
#pragma once

#include <optional>
#include <string>

#include "io/images/listing.hpp"

namespace voxray {

/// The line starts with this, then says what the file is: "volume", "projections" or "picture".
inline constexpr std::string_view mark_start = R"({"voxray":")";

/// The header of raw slices, in their folder. It cannot be confused with a scanner's own files.
inline constexpr std::string_view raw_slices_header = "slices.voxray.json";

/// The line of a file or a Zarr folder; empty if it has none or cannot be read.
std::string mark_of(const Path& path);

/// Whether a file of this name can hold the mark of raw files beside it, which have none of their own.
bool can_mark_raw(const Path& name);

/// Whether something is there that voxray did not write. An empty file, such as mktemp leaves, has nothing to lose.
bool is_foreign(const Path& file);
[[noreturn]] void refuse_foreign(const Path& file);

/// What comes before the number in this file's name, if `mark` is that of slices which are named so.
std::optional<std::string> slice_prefix(const Path& file, std::string_view mark);

}  // namespace voxray
