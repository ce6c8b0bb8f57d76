// What a volume file says about itself, and reading one.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/images/images.hpp"
#include "voxray/grid.hpp"

namespace voxray {

enum class Format { tiff, tiff_slices, hdf5, zarr, metaimage, nifti, numpy, raw, raw_slices };

/// By the ending: .tif, .tiff, a trailing "/" (TIFF slices), .h5, .hdf5, .zarr, .mhd, .mha, .nii, .npy, .raw, and
/// ".raw/" (raw slices). Throws InvalidArgument, listing these, for any other.
Format format_of(const Path& output);

/// "out/" as "out".
Path without_slash(const Path& path);

/// The values, in 1/mm, that an integer type's lowest and highest numbers stand for.
struct Window {
  double low = 0, high = 1;
};

/// value = stored number * scale + offset
struct Mapping {
  double scale = 1, offset = 0;
};

bool is_integer(DType dtype);
Mapping mapping_of(Window window, DType dtype);

struct VolumeInfo {
  Grid grid{1, 1.0};
  bool lengths_in_pixels = false;
  bool handedness_confirmed = false;
  /// The stack holds views, not slices: it may be taken for a scan, and integers store its values as they are.
  bool projections = false;

  const char* unit() const { return lengths_in_pixels ? "pixel" : "mm"; }
  const char* value_unit() const { return lengths_in_pixels ? "1/pixel" : "1/mm"; }
  const char* handedness() const { return handedness_confirmed ? "confirmed" : "assumed"; }
};

struct Volume {
  /// In 1/mm and in order of rising z, however the file stores them.
  std::shared_ptr<Source> slices;
  /// If the file states no voxel size, the grid has voxels of 1 and `lengths_in_pixels` is set.
  VolumeInfo info;
};

/// Any format that voxray writes, a folder of slices included, and other programs' TIFF, .npy, HDF5, MetaImage and
/// NIfTI volumes. Their grids are centred on the origin.
Volume open_volume(const Path& path, const ImageOptions& options = {});

}  // namespace voxray
