#include "io/volumes/store.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "io/images/mark.hpp"

namespace voxray {

BlockStore::BlockStore(Path file, const Label& label, std::string header)
    : Store(label), file_(std::move(file)), header_(std::move(header)) {}

void BlockStore::create() {
  File file(file_, O_WRONLY | O_CREAT);
  const Index end = offset_of(file, shape_[0], 0);
  file.write(0, std::ssize(header_), header_.data());
  file.write(end, std::ssize(trailer_), trailer_.data());
  file.resize(end + std::ssize(trailer_));
  file.close();
  if (!header_file_.first.empty()) write_file(header_file_.first, header_file_.second);
  map();
}

const RamDiskMap* BlockStore::map() const {
  if (thread_count() < 4) return nullptr;  // A map costs twice the work, so it takes several threads to gain from one.
  const std::scoped_lock lock(mutex_);
  if (!map_) map_.emplace(file_);
  return &*map_;
}

Index BlockStore::offset_of(const File& file, Index slice, Index row) const {
  return block_start(file) + (slice * shape_[1] + row) * row_bytes();
}

void BlockStore::read(Index slice, Range rows, void* to) const {
  const File file(file_);
  file.read(offset_of(file, slice, rows.begin), rows.size() * row_bytes(), to);
}

// Closing after each write is what shows it to other machines on a network file system.
void BlockStore::write(Index slice, Range rows, const void* from) const {
  File file(file_, O_WRONLY);
  const Index offset = offset_of(file, slice, rows.begin), bytes = rows.size() * row_bytes();
  if (!map() || !map()->write(offset, bytes, from)) file.write(offset, bytes, from);
  file.close();
}

SlicesStore::SlicesStore(Path folder, const Label& label, std::string ending, std::string header)
    : Store(label),
      folder_(std::move(folder)),
      prefix_(label.prefix),
      ending_(std::move(ending)),
      header_(std::move(header)) {}

void SlicesStore::create() { make_folder(folder_); }

Path SlicesStore::file_of(Index slice) const {
  const auto digits = std::max<std::size_t>(4, std::to_string(shape_[0] - 1).size());
  return folder_ / fmt::format("{}{:0{}}{}", prefix_, slice, digits, ending_);
}

void SlicesStore::read(Index slice, Range rows, void* to) const {
  File(file_of(slice)).read(std::ssize(header_) + rows.begin * row_bytes(), rows.size() * row_bytes(), to);
}

void SlicesStore::write(Index slice, Range rows, const void* from) const {
  File file(file_of(slice), O_WRONLY | O_CREAT);
  if (rows.begin == 0) file.write(0, std::ssize(header_), header_.data());
  file.write(std::ssize(header_) + rows.begin * row_bytes(), rows.size() * row_bytes(), from);
  file.close();
}

Index SlicesStore::disk_bytes() const {
  return shape_[0] * round_up(std::ssize(header_) + shape_[1] * row_bytes(), 4096);
}

Paths own_slices(const Path& folder, const std::optional<std::string>& prefix) {
  Paths files = entries_in(folder);
  std::erase_if(files, [&](const Path& file) {
    const auto found = slice_prefix(file, mark_of(file));
    return !found || (prefix && found != prefix);
  });
  return files;
}

}  // namespace voxray
