// Builds a job's Report: lines for people, and one JSON object.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "voxray/job.hpp"

namespace voxray::job {

class Facts {
 public:
  using Value = std::variant<std::monostate, bool, Index, double, std::string, std::vector<Index>, std::vector<double>,
                             std::vector<std::string>>;

  /// A slash in `key` nests it: "plan/slabs".
  void set(std::string key, const Value& value);

  template <class T>
  void set(std::string key, const std::optional<T>& value) {
    if (value) return set(std::move(key), *value);
    set(std::move(key), std::monostate());
  }

  template <class T, std::size_t N>
  void set(std::string key, const std::array<T, N>& values) {
    set(std::move(key), std::vector<T>(values.begin(), values.end()));
  }

  void line(std::string_view label, std::string_view text, std::string_view origin = {});
  void heading(std::string_view title);

  Report report() const;

 private:
  std::vector<std::pair<std::string, Value>> values_;
  std::string text_;
};

}  // namespace voxray::job
