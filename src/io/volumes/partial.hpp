// The folder of an unfinished output: who owns it, and how far it has come.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "io/images/file.hpp"

namespace voxray {

/// Makes the folder, and keeps other writers out of it for as long as this process lives.
class PartialFolder {
 public:
  /// `output` is for messages.
  PartialFolder(Path folder, const Path& output);
  PartialFolder(const PartialFolder&) = delete;
  PartialFolder& operator=(const PartialFolder&) = delete;
  ~PartialFolder() { release(); }

  /// Throws if the constructor would, and changes nothing.
  static void check_free(const Path& folder, const Path& output);

  /// Removes all but the lock.
  void clear() const noexcept;
  /// Lets others in, and removes the folder if nothing but the lock is in it. `clear` does nothing afterwards.
  void release() noexcept;
  /// The space that its files take.
  Index disk_bytes() const;

 private:
  Path folder_;
  std::unique_ptr<File> lock_;
};

/// A checksum for each slice, set once the slice is written, and zero until then. Resuming compares the slices with it,
/// so the record holds even after a power cut, and nothing has to wait for the disk while the job runs.
class Record {
 public:
  explicit Record(const Path& folder) : file_(folder / "record") {}

  /// `job` is a digest of what the slices depend on.
  void start(std::uint64_t job, Index slices) const;
  /// Nothing if no record was started.
  std::optional<std::uint64_t> job() const;

  std::vector<std::uint64_t> checksums(Index slices) const;
  /// Any thread or process may call this.
  void set(Index first, std::span<const std::uint64_t> checksums) const;

  /// Whether the files had begun to take their final names.
  bool is_moving() const;
  void set_moving() const;

 private:
  Path file_;
};

}  // namespace voxray
