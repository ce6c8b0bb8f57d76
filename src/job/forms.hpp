// The forms that a setting's value can take.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace voxray::job {

struct Form {
  /// Completes "NAME must be ...". Empty where the setting's own words are all that it takes.
  std::string_view expects;
  /// The value in its one spelling, with lengths in mm; nothing if the text is not of this form.
  std::optional<std::string> (*tidy)(std::string_view text);
  /// Whether a value that reads as numbers is written to TOML as numbers.
  bool numeric = true;
};

namespace form {

extern const Form word, toggle, text, path;
extern const Form number, positive, strength, fraction, numbers;
extern const Form index, count, count_pair, count_or_pair, count_or_triple;
extern const Form length, distance, pitch, voxel, point, angle, angle_triple, quarter_turns, number_pair;
extern const Form energy, size, memory;
extern const Form subset, region, series, angles, window, bounds;

}  // namespace form
}  // namespace voxray::job
