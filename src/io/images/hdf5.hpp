// HDF5 files, for reading. Any thread may call anything here: each call takes the library's one lock.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/images/listing.hpp"
#include "stream/source.hpp"

namespace voxray {

/// By the file's signature, not its name.
bool is_hdf5(const Path& file);

/// Objects are named by absolute paths, and soft and external links are followed. Copies share the open file.
class Hdf5File {
 public:
  explicit Hdf5File(const Path& file);

  const Path& path() const { return path_; }

  /// False for what is absent, or behind a broken link.
  bool is_dataset(const std::string& name) const;
  /// Where a soft or external link points ("file.h5:/data"), broken or not; nothing for any other name.
  std::optional<std::string> link_target(const std::string& name) const;
  /// The names in a group, without the group's path, broken links included. Empty for anything else.
  std::vector<std::string> children(const std::string& group) const;
  /// The paths of all datasets in this file itself, following no soft or external link.
  std::vector<std::string> datasets() const;
  /// A dataset's dimensions; empty for a scalar, and unless `is_dataset`.
  std::vector<Index> extent(const std::string& dataset) const;

  /// A small dataset or, if `attribute` is given, that attribute of an object. Nothing if it is absent or of another
  /// kind. Throws for more than `most_images` numbers; of several strings, `text` gives the first.
  std::optional<std::vector<double>> numbers(const std::string& name, const std::string& attribute = {}) const;
  std::optional<std::string> text(const std::string& name, const std::string& attribute = {}) const;

  /// The files that hold a dataset's values, behind an external link or as the parts of a virtual dataset.
  Paths files_behind(const std::string& dataset) const;

  /// A dataset of two dimensions (one image) or three. Throws, naming the cause, for a broken link, a missing filter
  /// plugin or a missing source file of a virtual dataset. The result keeps the file open.
  std::shared_ptr<Source> images(const std::string& dataset) const;

 private:
  Path path_;
  std::shared_ptr<const std::int64_t> file_;
};

}  // namespace voxray
