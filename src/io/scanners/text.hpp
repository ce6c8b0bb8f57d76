// The text files that describe scans.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/words.hpp"
#include "io/images/listing.hpp"
#include "voxray/array.hpp"

namespace voxray::scanners {

inline constexpr Index most_text_bytes = 32 << 20, most_text_lines = 1 << 20;

/// Without a byte-order mark, and with "\n" for every line end. Throws for a file that is empty, too large or binary.
std::string read_text(const Path& file);

struct Line {
  Index number;  ///< From 1.
  std::string_view text;
};

/// The lines that are not blank, trimmed.
std::vector<Line> lines_of(std::string_view text);

/// Trimmed and unquoted, and without the empty ones. A space for `separator` stands for any white space.
std::vector<std::string_view> fields_of(std::string_view line, char separator);

/// Without white space or quotes at either end.
std::string_view unquoted(std::string_view text);

/// A number with a decimal point or comma, and nothing else. It may be infinite or NaN.
std::optional<double> number_in(std::string_view text);

/// For a message: in quotes, cut short, and with "?" for anything but printable ASCII.
std::string excerpt(std::string_view text);

}  // namespace voxray::scanners
