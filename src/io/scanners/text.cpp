#include "io/scanners/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/images/file.hpp"

namespace voxray::scanners {
namespace {

constexpr std::string_view byte_order_mark = "\uFEFF", no_break_space = "\u00A0", minus_sign = "\u2212";

std::string replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(old)) != text.npos; text.remove_prefix(at + old.size()))
    result.append(text.substr(0, at)).append(with);
  return result.append(text);
}

}  // namespace

std::string read_text(const Path& file) {
  const File opened(file);
  const Index size = opened.size();
  if (size > most_text_bytes)
    fail("{} must be a text file of at most {}, and has {}", file.string(), describe_bytes(most_text_bytes),
         describe_bytes(size));
  std::string text = opened.head(size);
  if (text.find('\0') != text.npos)
    fail("{} must be plain text, and is binary or UTF-16; save it as UTF-8", file.string());
  text = replaced(replaced(replaced(text, byte_order_mark, ""), no_break_space, " "), "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  if (text.find_first_not_of(" \t\n") == text.npos) fail("{} is empty", file.string());
  if (const Index lines = std::ranges::count(text, '\n'); lines > most_text_lines)
    fail("{} may have {} lines, and has {}", file.string(), most_text_lines, lines);
  return text;
}

std::vector<Line> lines_of(std::string_view text) {
  std::vector<Line> lines;
  for (Index number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    // Old Windows programs end a file with Ctrl-Z.
    if (const auto line = trimmed(text.substr(0, end), " \t\n\x1a"); !line.empty()) lines.push_back({number, line});
    text.remove_prefix(end);
  }
  return lines;
}

std::vector<std::string_view> fields_of(std::string_view line, char separator) {
  std::vector<std::string_view> fields;
  bool quoted = false;
  for (std::size_t start = 0, i = 0; i <= line.size(); ++i) {
    if (i < line.size()) {
      quoted ^= line[i] == '"';
      if (quoted || (line[i] != separator && (separator != ' ' || line[i] != '\t'))) continue;
    }
    if (const auto field = unquoted(line.substr(start, i - start)); !field.empty()) fields.push_back(field);
    start = i + 1;
  }
  return fields;
}

std::string_view unquoted(std::string_view text) { return trimmed(text, " \t\""); }

std::optional<double> number_in(std::string_view text) {
  text = unquoted(text);
  std::string plain = replaced(text.substr(text.starts_with('+') ? 1 : 0), minus_sign, "-");
  std::ranges::replace(plain, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc{} || end != plain.data() + plain.size()) return {};
  return value;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string start(text.substr(0, longest));
  std::ranges::replace_if(start, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return fmt::format("'{}{}'", start, text.size() > longest ? "..." : "");
}

}  // namespace voxray::scanners
