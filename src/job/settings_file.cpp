#include "job/settings_file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "core/fail.hpp"
#include "job/notation.hpp"

namespace voxray::job {
namespace {

constexpr std::uintmax_t largest_file = 64 << 20;

toml::table parsed(const Path& file) {
  if (!std::filesystem::is_regular_file(file)) fail("there is no settings file {}", file.string());
  if (file_size(file) > largest_file) fail("{} is too large for a settings file; the limit is 64 MiB", file.string());
  try {
    return toml::parse_file(file.string());
  } catch (const toml::parse_error& error) {
    fail<BadSetting>(
        "{}, line {}: {}. The file must be UTF-8 text with lines such as pixel = 0.2 and angles = "
        "\"0:360\": decimal points, straight quotes round all but numbers, and / in paths",
        file.string(), error.source().begin.line, error.description());
  }
}

/// A value as it would be typed after a flag.
std::string typed(const toml::node& node, std::string_view name, const std::string& origin) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* toggle = node.as_boolean()) return toggle->get() ? "true" : "false";
  if (!node.is_array()) fail<BadSetting>("{} ({}) must be a number, a list, or text in quotes", name, origin);
  std::vector<std::string> items;
  for (const toml::node& item : *node.as_array()) items.push_back(typed(item, name, origin));
  return fmt::format("{}", fmt::join(items, ","));
}

void refuse_decimal_comma(const Setting& setting, const toml::node& node, const std::string& origin) {
  const auto pieces = pieces_of(node.value_or(std::string_view()), ",");
  const auto digits = [](std::string_view piece) { return piece.find_first_not_of("0123456789") == piece.npos; };
  if (&setting.form == &form::pitch && pieces.size() == 2 && std::ranges::all_of(pieces, digits))
    fail<BadSetting>("{0} ({1}) is \"{2},{3}\": write {2}.{3} for one number, or [{2}, {3}] for two", setting.name,
                     origin, pieces[0], pieces[1]);
}

class Reader {
 public:
  Reader(const Path& file, Layer layer, Choices& choices) : file_(file), layer_(layer), choices_(choices) {}

  /// Headings such as [geometry] only tidy the file.
  void read(const toml::table& table) {
    another_run_ |= layer_ == Layer::settings_file && table.contains("scan") && !table["scan"].is_table();
    for (const auto& [key, node] : table) {
      if (node.is_table())
        read(*node.as_table());
      else
        take(key.str(), node);
    }
  }

 private:
  void take(std::string_view key, const toml::node& node) {
    const std::string origin = fmt::format("{}, line {}", file_.filename().string(), node.source().begin.line);
    const Setting& setting = setting_named(key, origin);
    if (!seen_.insert(setting.name).second) fail<BadSetting>("{} ({}) is set twice; keep one", setting.name, origin);
    if (setting.name == "settings") fail<BadSetting>("settings ({}) can only be given as a flag", origin);
    refuse_decimal_comma(setting, node, origin);
    Choice choice{typed(node, key, origin), origin, layer_, absolute(file_).parent_path()};
    if (&setting.form == &form::path) std::ranges::replace(choice.text, '\\', '/');
    if (layer_ == Layer::settings_file && setting.name == "scan") return;
    if (another_run_ && setting.name == "projections" && Path(choice.text).is_absolute()) return;
    if (another_run_ && &setting.form == &form::path && setting.group == "Images") choice.layer = Layer::borrowed;
    choices_.offer(setting, std::move(choice));
  }

  const Path& file_;
  Layer layer_;
  Choices& choices_;
  bool another_run_ = false;
  std::set<std::string> seen_;
};

bool plays_a_part(const Setting& setting, const Choices& choices) {
  if (setting.name == "energy" || setting.name == "propagation_distance") return choices.has("delta_beta");
  if (choices.find(setting.name)->origin != "default") return true;
  if (setting.name == "precision") return false;  // It follows dtype, which is recorded.
  if (setting.group == "Images") return setting.name.starts_with("raw_") && choices.has("raw_shape");
  return setting.group != "Solvers and projection" || !choices.is("method", "fbp");
}

}  // namespace

Path settings_file_at(const Path& path) {
  if (!is_directory(path)) return extension_of(path) == ".toml" ? path : Path();
  if (exists(path / "scan.toml")) return path / "scan.toml";
  for (const Path& file : find_files(path, "*.toml"))
    if (lower_case(file.filename().string()) == "scan.toml") return file;
  return {};
}

void read_settings(const Path& file, Layer layer, Choices& choices) { Reader(file, layer, choices).read(parsed(file)); }

Choices choices_of(const Settings& flags, std::string_view command) {
  Choices choices(use_of(command));
  choices.offer_flags(flags);
  if (!choices.has("settings")) return choices;
  const Path named = choices.text("settings");
  read_settings(is_directory(named) ? named / "scan.toml" : named, Layer::settings_file, choices);
  return choices;
}

std::vector<const Setting*> settings_in_use(const Choices& choices) {
  std::vector<const Setting*> used;
  for (const Setting& setting : all_settings())
    if (setting.affects == Affects::result && choices.has(setting.name) && plays_a_part(setting, choices))
      used.push_back(&setting);
  return used;
}

std::string toml_line(const Setting& setting, const std::string& value) {
  if (&setting.form == &form::toggle) return fmt::format("{} = {}", setting.name, value);
  if (const auto numbers = parse_numbers(value); numbers && setting.form.numeric) {
    const std::string list = fmt::format("{}", fmt::join(*numbers, ", "));
    return fmt::format("{} = {}", setting.name, numbers->size() == 1 ? list : fmt::format("[{}]", list));
  }
  std::ostringstream quoted;
  quoted << toml::toml_formatter(toml::value<std::string>(value), toml::format_flags::allow_unicode_strings);
  return fmt::format("{} = {}", setting.name, quoted.str());
}

std::string toml_comment(std::string_view text) {
  std::string line = fmt::format("# {}", text);
  std::ranges::replace_if(line, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, ' ');
  return line + "\n";
}

std::string settings_text(const Choices& choices) {
  std::string text;
  std::string_view group;
  for (const Setting* setting : settings_in_use(choices)) {
    if (std::exchange(group, setting->group) != setting->group) text += fmt::format("\n# {}\n", group);
    const Choice& choice = *choices.find(setting->name);
    text += fmt::format("{:<38}  {}", toml_line(*setting, choice.text), toml_comment(choice.origin));
  }
  return text;
}

}  // namespace voxray::job
