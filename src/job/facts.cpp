#include "job/facts.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace voxray::job {

void Facts::set(std::string key, const Value& value) { values_.emplace_back(std::move(key), value); }

void Facts::line(std::string_view label, std::string_view text, std::string_view origin) {
  text_ += origin.empty() ? fmt::format("  {:<20} {}\n", label, text)
                          : fmt::format("  {:<20} {:<40}  [{}]\n", label, text, origin);
}

void Facts::heading(std::string_view title) { text_ += fmt::format("{}\n", title); }

Report Facts::report() const {
  using Json = nlohmann::ordered_json;
  Json object = Json::object();
  for (const auto& [key, value] : values_) {
    Json& entry = object[Json::json_pointer("/" + key)];
    std::visit(
        [&]<class T>(const T& held) {
          if constexpr (!std::is_same_v<T, std::monostate>) entry = held;
        },
        value);
  }
  return {text_, object.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

}  // namespace voxray::job
