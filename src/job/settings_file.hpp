// scan.toml, and the record of a run, which has the same form.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "job/choices.hpp"

namespace voxray::job {

/// The settings file that `path` means: itself, or the scan.toml in that folder. Empty if it means none.
Path settings_file_at(const Path& path);

/// Throws BadSetting, naming the line, for bad TOML, an unknown key or a malformed value.
void read_settings(const Path& file, Layer layer, Choices& choices);

/// The defaults, the flags and the file that `--settings` names.
Choices choices_of(const Settings& flags, std::string_view command);

/// The settings that affect the result and have a value, without defaults that play no part in this job.
std::vector<const Setting*> settings_in_use(const Choices& choices);

/// `name = value`, as one line of TOML.
std::string toml_line(const Setting& setting, const std::string& value);

/// A line for each of `settings_in_use`, under the names of their groups, with its origin in a comment.
std::string settings_text(const Choices& choices);

/// A line of TOML that holds nothing but this text.
std::string toml_comment(std::string_view text);

}  // namespace voxray::job
