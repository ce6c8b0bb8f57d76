#include "job/forms.hpp"

#include <algorithm>
#include <cmath>

#include "job/notation.hpp"

namespace voxray::job {
namespace {

using Tidy = std::optional<std::string>;

bool any(double /*value*/) { return true; }
bool above_zero(double value) { return value > 0; }
bool from_zero(double value) { return value >= 0; }
bool up_to_one(double value) { return value > 0 && value <= 1; }
/// Anything less is a number whose unit was forgotten.
bool kilobyte_or_more(double bytes) { return bytes >= 1e3; }

/// With no `counts`, any number of values will do.
template <Unit unit, bool (*allowed)(double), std::size_t... counts>
Tidy tidy_numbers(std::string_view text) {
  std::string list(text);
  if (unit == Unit::whole) std::ranges::replace(list, 'x', ',');
  const auto numbers = parse_numbers(list, unit);
  if (!numbers || !std::ranges::all_of(*numbers, allowed)) return {};
  if (sizeof...(counts) > 0 && ((numbers->size() != counts) && ...)) return {};
  return numbers_text(*numbers);
}

Tidy as_typed(bool valid, std::string_view text) { return valid ? Tidy(text) : std::nullopt; }

Tidy tidy_toggle(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return "true";
  return as_typed(word == "false" || word == "no" || word == "off" || word == "0", "false");
}

Tidy tidy_text(std::string_view text) {
  return as_typed(!text.empty() && std::ranges::none_of(text, [](unsigned char letter) { return letter < ' '; }), text);
}

Tidy tidy_quarter_turns(std::string_view text) {
  const auto angle = parse_number(text, Unit::degrees);
  if (!angle || std::fmod(*angle, 90) != 0) return {};
  return std::to_string((static_cast<int>(std::fmod(*angle, 360)) + 360) % 360);
}

Tidy tidy_region(std::string_view text) {
  const auto is_range = [](std::string_view piece) {
    const auto range = parse_subset(piece);
    return range && !range->single && range->step == 1;
  };
  const auto pieces = pieces_of(text, ",");
  return as_typed(pieces.size() == 2 && std::ranges::all_of(pieces, is_range), text);
}

Tidy tidy_series(std::string_view text) {
  const auto spread = parse_spread(text);
  return spread ? as_typed(spread->step.has_value(), text) : tidy_numbers<Unit::none, any>(text);
}

Tidy tidy_angles(std::string_view text) {
  if (parse_spread(text)) return Tidy(text);
  if (auto list = tidy_numbers<Unit::degrees, any>(text)) return list;
  const bool mistyped_range = text.find_first_not_of("0123456789+-.,: ") == std::string_view::npos;
  return mistyped_range ? std::nullopt : tidy_text(text);
}

Tidy tidy_window(std::string_view text) {
  const auto limits = parse_limits(text);
  return as_typed(limits && limits->low && limits->high, text);
}

Tidy tidy_bounds(std::string_view text) {
  const auto limits = parse_limits(text);
  return as_typed(limits && !limits->percent, text);
}

}  // namespace

namespace form {

constexpr Form word{"", [](std::string_view) { return Tidy(); }, false};
constexpr Form toggle{"true or false", tidy_toggle, false};
constexpr Form text{"one line of text", tidy_text, false};
constexpr Form path{"a path, with / between folders", tidy_text, false};

constexpr Form number{"a number", tidy_numbers<Unit::none, any, 1>};
constexpr Form positive{"a positive number", tidy_numbers<Unit::none, above_zero, 1>};
constexpr Form strength{"a number from 0 up", tidy_numbers<Unit::none, from_zero, 1>};
constexpr Form fraction{"a number above 0 and up to 1", tidy_numbers<Unit::none, up_to_one, 1>};
constexpr Form numbers{"numbers separated by commas", tidy_numbers<Unit::none, any>};
constexpr Form number_pair{"two numbers", tidy_numbers<Unit::none, any, 2>};

constexpr Form index{"a whole number from 0 up", tidy_numbers<Unit::whole, from_zero, 1>};
constexpr Form count{"a whole number from 1 up", tidy_numbers<Unit::whole, above_zero, 1>};
constexpr Form count_pair{"two whole numbers from 1 up", tidy_numbers<Unit::whole, above_zero, 2>};
constexpr Form count_or_pair{"one or two whole numbers from 1 up", tidy_numbers<Unit::whole, above_zero, 1, 2>};
constexpr Form count_or_triple{"one or three whole numbers from 1 up", tidy_numbers<Unit::whole, above_zero, 1, 3>};

constexpr Form length{"a length, such as -0.2 (mm) or 6.5um", tidy_numbers<Unit::mm, any, 1>};
constexpr Form distance{"a positive length, such as 308.7 (mm) or 1.2m", tidy_numbers<Unit::mm, above_zero, 1>};
constexpr Form pitch{"one or two positive lengths, such as 0.2 (mm) or 6.5um",
                     tidy_numbers<Unit::mm, above_zero, 1, 2>};
constexpr Form voxel{"one or three positive lengths, such as 0.03 (mm) or 30um",
                     tidy_numbers<Unit::mm, above_zero, 1, 3>};
constexpr Form point{"three lengths, such as 0,-1.5,2 (mm)", tidy_numbers<Unit::mm, any, 3>};

constexpr Form angle{"an angle in degrees", tidy_numbers<Unit::degrees, any, 1>};
constexpr Form angle_triple{"three angles in degrees", tidy_numbers<Unit::degrees, any, 3>};
constexpr Form quarter_turns{"0, 90, 180 or 270", tidy_quarter_turns};

constexpr Form energy{"a positive energy in keV", tidy_numbers<Unit::kev, above_zero, 1>};
constexpr Form size{"a number of bytes", tidy_numbers<Unit::bytes, from_zero, 1>};
constexpr Form memory{"a size with its unit, such as 8GB or 512MiB", tidy_numbers<Unit::bytes, kilobyte_or_more, 1>};

constexpr Form subset{"A:B:STEP in whole numbers, without B and with a positive STEP, such as 100:200 or ::2",
                      [](std::string_view typed) { return as_typed(parse_subset(typed).has_value(), typed); }};
constexpr Form region{"rows and then columns as A:B,C:D, such as 100:900,0:2000", tidy_region, false};
constexpr Form series{"START:STOP:STEP (without STOP), START..STOP:STEP (with it), or a list", tidy_series};
constexpr Form angles{"START:STOP (without STOP), START..STOP (with it), a list or a file", tidy_angles};
constexpr Form window{"LOW:HIGH in 1/mm or in percentiles, such as 0:0.05 or 0.2%:99.8%", tidy_window, false};
constexpr Form bounds{"LOW:HIGH in 1/mm, where either may be left out, such as 0:", tidy_bounds, false};

}  // namespace form
}  // namespace voxray::job
