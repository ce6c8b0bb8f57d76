// What Linux tells this process about itself. Tests give another `root` for /proc and /sys.
#pragma once

#include <string>

#include "voxray/array.hpp"

namespace voxray {

/// The cores in the affinity mask, within the CPU quota of every control group above the process.
int usable_cores(const std::string& root = "/");

/// In bytes, within the limit of every control group above the process. Cached files count as free.
struct HostMemory {
  Index total = 0, free = 0;
};
HostMemory host_memory(const std::string& root = "/");

/// The most bytes that this process has held.
Index peak_memory();

/// The path of a module that is loaded at run time, which lies beside this library.
std::string module_path(const char* name);

}  // namespace voxray
