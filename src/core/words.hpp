// Words as people and other programs write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace voxray {

/// Of ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);
bool contains(std::string_view text, std::string_view part);
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// Without any of these characters at either end.
std::string_view trimmed(std::string_view text, std::string_view characters = " \t\r\n");

/// Millimetres in one of a unit such as "um" or "Metres".
std::optional<double> millimetres_per(std::string_view unit);

}  // namespace voxray
