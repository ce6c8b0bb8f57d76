#pragma once

#include <fcntl.h>

#include <functional>
#include <string>
#include <string_view>

#include "io/images/listing.hpp"
#include "voxray/array.hpp"
#include "voxray/error.hpp"

namespace voxray {

/// The disk, a quota or a limit on file size has been reached.
struct DiskFull : Error {
  using Error::Error;
};

/// Throws "cannot `action` `path`: " and the system's words for `code`.
[[noreturn]] void fail_on_file(std::string_view action, const Path& path, int code);

/// An open regular file, read and written by offset. Every error names it.
class File {
 public:
  explicit File(Path path, int flags = O_RDONLY);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const Path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  /// As it was when opened.
  Index size() const { return size_; }

  /// Whether it lies on a RAM disk.
  bool is_in_memory() const;

  /// Throws unless the file reaches to `end`.
  void expect_size(Index end) const;
  void read(Index offset, Index bytes, void* to) const;
  /// The first bytes, or all of a shorter file.
  std::string head(Index bytes) const;

  void write(Index offset, Index bytes, const void* from) const;
  void resize(Index bytes) const;
  /// Network file systems may report a failed write only now.
  void close();

 private:
  Path path_;
  int descriptor_;
  Index size_ = 0;
};

/// The first 4 kB of a file, to know it by; empty if it cannot be read.
std::string head_of(const Path& file);

/// Makes or replaces a file.
void write_file(const Path& path, std::string_view content);

/// Renames a file, or copies it if `to` lies on another file system.
void move_file(const Path& from, const Path& to);

/// Makes a folder and those above it, where they are missing.
void make_folder(const Path& folder);

/// Everything in a folder, in natural order; nothing if there is no such folder.
Paths entries_in(const Path& folder);
/// Those that are `wanted`. An entry usually knows its type without another system call.
Paths entries_in(const Path& folder, const std::function<bool(const std::filesystem::directory_entry&)>& wanted);

}  // namespace voxray
