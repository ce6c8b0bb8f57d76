#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "io/scanners/scanner.hpp"

namespace voxray::testing {

/// A temporary folder, which may start as a copy of one of the fuzzer's small scans.
class Folder {
 public:
  explicit Folder(const std::string& seed = {}) {
    std::string name = (std::filesystem::temp_directory_path() / "voxray-XXXXXX").string();
    path = mkdtemp(name.data());
    if (!seed.empty()) std::filesystem::copy(seeds() / seed, path);
  }
  Folder(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  static std::filesystem::path seeds() { return VOXRAY_TESTS_DIR "/fuzz/seeds"; }

  std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(path / name, std::ios::binary).rdbuf();
    return text.str();
  }

  std::filesystem::path write(const std::string& name, const std::string& text) const {
    std::ofstream(path / name, std::ios::binary) << text;
    return path / name;
  }

  void edit(const std::string& name, const std::string& old, const std::string& with) const {
    std::string text = read(name);
    write(name, text.replace(text.find(old), old.size(), with));
  }

  ScanDescription scan(std::optional<Index> part = {}) const { return describe_scan(path, part).value(); }

  std::filesystem::path path;
};

inline double stated(const ScanDescription& scan, std::string_view name) {
  const StatedSetting* setting = scan.find(name);
  return setting ? std::stod(setting->value) : NAN;
}

}  // namespace voxray::testing
