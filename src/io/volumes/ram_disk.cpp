#include "io/volumes/ram_disk.hpp"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstring>

namespace voxray {

RamDiskMap::RamDiskMap(const Path& path) {
  const File file(path, O_RDWR);
  struct statfs disk{};
  if (fstatfs(file.descriptor(), &disk) != 0 || disk.f_type != TMPFS_MAGIC) return;
  void* data = mmap(nullptr, file.size(), PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
  if (data == MAP_FAILED) return;
  data_ = static_cast<std::byte*>(data);
  size_ = file.size();
}

RamDiskMap::~RamDiskMap() {
  if (data_) munmap(data_, size_);
}

bool RamDiskMap::write(Index offset, Index bytes, const void* from) const {
  if (offset + bytes > size_) return false;
  const Index lead = offset % getpagesize();
  std::byte* pages = data_ + offset - lead;
  // Claiming the pages first turns a full disk into an error here, where touching them would raise SIGBUS.
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, which older headers lack
  const bool claimed = madvise(pages, lead + bytes, populate_write) == 0;
  if (claimed) std::memcpy(data_ + offset, from, bytes);
  madvise(pages, lead + bytes, MADV_DONTNEED);  // The pages stay in the file, and no longer count as this process's.
  return claimed;
}

}  // namespace voxray
