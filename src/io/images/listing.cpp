#include "io/images/listing.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/words.hpp"
#include "io/images/file.hpp"
#include "io/images/mark.hpp"

namespace voxray {
namespace {

namespace fs = std::filesystem;

/// Takes the digits off the front of `text`, and gives them without leading zeros.
std::string_view take_number(std::string_view& text) {
  std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

struct NumberedName {
  std::string pattern;         ///< With a zero for each run of digits.
  std::vector<Index> numbers;  ///< A decimal such as 4.80 gives two: itself in millionths, and its fraction.
};

NumberedName split_numbers(std::string_view name) {
  NumberedName result;
  while (!name.empty()) {
    if (is_digit(name[0])) {
      if (result.pattern.ends_with("0.") && result.numbers.back() < 1'000'000) {
        double fraction = 0;
        std::from_chars(name.begin() - 1, name.end(), fraction, std::chars_format::fixed);
        result.numbers.back() = std::llround((result.numbers.back() + fraction) * 1e6);
      }
      const std::string_view digits = take_number(name);
      std::from_chars(digits.begin(), digits.end(), result.numbers.emplace_back());
      result.pattern += '0';
    } else {
      result.pattern += name[0];
      name.remove_prefix(1);
    }
  }
  return result;
}

std::string with_lower_ending(const Path& name) { return name.stem().string() + extension_of(name); }

/// Tells the names that a part of a glob matches.
auto matcher(const Path& pattern) {
  return [pattern, plain_pattern = with_lower_ending(pattern)](const Path& name) {
    const std::string plain = with_lower_ending(name);
    if (plain == "Thumbs.db" || plain == "desktop.ini" || plain == "__MACOSX") return false;
    return fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0 ||
           fnmatch(plain_pattern.c_str(), plain.c_str(), FNM_PERIOD) == 0;
  };
}

/// The files, or else the subfolders, of `folder` that `wanted` accepts by name. A broken link counts as a file, so
/// that reading it fails aloud.
template <class Wanted>
Paths entries_of(const Path& folder, bool files, const Wanted& wanted) {
  bool raw_may_be_ours = false;
  Paths found = entries_in(folder, [&](const fs::directory_entry& entry) {
    const Path name = entry.path().filename();
    raw_may_be_ours = raw_may_be_ours || can_mark_raw(name);
    std::error_code unknown;
    return wanted(name) && entry.is_directory(unknown) != files;
  });
  parallel_for(std::ssize(found), [&](Index i) {
    if ((raw_may_be_ours || extension_of(found[i]) != ".raw") && is_own_output(found[i])) found[i].clear();
  });
  std::erase(found, Path());
  return found;
}

/// The step by which one of the numbers in the names counts the files, or zero if it does not count them.
Index counting_step(const std::vector<Index>& rises) {
  Index step = 0;
  for (const Index rise : rises)
    if (rise > 0 && (step == 0 || rise < step)) step = rise;
  if (step == 0 || 2 * std::ranges::count(rises, step) < std::ssize(rises)) return 0;
  return std::ranges::all_of(rises, [&](Index rise) { return rise >= 0 && rise % step == 0; }) ? step : 0;
}

}  // namespace

bool natural_less(std::string_view first, std::string_view second) {
  // Paths in one folder begin alike. A number that the difference lies in is compared whole.
  std::size_t same = std::ranges::mismatch(first, second).in1 - first.begin();
  while (same > 0 && is_digit(first[same - 1])) --same;
  const std::string plain_first = lower_case(first.substr(same)), plain_second = lower_case(second.substr(same));
  std::string_view a = plain_first, b = plain_second;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const std::string_view x = take_number(a), y = take_number(b);
      if (x != y) return std::pair(x.size(), x) < std::pair(y.size(), y);
    } else {
      if (a[0] != b[0]) return a < b;
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? first < second : a.empty();
}

std::string extension_of(const Path& file) { return lower_case(file.extension().native()); }

bool is_image(const Path& file) {
  const std::string ending = extension_of(file);
  return ending == ".tif" || ending == ".tiff" || ending == ".png";
}

Paths find_files(const Path& folder, std::string_view glob) {
  std::string text(glob);
  std::ranges::replace(text, '\\', '/');  // as typed on Windows
  const Path pattern(text);
  Paths found{folder};
  for (auto part = pattern.begin(); part != pattern.end(); ++part) {
    const bool last = std::next(part) == pattern.end();
    for (const Path& parent : std::exchange(found, {})) {
      // A name that exists is taken literally, even if it holds glob characters.
      std::error_code absent;
      if (const auto status = fs::status(parent / *part, absent);
          fs::exists(status) && fs::is_directory(status) != last) {
        found.push_back(parent / *part);
        continue;
      }
      const Paths entries = entries_of(parent, last, matcher(*part));
      found.insert(found.end(), entries.begin(), entries.end());
    }
  }
  return pattern.empty() ? Paths{} : found;
}

Paths find_images(const Path& folder) {
  return entries_of(folder, true, [any = matcher("*")](const Path& name) { return is_image(name) && any(name); });
}

Paths find_all_but_images(const Path& folder) {
  return entries_of(folder, true, [any = matcher("*")](const Path& name) { return !is_image(name) && any(name); });
}

std::vector<Paths> series_of(const Paths& files) {
  std::map<std::string, Paths> groups;
  for (const Path& file : files) {
    std::string pattern = split_numbers(lower_case(file.native())).pattern;
    if (pattern.ends_with(".tiff")) pattern.pop_back();
    groups[pattern].push_back(file);
  }
  std::vector<Paths> series;
  series.reserve(groups.size());
  for (auto& group : groups) series.push_back(std::move(group.second));
  std::ranges::stable_sort(series, std::greater{}, &Paths::size);
  return series;
}

std::optional<std::string> numbering_gap(const Paths& files) {
  if (files.size() < 3) return {};
  const Paths series = series_of(files).front();
  // For each number in the names, its rise from file to file.
  std::vector<Index> before = split_numbers(series[0].native()).numbers;
  std::vector<std::vector<Index>> rises(before.size());
  for (std::size_t i = 1; i < series.size(); ++i) {
    const std::vector<Index> numbers = split_numbers(series[i].native()).numbers;
    for (std::size_t n = 0; n < numbers.size(); ++n)
      rises[n].push_back(numbers[n] - std::exchange(before[n], numbers[n]));
  }
  std::erase_if(rises, [](const auto& rise) { return std::ranges::count(rise, 0) == std::ssize(rise); });

  std::optional<std::string> gap;
  for (const std::vector<Index>& rise : rises) {
    const Index step = counting_step(rise);
    // Where several numbers change, one that repeats is part of a date or a time.
    if (step == 0 || (rises.size() > 1 && std::ranges::count(rise, 0) > 0)) continue;
    const auto odd = std::ranges::find_if(rise, [&](Index each) { return each != step; });
    if (odd == rise.end()) return {};
    const std::string first = series[odd - rise.begin()].string(), second = series[odd - rise.begin() + 1].string();
    const Index lost = *odd / step - 1;
    if (gap) continue;
    gap = lost < 0 ? fmt::format("{} and {} have the same number", first, second)
                   : fmt::format("there is a gap in the numbering: {} {} missing between {} and {}", lost,
                                 lost == 1 ? "file is" : "files are", first, second);
  }
  return gap;
}

}  // namespace voxray
