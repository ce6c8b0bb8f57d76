#pragma once

#include <array>
#include <optional>
#include <string>

#include "io/volumes/volume.hpp"

namespace voxray {

/// All that an output says about itself. Every format carries it whole, as the mark of io/images/mark.hpp, and repeats
/// in its own terms what it has room for.
struct Label {
  VolumeInfo info;
  DType dtype = DType::float32;
  std::optional<Mapping> mapping;
  bool reversed = false;
  std::string prefix;  ///< Of the files, in a folder of slices.
  std::string job;     ///< A digest of the fingerprint.

  const Shape& shape() const { return info.grid.shape(); }
  const std::array<double, 3>& voxel() const { return info.grid.voxel(); }
  Index bytes() const { return count(shape()) * size_of(dtype); }

  /// The centre of the first stored voxel, and the directions in which the stored indices grow.
  Vec3 origin() const;
  Axes axes() const;
  /// The origin measured along those directions, as (z, y, x), for formats that cannot turn or flip an axis.
  std::array<double, 3> offset() const;

  /// One line of JSON.
  std::string mark() const;
};

/// Nothing if `path` has no mark of a volume or of projections. Throws if the mark is damaged.
std::optional<Label> read_label(const Path& path);

}  // namespace voxray
