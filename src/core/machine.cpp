#include "core/machine.hpp"

#include <dlfcn.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <thread>
#include <vector>

#include "core/math.hpp"

namespace voxray {
namespace {

using Path = std::filesystem::path;

constexpr Index kibibyte = 1024;

/// The number that starts a file, or that follows the word `key`. "max" is none.
std::optional<Index> number_in(const Path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) continue;
  Index number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// The folders of the process's control groups and of their ancestors, in version 1 and 2. A container sees its own
/// group at the top, so some may not exist.
std::vector<Path> control_groups(const Path& root, const std::string& controller) {
  std::vector<Path> folders;
  std::ifstream list(root / "proc/self/cgroup");
  for (std::string id, names, group;
       std::getline(list, id, ':') && std::getline(list, names, ':') && std::getline(list, group);) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
    folders.push_back(root / "sys/fs/cgroup" / (names.empty() ? "" : controller));
    for (const Path& name : Path(group).relative_path()) folders.push_back(folders.back() / name);
  }
  return folders;
}

struct MemoryFiles {
  const char *limit, *usage, *active_cache, *inactive_cache;
};

}  // namespace

int usable_cores(const std::string& root) {
  cpu_set_t mask;
  Index cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  for (const Path& group : control_groups(root, "cpu")) {
    Index quota = number_in(group / "cpu.cfs_quota_us").value_or(0);
    Index period = number_in(group / "cpu.cfs_period_us").value_or(0);
    std::ifstream(group / "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  }
  return static_cast<int>(std::max<Index>(cores, 1));
}

HostMemory host_memory(const std::string& root) {
  const auto bytes_of = [&](const char* key) {
    constexpr Index unknown = std::numeric_limits<std::int32_t>::max();
    return kibibyte * number_in(Path(root) / "proc/meminfo", key).value_or(unknown);
  };
  HostMemory memory{bytes_of("MemTotal:"), bytes_of("MemAvailable:")};
  const Index installed = memory.total;
  for (const Path& group : control_groups(root, "memory"))
    for (const MemoryFiles& files :
         {MemoryFiles{"memory.max", "memory.current", "active_file", "inactive_file"},
          {"memory.high", "memory.current", "active_file", "inactive_file"},
          {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"}}) {
      const auto limit = number_in(group / files.limit);
      if (!limit || *limit >= installed) continue;  // Version 1 writes a huge number for no limit.
      const Index used = number_in(group / files.usage).value_or(0) -
                         number_in(group / "memory.stat", files.active_cache).value_or(0) -
                         number_in(group / "memory.stat", files.inactive_cache).value_or(0);
      memory.total = std::min(memory.total, *limit);
      memory.free = std::min(memory.free, *limit - std::clamp<Index>(used, 0, *limit));
    }
  return memory;
}

// getrusage would count what its parent held, too.
Index peak_memory() { return kibibyte * number_in("/proc/self/status", "VmHWM:").value_or(0); }

std::string module_path(const char* name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&module_path), &self);
  return Path(self.dli_fname).replace_filename(name);
}

}  // namespace voxray
