// The value of each setting in one job, and where it came from.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/images/listing.hpp"
#include "job/settings.hpp"
#include "voxray/job.hpp"

namespace voxray::job {

/// The origin of a value that voxray measured.
inline constexpr const char* from_the_data = "found from the data";

/// Each overrides those before it.
enum class Layer {
  fallback,
  scanner,
  borrowed,  ///< Where another run's files were, which this scan's own scan.toml knows better.
  scan_file,
  settings_file,
  flag
};

struct Choice {
  std::string text;
  std::string origin;
  Layer layer = Layer::fallback;
  Path folder;  ///< Where the value was written down, which is the second place to look for a file that it names.
};

/// Settings go by their names in the table. Values are checked as they come in, so reading one cannot fail.
class Choices {
 public:
  /// Starts from the defaults of the commands in `use`.
  explicit Choices(unsigned use);

  unsigned use() const { return use_; }

  /// Throws BadSetting for a malformed value. A file may hold the settings of other commands, which are passed over.
  void offer(const Setting& setting, Choice choice);
  /// Throws BadSetting for a name that is unknown, or belongs to another command.
  void offer_flags(const Settings& flags);
  /// Replaces whatever there is by something that the job has worked out.
  void settle(std::string_view name, std::string text, std::string origin);
  void settle_numbers(std::string_view name, const std::vector<double>& numbers, std::string origin);
  /// Goes back to the default.
  void drop(std::string_view name);
  /// Makes the setting "auto", with its present value as the starting guess.
  void reopen(std::string_view name);

  /// Null if there is no value.
  const Choice* find(std::string_view name) const;
  /// The value that "auto" stands for until something better is found; otherwise the same as `find`.
  const Choice* nominal(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  bool is(std::string_view name, std::string_view word) const { return text(name) == word; }
  Layer layer(std::string_view name) const;
  /// Whether the user stated it.
  bool given(std::string_view name) const { return layer(name) > Layer::scanner; }

  /// These are empty if there is no such value.
  std::string text(std::string_view name) const;
  std::vector<double> numbers(std::string_view name) const;
  std::optional<double> number(std::string_view name) const;
  std::optional<Index> integer(std::string_view name) const;

  /// One value for each axis, from that many or from one.
  template <class T, std::size_t N>
  std::optional<PerAxis<T, N>> per_axis(std::string_view name) const {
    const std::vector<double> list = numbers(name);
    if (list.empty()) return {};
    PerAxis<T, N> values;
    for (std::size_t axis = 0; axis < N; ++axis) values[axis] = static_cast<T>(list[axis % list.size()]);
    return values;
  }

  /// For a setting whose words are in the order of the enumeration.
  template <class Enum>
  Enum as(std::string_view name) const {
    return static_cast<Enum>(word_index(name));
  }
  /// float32 if there is no such value.
  DType dtype(std::string_view name) const;

  /// For messages: `--pixel 0.2`, or `pixel = 0.2 (scan.toml, line 7)`.
  std::string cite(std::string_view name) const;

 private:
  void take_default(const Setting& setting);
  std::size_t word_index(std::string_view name) const;

  unsigned use_;
  std::map<std::string, Choice, std::less<>> values_, guesses_;
};

}  // namespace voxray::job
