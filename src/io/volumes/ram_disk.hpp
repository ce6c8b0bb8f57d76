#pragma once

#include <cstddef>

#include "io/images/file.hpp"

namespace voxray {

/// A memory map of a file on a RAM disk. Linux lets one thread at a time `write` to a file, at about 2 GB/s, but any
/// number may fill a map of it. On real disks a map is slower, and on network ones it is not safe to share.
class RamDiskMap {
 public:
  explicit RamDiskMap(const Path& path);
  RamDiskMap(const RamDiskMap&) = delete;
  RamDiskMap& operator=(const RamDiskMap&) = delete;
  ~RamDiskMap();

  /// False if the file lies elsewhere, the disk is full, or Linux is older than 5.14. Then write in the usual way.
  bool write(Index offset, Index bytes, const void* from) const;

 private:
  std::byte* data_ = nullptr;
  Index size_ = 0;
};

}  // namespace voxray
