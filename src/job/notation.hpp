// How values are typed. Each parser gives nothing for text that is not of its form.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/words.hpp"
#include "voxray/array.hpp"

namespace voxray::job {

/// The trimmed pieces between separators; at least one.
std::vector<std::string_view> pieces_of(std::string_view text, std::string_view separator);

/// What may follow a number.
enum class Unit {
  none,
  whole,    ///< Nothing, and the number is an integer.
  mm,       ///< Any length from nm to m; the result is in mm.
  degrees,  ///< "deg" or the sign.
  kev,
  bytes  ///< Decimal and binary multiples, such as GB and GiB.
};

/// Finite numbers only.
std::optional<double> parse_number(std::string_view text, Unit unit = Unit::none);
/// Separated by commas, perhaps in brackets.
std::optional<std::vector<double>> parse_numbers(std::string_view text, Unit unit = Unit::none);
/// The shortest text that parses to the same numbers.
std::string numbers_text(std::span<const double> numbers);

/// A:B:STEP as in Python, with a positive step. One number stands for that index alone.
struct Subset {
  std::optional<Index> begin, end;
  Index step = 1;
  bool single = false;

  /// Negative ends count from `size`. The result may be empty, or lie outside 0 to `size`.
  Range span(Index size) const;
};
std::optional<Subset> parse_subset(std::string_view text);

/// START:STOP without STOP, or START..STOP with it, and perhaps :STEP.
struct Spread {
  double start = 0, stop = 0;
  bool inclusive = false;
  std::optional<double> step;

  /// How many values the step gives.
  Index count() const;
  /// By the step if there is one, and otherwise in equal steps.
  std::vector<double> values(Index count) const;
};
std::optional<Spread> parse_spread(std::string_view text);

/// LOW:HIGH, where either end may be left out, or both may be percentiles.
struct Limits {
  std::optional<double> low, high;
  bool percent = false;
};
std::optional<Limits> parse_limits(std::string_view text);

}  // namespace voxray::job
