#include "job/notation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace voxray::job {
namespace {

struct Suffix {
  Unit unit;
  std::string_view text;
  double factor = 1;
};

constexpr Suffix suffixes[] = {{Unit::degrees, "deg"},    {Unit::degrees, "\u00b0"},    {Unit::kev, "kev"},
                               {Unit::kev, "ev", 1e-3},   {Unit::bytes, "b"},           {Unit::bytes, "k", 1e3},
                               {Unit::bytes, "kb", 1e3},  {Unit::bytes, "kib", 0x1p10}, {Unit::bytes, "m", 1e6},
                               {Unit::bytes, "mb", 1e6},  {Unit::bytes, "mib", 0x1p20}, {Unit::bytes, "g", 1e9},
                               {Unit::bytes, "gb", 1e9},  {Unit::bytes, "gib", 0x1p30}, {Unit::bytes, "t", 1e12},
                               {Unit::bytes, "tb", 1e12}, {Unit::bytes, "tib", 0x1p40}};

/// Whole numbers are exact in a double up to here, and sums of a few fit in an Index.
constexpr double largest_whole = 0x1p53;

std::optional<double> factor_of(std::string_view suffix, Unit unit) {
  if (unit == Unit::mm) return millimetres_per(suffix);
  for (const Suffix& known : suffixes)
    if (known.unit == unit && known.text == lower_case(suffix)) return known.factor;
  return {};
}

std::optional<double> in_unit(double number, std::string_view suffix, Unit unit) {
  if (suffix.empty()) return number;
  const auto factor = factor_of(suffix, unit);
  // 6.5um is to be the very number 0.0065, which 6.5 * 0.001 is not.
  return factor ? parse_number(fmt::format("{:.15g}", number * *factor)) : std::nullopt;
}

}  // namespace

std::vector<std::string_view> pieces_of(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  for (;;) {
    const std::size_t at = text.find(separator);
    pieces.push_back(trimmed(text.substr(0, at)));
    if (at == std::string_view::npos) return pieces;
    text.remove_prefix(at + separator.size());
  }
}

std::optional<double> parse_number(std::string_view text, Unit unit) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{}) return {};
  const auto value = in_unit(number, trimmed(text.substr(rest - text.data())), unit);
  if (!value || !std::isfinite(*value)) return {};
  if ((unit == Unit::whole || unit == Unit::bytes) && std::abs(*value) > largest_whole) return {};
  if (unit == Unit::whole && *value != std::round(*value)) return {};
  return unit == Unit::bytes ? std::round(*value) : *value;
}

std::optional<std::vector<double>> parse_numbers(std::string_view text, Unit unit) {
  text = trimmed(text);
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')')))
    text = text.substr(1, text.size() - 2);
  const auto pieces = pieces_of(text, ",");
  std::vector<double> numbers;
  for (const std::string_view piece : pieces) {
    const auto number = parse_number(piece, unit);
    // "6,5um" is more likely a decimal comma than 6 mm by 5 um.
    if (!number || parse_number(piece).has_value() != parse_number(pieces[0]).has_value()) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

std::string numbers_text(std::span<const double> numbers) { return fmt::format("{}", fmt::join(numbers, ",")); }

Range Subset::span(Index size) const {
  const auto place = [size](Index index) { return index < 0 ? index + size : index; };
  const Index first = place(begin.value_or(0));
  return {first, single ? first + 1 : place(end.value_or(size))};
}

std::optional<Subset> parse_subset(std::string_view text) {
  const auto pieces = pieces_of(text, ":");
  if (pieces.size() > 3 || trimmed(text).empty()) return {};
  std::array<std::optional<Index>, 3> numbers;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i].empty()) continue;
    numbers[i] = parse_number(pieces[i], Unit::whole);
    if (!numbers[i]) return {};
  }
  if (numbers[2].value_or(1) < 1) return {};
  return Subset{numbers[0], numbers[1], numbers[2].value_or(1), pieces.size() == 1};
}

Index Spread::count() const {
  const double steps = std::min((stop - start) / *step, largest_whole), slack = 1e-6;
  return static_cast<Index>(inclusive ? std::floor(steps + slack) + 1 : std::ceil(steps - slack));
}

std::vector<double> Spread::values(Index count) const {
  const auto intervals = static_cast<double>(std::max<Index>(inclusive ? count - 1 : count, 1));
  std::vector<double> values(count);
  for (Index i = 0; i < count; ++i) values[i] = start + (step ? *step * i : (stop - start) * i / intervals);
  return values;
}

std::optional<Spread> parse_spread(std::string_view text) {
  auto pieces = pieces_of(text, ":");
  const auto ends = pieces_of(pieces[0], "..");
  pieces.erase(pieces.begin());
  pieces.insert(pieces.begin(), ends.begin(), ends.end());
  if (ends.size() > 2 || pieces.size() < 2 || pieces.size() > 3 || text.find("...") != std::string_view::npos)
    return {};
  std::vector<double> numbers;
  for (const std::string_view piece : pieces) {
    const auto number = parse_number(piece, Unit::degrees);
    if (!number) return {};
    numbers.push_back(*number);
  }
  Spread spread{numbers[0], numbers[1], ends.size() == 2};
  if (numbers.size() == 3) spread.step = numbers[2];
  if (spread.start == spread.stop || (spread.step && (spread.stop - spread.start) * *spread.step <= 0)) return {};
  return spread;
}

std::optional<Limits> parse_limits(std::string_view text) {
  const auto ends = pieces_of(text, ":");
  if (ends.size() != 2 || ends[0].ends_with('%') != ends[1].ends_with('%')) return {};
  Limits limits{.percent = ends[0].ends_with('%')};
  for (const auto& [end, typed] : {std::pair{&limits.low, ends[0]}, {&limits.high, ends[1]}}) {
    if (typed.empty()) continue;
    *end = parse_number(typed.substr(0, typed.size() - limits.percent));
    if (!*end || (limits.percent && (**end < 0 || **end > 100))) return {};
  }
  if (limits.low && limits.high && *limits.low >= *limits.high) return {};
  return limits;
}

}  // namespace voxray::job
