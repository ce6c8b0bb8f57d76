#include "core/text.hpp"

#include <fmt/core.h>

namespace voxray {

std::string describe(const Shape& shape) { return fmt::format("{} x {} x {}", shape[0], shape[1], shape[2]); }

std::string describe(Place place) { return place.is_host() ? "the host" : fmt::format("cuda:{}", place.cuda); }

std::string describe_bytes(Index bytes) {
  auto amount = static_cast<double>(bytes);
  for (const char* unit : {"bytes", "kB", "MB", "GB"}) {
    if (amount < 999.5) return fmt::format("{:.3g} {}", amount, unit);
    amount /= 1000;
  }
  return fmt::format("{:.4g} TB", amount);
}

}  // namespace voxray
