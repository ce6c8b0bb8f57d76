#include "io/scanners/field.hpp"

#include <ini.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/fail.hpp"

namespace voxray::scanners {
namespace {

/// No length in mm or um, angle, count or grey level comes near these.
constexpr double largest_value = 1e9, smallest_length = 1e-9;

std::string key_of(std::string_view section, std::string_view key) {
  std::string joined = lower_case(fmt::format("{}\n{}", section, key));
  std::erase(joined, ' ');
  return joined;
}

/// Vendors' files have lines of thousands of characters, indented keys, and semicolons in their values.
void configure_inih() {
  ini_use_stack = false;
  ini_allow_realloc = true;
  ini_max_line = most_text_bytes + 3;
  ini_allow_multiline = false;
  ini_allow_inline_comments = false;
}

}  // namespace

double Field::number() const {
  if (!*this) fail("{} is missing; the file may be cut short", origin);
  const std::optional<double> value = number_in(text);
  if (!value || !(std::abs(*value) <= largest_value))
    fail("{} must be a finite number of at most {:g}, got {}", origin, largest_value, excerpt(text));
  return *value;
}

double Field::positive() const {
  const double value = number();
  if (value < smallest_length) fail("{} must be positive, got {}", origin, excerpt(text));
  return value;
}

Index Field::count(Index most) const {
  const double value = number();
  if (value < 1 || value > static_cast<double>(most) || value != std::floor(value))
    fail("{} must be a whole number from 1 to {}, got {}", origin, most, excerpt(text));
  return static_cast<Index>(value);
}

std::string Field::quoted() const { return fmt::format("{} = {}", origin, excerpt(text)); }

Ini::Ini(const Path& file) : name_(file.filename().string()) {
  static std::once_flag configured;
  std::call_once(configured, configure_inih);
  const auto keep = [](void* ini, const char* section, const char* key, const char* value) {
    static_cast<Ini*>(ini)->values_.emplace(key_of(section, key), unquoted(value));
    return 1;
  };
  // Lines without a key, which inih reports and passes over, are usual in these files.
  ini_parse_string(read_text(file).c_str(), keep, this);
}

Field Ini::operator()(std::string_view section, std::string_view key) const {
  Field field{.origin = fmt::format("{}: {}", name_, key)};
  for (auto [entry, end] = values_.equal_range(key_of(section, key)); entry != end; ++entry) {
    if (field && field.text != entry->second)
      fail("{} is given twice, as {} and as {}; remove one", field.origin, excerpt(field.text), excerpt(entry->second));
    field.text = entry->second;
  }
  return field;
}

pugi::xml_document read_xml(const Path& file, std::string_view root) {
  const std::string text = read_text(file);
  pugi::xml_document document;
  if (const auto parsed = document.load_string(text.c_str()); !parsed)
    fail("{}, line {}: {}; the file may be cut short", file.string(),
         1 + std::ranges::count(std::string_view(text).substr(0, parsed.offset), '\n'), parsed.description());
  if (document.document_element().name() != root)
    fail("{} must hold a <{}>, and holds {}", file.string(), root, excerpt(document.document_element().name()));
  return document;
}

}  // namespace voxray::scanners
