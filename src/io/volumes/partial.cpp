#include "io/volumes/partial.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "core/fail.hpp"
#include "core/parallel.hpp"

namespace voxray {
namespace {

namespace fs = std::filesystem;

constexpr const char* lock_name = "voxray.lock";
constexpr Index word = sizeof(std::uint64_t);

[[noreturn]] void refuse_second_writer(const Path& output) {
  fail("{} is being written by another run; wait for it to end, or choose another output", output.string());
}

/// A file system that has no locks cannot say that another holds one.
bool try_lock(const File& file) { return flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

/// Giving back the pages of gigabytes takes a thread about as long as writing them took many.
void remove_on_all_threads(const Path& path) {
  std::error_code ignored;
  if (fs::is_directory(fs::symlink_status(path, ignored))) {
    Paths entries;
    for (fs::directory_iterator entry(path, ignored), end; entry != end; entry.increment(ignored))
      entries.push_back(entry->path());
    parallel_for(std::ssize(entries), [&](Index i) { remove_on_all_threads(entries[i]); });
  }
  fs::remove(path, ignored);
}

}  // namespace

void PartialFolder::check_free(const Path& folder, const Path& output) {
  std::error_code unknown;
  const fs::file_status status = fs::symlink_status(folder, unknown);
  if (!fs::exists(status)) return;
  if (fs::is_directory(status) && entries_in(folder).empty()) return;
  if (!fs::is_directory(status) || !fs::exists(folder / lock_name, unknown))
    fail("{} is in the way, and voxray did not make it; move it, or choose another output", folder.string());
  if (!try_lock(File(folder / lock_name, O_RDWR))) refuse_second_writer(output);
}

PartialFolder::PartialFolder(Path folder, const Path& output) : folder_(std::move(folder)) {
  check_free(folder_, output);
  make_folder(folder_);
  lock_ = std::make_unique<File>(folder_ / lock_name, O_RDWR | O_CREAT);
  // A run that has just ended may have removed the file since it was opened here.
  struct stat status{};
  if (!try_lock(*lock_) || fstat(lock_->descriptor(), &status) != 0 || status.st_nlink == 0)
    refuse_second_writer(output);
}

void PartialFolder::release() noexcept {
  if (!lock_) return;
  std::error_code ignored;
  fs::directory_iterator entry(folder_, ignored), end;
  const bool bare = entry != end && entry.increment(ignored) == end;
  if (bare) fs::remove(lock_->path(), ignored);
  lock_.reset();  // NFS keeps an open file in its folder.
  if (bare) fs::remove(folder_, ignored);
}

void PartialFolder::clear() const noexcept {
  if (!lock_) return;
  std::error_code ignored;
  fs::remove(folder_ / "record", ignored);  // First, so that what is left of the rest is never taken up.
  for (fs::directory_iterator entry(folder_, ignored), end; entry != end; entry.increment(ignored))
    if (entry->path() != lock_->path()) remove_on_all_threads(entry->path());
}

Index PartialFolder::disk_bytes() const {
  Index bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_))
    if (struct stat status{}; lstat(entry.path().c_str(), &status) == 0) bytes += 512 * status.st_blocks;
  return bytes;
}

// The file holds the job, then the checksums.
void Record::start(std::uint64_t job, Index slices) const {
  std::vector<std::uint64_t> words(slices + 1);
  words[0] = job;
  const Path unfinished = Path(file_) += ".new";
  write_file(unfinished, {reinterpret_cast<const char*>(words.data()), words.size() * word});
  fs::rename(unfinished, file_);
}

std::optional<std::uint64_t> Record::job() const {
  if (!fs::exists(file_) || fs::file_size(file_) < word) return {};
  std::uint64_t job = 0;
  File(file_).read(0, word, &job);
  return job;
}

std::vector<std::uint64_t> Record::checksums(Index slices) const {
  std::vector<std::uint64_t> words(slices);
  File(file_).read(word, slices * word, words.data());
  return words;
}

void Record::set(Index first, std::span<const std::uint64_t> checksums) const {
  File file(file_, O_WRONLY);
  flock(file.descriptor(), LOCK_EX);  // Without it, two NFS clients could undo each other's changes to one page.
  file.write((1 + first) * word, checksums.size_bytes(), checksums.data());
  file.close();
}

bool Record::is_moving() const { return fs::exists(file_.parent_path() / "moving"); }

void Record::set_moving() const { write_file(file_.parent_path() / "moving", ""); }

}  // namespace voxray
