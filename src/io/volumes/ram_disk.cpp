#include "io/volumes/ram_disk.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/math.hpp"

namespace voxray {
namespace {

constexpr Index extent_bytes = 16 << 20;

}  // namespace

RamDiskMap::RamDiskMap(const Path& path) : file_(path, O_RDWR), claimed_(ceil_div(file_.size(), extent_bytes)) {
  if (!file_.is_in_memory()) {
    file_.close();  // NFS keeps an open file in its folder.
    return;
  }
  void* data = mmap(nullptr, file_.size(), PROT_READ | PROT_WRITE, MAP_SHARED, file_.descriptor(), 0);
  if (data == MAP_FAILED) return;
  data_ = static_cast<std::byte*>(data);
  claimer_ = std::jthread([this](const std::stop_token& stop) {
    for (Index extent = 0; extent < std::ssize(claimed_) && !stop.stop_requested(); ++extent)
      if (!claim(extent)) return;
  });
}

RamDiskMap::~RamDiskMap() {
  if (data_) munmap(data_, file_.size());
}

// Claiming pages first turns a full disk into an error here, where touching them would raise SIGBUS. One thread claims
// 10 GB/s, and sixteen at once a third of that between them.
bool RamDiskMap::claim(Index extent) const {
  // The lock is not held while claiming, or a writer would wait for the whole file and not only for its extent.
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return claimed_[extent] || !claiming_; });
  if (claimed_[extent]) return true;
  claiming_ = true;
  lock.unlock();
  const Index start = extent * extent_bytes;
  const bool done = fallocate(file_.descriptor(), 0, start, std::min(extent_bytes, file_.size() - start)) == 0;
  lock.lock();
  claimed_[extent] = done;
  claiming_ = false;
  changed_.notify_all();
  return done;
}

bool RamDiskMap::write(Index offset, Index bytes, const void* from) const {
  if (!data_ || offset + bytes > file_.size()) return false;
  for (Index extent = offset / extent_bytes; extent * extent_bytes < offset + bytes; ++extent)
    if (!claim(extent)) return false;
  // A fault for each page is quicker than MADV_POPULATE, which makes the threads share a lock.
  std::memcpy(data_ + offset, from, bytes);
  // The pages stay in the file, and no longer count as this process's.
  const Index lead = offset % getpagesize();
  madvise(data_ + offset - lead, lead + bytes, MADV_DONTNEED);
  return true;
}

}  // namespace voxray
