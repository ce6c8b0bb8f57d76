#include "job/choices.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "io/images/formats.hpp"
#include "job/notation.hpp"

namespace voxray::job {
namespace {

constexpr std::size_t most_quoted = 60;

std::string shortened(std::string_view text) {
  return text.size() <= most_quoted ? std::string(text) : fmt::format("{}...", text.substr(0, most_quoted));
}

std::string tidied(const Setting& setting, const Choice& choice) {
  const std::string_view typed = trimmed(choice.text);
  const std::vector<std::string_view> words = setting.words();
  std::string word = hyphenated(lower_case(typed));
  if (word == "true" || word == "false") word = word == "true" ? "on" : "off";
  if (std::ranges::count(words, word) > 0) return word;
  if (auto text = setting.form.tidy(typed)) return *text;

  std::vector<std::string_view> allowed = words;
  if (!setting.form.expects.empty()) allowed.push_back(setting.form.expects);
  const std::string_view last = allowed.back();
  allowed.pop_back();
  const bool flag = choice.layer == Layer::flag;
  fail<BadSetting>("{} must be {}{}{}, got \"{}\"",
                   flag ? "--" + hyphenated(setting.name) : fmt::format("{} ({})", setting.name, choice.origin),
                   fmt::join(allowed, ", "), allowed.empty() ? "" : " or ", last, shortened(typed));
}

}  // namespace

Choices::Choices(unsigned use) : use_(use) {
  for (const Setting& setting : all_settings()) take_default(setting);
}

void Choices::offer(const Setting& setting, Choice choice) {
  choice.text = tidied(setting, choice);
  if ((setting.use & use_) == 0) return;
  // Scanners write zero for an axis that nobody has looked for.
  if (choice.layer == Layer::scanner && (setting.name == "axis_column" || setting.name == "axis_roll"))
    guesses_[setting.name] = std::move(choice);
  else if (choice.layer >= layer(setting.name))
    values_[setting.name] = std::move(choice);
}

void Choices::offer_flags(const Settings& flags) {
  for (const auto& [name, text] : flags) {
    const Setting& setting = setting_named(name);
    if ((setting.use & use_) == 0 || setting.name == "scan")
      fail<BadSetting>("--{} does not apply to this command; --help lists the settings that do", hyphenated(name));
    offer(setting, {text, "flag", Layer::flag, std::filesystem::current_path()});
  }
}

void Choices::settle(std::string_view name, std::string text, std::string origin) {
  Choice& choice = values_[std::string(name)];
  choice.text = std::move(text);
  choice.origin = std::move(origin);
}

void Choices::settle_numbers(std::string_view name, const std::vector<double>& numbers, std::string origin) {
  settle(name, numbers_text(numbers), std::move(origin));
}

void Choices::drop(std::string_view name) {
  const Setting& setting = setting_named(name);
  values_.erase(setting.name);
  take_default(setting);
}

void Choices::take_default(const Setting& setting) {
  if (!setting.fallback.empty() && (setting.use & use_) != 0)
    settle(setting.name, std::string(setting.fallback), "default");
}

void Choices::reopen(std::string_view name) {
  if (has(name) && !is(name, "auto")) guesses_[std::string(name)] = *find(name);
  drop(name);
  settle(name, "auto", "default");
}

const Choice* Choices::find(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

const Choice* Choices::nominal(std::string_view name) const {
  const auto guess = guesses_.find(name);
  return is(name, "auto") && guess != guesses_.end() ? &guess->second : find(name);
}

Layer Choices::layer(std::string_view name) const {
  const Choice* choice = find(name);
  return choice ? choice->layer : Layer::fallback;
}

std::string Choices::text(std::string_view name) const {
  const Choice* choice = find(name);
  return choice ? choice->text : "";
}

std::vector<double> Choices::numbers(std::string_view name) const {
  return has(name) ? parse_numbers(nominal(name)->text).value_or(std::vector<double>{}) : std::vector<double>{};
}

std::optional<double> Choices::number(std::string_view name) const {
  const std::vector<double> list = numbers(name);
  return list.empty() ? std::nullopt : std::optional(list[0]);
}

std::optional<Index> Choices::integer(std::string_view name) const { return number(name); }

DType Choices::dtype(std::string_view name) const { return has(name) ? dtype_named(text(name)) : DType::float32; }

std::size_t Choices::word_index(std::string_view name) const {
  const std::vector<std::string_view> words = setting_named(name).words();
  return std::ranges::find(words, text(name)) - words.begin();
}

std::string Choices::cite(std::string_view name) const {
  if (layer(name) == Layer::flag || !has(name)) return fmt::format("--{} {}", hyphenated(name), shortened(text(name)));
  return fmt::format("{} = {} ({})", name, shortened(text(name)), find(name)->origin);
}

}  // namespace voxray::job
