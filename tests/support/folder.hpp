#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace voxray::testing {

/// A temporary folder, which may start as a copy of one of the fuzzer's folders of seeds.
class Folder {
 public:
  explicit Folder(const std::string& seed = {}) {
    std::string name = (std::filesystem::temp_directory_path() / "voxray-XXXXXX").string();
    path = mkdtemp(name.data());
    if (!seed.empty()) std::filesystem::copy(seeds() / seed, path, std::filesystem::copy_options::recursive);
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
    std::filesystem::remove(path / name);  // ext4 waits for the disk when a file is overwritten.
    std::ofstream(path / name, std::ios::binary) << text;
    return path / name;
  }

  void edit(const std::string& name, const std::string& old, const std::string& with) const {
    std::string text = read(name);
    write(name, text.replace(text.find(old), old.size(), with));
  }

  std::filesystem::path path;
};

}  // namespace voxray::testing
