// The writer of each volume format, and what they share.
#pragma once

#include <mutex>

#include "io/images/formats.hpp"
#include "io/volumes/label.hpp"
#include "io/volumes/ram_disk.hpp"
#include "voxray/execution.hpp"

namespace voxray {

/// The files of one volume, holding its numbers in their stored type and order. Every row has its own place, so any
/// thread or process may write any of them. Constructing a store touches nothing.
class Store : public StoredImages {
 public:
  /// Makes the headers and folders, and leaves the slices that are there.
  virtual void create() = 0;
  virtual void write(Index slice, Range rows, const void* from) const = 0;
  /// Adds what is made from all the slices.
  virtual void finish(const Monitor& /*monitor*/) {}

  virtual Index alignment() const { return 1; }
  virtual Index disk_bytes() const { return count(shape_) * size_of(dtype_); }

 protected:
  explicit Store(const Label& label) : StoredImages(label.shape(), label.dtype) {}
};

/// Where a store's files lie while they are written.
struct StorePaths {
  Path main;
  /// The second file of a format that has two.
  Path companion;
  /// What `main` will be called.
  Path name;
};

using StoreMaker = std::shared_ptr<Store>(const StorePaths& paths, const Label& label);

StoreMaker tiff_store, tiff_slices_store, hdf5_store, zarr_store, metaimage_store, nifti_store, numpy_store, raw_store,
    raw_slices_store;

/// The name of the second file of an output; empty if it has only one.
Path metaimage_companion(const Path& output);
Path raw_companion(const Path& output);

/// A header, then all slices in one block.
class BlockStore : public Store {
 public:
  BlockStore(Path file, const Label& label, std::string header);

  /// Also writes `text` after the block.
  void add_trailer(std::string text) { trailer_ = std::move(text); }
  /// Also writes `text` as a file of its own.
  void add_header_file(Path file, std::string text) { header_file_ = {std::move(file), std::move(text)}; }

  void create() override;
  void read(Index slice, Range rows, void* to) const override;
  void write(Index slice, Range rows, const void* from) const override;

 protected:
  virtual Index block_start(const File& /*file*/) const { return std::ssize(header_); }
  /// Made by the first call, for a file that has its full size. Null with few threads.
  const RamDiskMap* map() const;

  Path file_;

 private:
  Index offset_of(const File& file, Index slice, Index row) const;

  std::string header_, trailer_;
  std::pair<Path, std::string> header_file_;
  mutable std::mutex mutex_;
  mutable std::optional<RamDiskMap> map_;
};

/// A folder with one numbered file for each slice, each with the same header.
class SlicesStore : public Store {
 public:
  SlicesStore(Path folder, const Label& label, std::string ending, std::string header);

  void create() override;
  void read(Index slice, Range rows, void* to) const override;
  void write(Index slice, Range rows, const void* from) const override;
  Index disk_bytes() const override;

  Path file_of(Index slice) const;

 protected:
  Path folder_;

 private:
  std::string prefix_, ending_, header_;
};

/// The files in `folder` that voxray wrote as slices with this prefix, or with any if it is not given; sorted.
Paths own_slices(const Path& folder, const std::optional<std::string>& prefix = {});

/// What another program's file states in its own terms. Lengths are in mm.
struct StoredVolume {
  std::shared_ptr<Source> numbers;
  std::optional<std::array<double, 3>> voxel;
  std::optional<Mapping> mapping;
};

StoredVolume open_metaimage(const Path& path);
StoredVolume open_nifti(const Path& path);
std::optional<std::array<double, 3>> imagej_voxel(const Path& tiff);

/// Appends a number's bytes, the least significant first.
template <class T>
void append(std::string& bytes, T number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

}  // namespace voxray
