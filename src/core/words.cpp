#include "core/words.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace voxray {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  return lower;
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

std::string_view trimmed(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::optional<double> millimetres_per(std::string_view unit) {
  static constexpr std::array<std::pair<std::string_view, double>, 16> units{{{"mm", 1},
                                                                              {"millimeter", 1},
                                                                              {"millimetre", 1},
                                                                              {"um", 1e-3},
                                                                              {"\u00B5m", 1e-3},
                                                                              {"\u03BCm", 1e-3},
                                                                              {"micron", 1e-3},
                                                                              {"micrometer", 1e-3},
                                                                              {"micrometre", 1e-3},
                                                                              {"nm", 1e-6},
                                                                              {"cm", 10},
                                                                              {"m", 1e3},
                                                                              {"meter", 1e3},
                                                                              {"metre", 1e3},
                                                                              {"in", 25.4},
                                                                              {"inch", 25.4}}};
  const std::string name = lower_case(unit);
  for (const auto& [known, millimetres] : units)
    if (name == known || (known.size() > 2 && name == std::string(known) + 's')) return millimetres;
  return {};
}

}  // namespace voxray
