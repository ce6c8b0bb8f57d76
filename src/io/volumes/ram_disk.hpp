#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

#include "io/images/file.hpp"

namespace voxray {

/// A memory map of a file on a RAM disk. Linux lets one thread at a time `write` to a file, at about 2 GB/s, but any
/// number may fill a map of it. On real disks a map is slower, and on network ones it is not safe to share.
class RamDiskMap {
 public:
  /// Starts to claim the file's pages on a thread, which takes about as long as a GPU takes to fill them.
  explicit RamDiskMap(const Path& path);
  RamDiskMap(const RamDiskMap&) = delete;
  RamDiskMap& operator=(const RamDiskMap&) = delete;
  ~RamDiskMap();

  /// False if the file lies elsewhere, or the disk is full. Then write in the usual way.
  bool write(Index offset, Index bytes, const void* from) const;

 private:
  bool claim(Index extent) const;

  File file_;
  std::byte* data_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  mutable std::vector<bool> claimed_;
  mutable bool claiming_ = false;
  std::jthread claimer_;
};

}  // namespace voxray
