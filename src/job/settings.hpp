// The one table of settings, which defines the flags, the keys of scan.toml and the help.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "job/forms.hpp"

namespace voxray::job {

/// Sets of commands.
enum Use : unsigned {
  for_reading = 1,  ///< All those that read a scan.
  for_sweep = 2,
  for_project = 4,
  for_simulate = 8,
  for_making = for_project | for_simulate,
  for_all = for_reading | for_making
};

/// What a change of the setting changes.
enum class Affects { result, running };

struct Setting {
  std::string name;
  /// Alternatives between bars. Those in lower case are words that the setting takes besides its form.
  std::string_view placeholder;
  const Form& form;
  std::string_view fallback;  ///< Empty if there is none, or it depends on the scan.
  std::string_view help;
  unsigned use = for_reading;
  Affects affects = Affects::result;
  std::string_view group;

  std::vector<std::string_view> words() const;
};

std::span<const Setting> all_settings();

/// The bits that stand for the command with this name.
unsigned use_of(std::string_view command);

/// Takes hyphens for underscores, either case, and the units that the API's names end in. Null if there is none.
const Setting* find_setting(std::string_view name);

/// Throws BadSetting, with the nearest names, if there is none. `origin` says where the name was met.
const Setting& setting_named(std::string_view name, std::string_view origin = {});

/// "axis-column"
std::string hyphenated(std::string_view name);

}  // namespace voxray::job
