#include "io/images/file.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/fail.hpp"

namespace voxray {
namespace {

[[noreturn]] void fail_short(const Path& path, Index needed) {
  fail("{} is cut short: it should have at least {} bytes but has {}; copy it again", path.string(), needed,
       std::filesystem::file_size(path));
}

}  // namespace

void fail_on_file(std::string_view action, const Path& path, int code) {
  const std::string message =
      fmt::format("cannot {} {}: {}", action, path.string(), std::generic_category().message(code));
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) throw DiskFull(message);
  throw Error(message);
}

// Without O_NONBLOCK, opening a pipe would wait for ever.
File::File(Path path, int flags)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666)) {
  if (descriptor_ < 0) fail_on_file(flags == O_RDONLY ? "read" : "write", path_, errno);
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    fail("{} is not a regular file", path_.string());
  }
  size_ = status.st_size;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

bool File::is_in_memory() const {
  struct statfs disk{};
  return fstatfs(descriptor_, &disk) == 0 && disk.f_type == TMPFS_MAGIC;
}

void File::expect_size(Index end) const {
  if (end > size_) fail_short(path_, end);
}

void File::read(Index offset, Index bytes, void* to) const {
  for (Index done = 0; done < bytes;) {
    const Index got = pread(descriptor_, static_cast<char*>(to) + done, bytes - done, offset + done);
    if (got == 0) fail_short(path_, offset + bytes);
    if (got < 0 && errno != EINTR) fail_on_file("read", path_, errno);
    done += std::max<Index>(got, 0);
  }
}

std::string File::head(Index bytes) const {
  std::string text(std::min(bytes, size_), '\0');
  read(0, std::ssize(text), text.data());
  return text;
}

void File::write(Index offset, Index bytes, const void* from) const {
  for (Index done = 0; done < bytes;) {
    const Index put = pwrite(descriptor_, static_cast<const char*>(from) + done, bytes - done, offset + done);
    if (put < 0 && errno != EINTR) fail_on_file("write", path_, errno);
    done += std::max<Index>(put, 0);
  }
}

void File::resize(Index bytes) const {
  if (ftruncate(descriptor_, bytes) != 0) fail_on_file("write", path_, errno);
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail_on_file("write", path_, errno);
}

std::string head_of(const Path& file) try {
  // Most of the headers that are looked for do not exist, and an exception takes far longer than asking does.
  return access(file.c_str(), F_OK) == 0 ? File(file).head(4096) : "";
} catch (const Error&) {
  return {};  // Whoever reads the file will say what is wrong with it.
}

void write_file(const Path& path, std::string_view content) {
  File file(path, O_WRONLY | O_CREAT | O_TRUNC);
  file.write(0, std::ssize(content), content.data());
  file.close();
}

void move_file(const Path& from, const Path& to) {
  std::error_code error;
  std::filesystem::rename(from, to, error);
  if (error == std::errc::cross_device_link)
    std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing, error);
  if (error) fail_on_file("write", to, error.value());
}

void make_folder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail_on_file("make the folder", folder, error.value());
}

Paths entries_in(const Path& folder) {
  return entries_in(folder, [](const auto&) { return true; });
}

Paths entries_in(const Path& folder, const std::function<bool(const std::filesystem::directory_entry&)>& wanted) {
  Paths entries;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder.empty() ? "." : folder, error))
    if (wanted(entry)) entries.push_back(folder.empty() ? entry.path().filename() : entry.path());
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
    fail_on_file("read the folder", folder, error.value());
  std::ranges::sort(entries, natural_less, &Path::native);
  return entries;
}

}  // namespace voxray
