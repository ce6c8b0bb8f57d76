#pragma once

#include "io/scanners/scanner.hpp"

namespace voxray::testing {

/// NaN if the scan does not state it.
inline double stated(const ScanDescription& scan, std::string_view name) {
  const StatedSetting* setting = scan.find(name);
  return setting ? std::stod(setting->value) : NAN;
}

}  // namespace voxray::testing
