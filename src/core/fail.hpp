#pragma once

#include <fmt/core.h>

#include <utility>

#include "voxray/error.hpp"

namespace voxray {

template <class Exception = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Exception(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws InvalidArgument unless `condition` holds.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) fail<InvalidArgument>(message, std::forward<Args>(args)...);
}

}  // namespace voxray
