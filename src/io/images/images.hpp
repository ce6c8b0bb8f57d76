// Files as stacks of images. Opening reads headers only; every error names its file.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/images/listing.hpp"
#include "stream/selection.hpp"
#include "stream/source.hpp"

namespace voxray {

/// A header that claims more than these is refused.
inline constexpr Index most_pixels_across = 1 << 20, most_pixels_per_image = Index{1} << 30, most_images = 1 << 22;
/// Whether a stack has from 1 to so many images and pixels.
constexpr bool is_within_limits(const Shape& shape) {
  const auto [images, rows, columns] = shape;
  return std::min({images, rows, columns}) > 0 && images <= most_images &&
         std::max(rows, columns) <= most_pixels_across && rows * columns <= most_pixels_per_image;
}

/// A file without a header that voxray knows. It holds as many images as fit, exactly, after `header` bytes.
struct RawLayout {
  Index rows = 0, columns = 0;
  DType dtype = DType::uint16;
  bool big_endian = false;
  Index header = 0;
};

struct ImageOptions {
  /// Reads every file as raw, whatever its ending.
  std::optional<RawLayout> raw;
  /// The dataset in an HDF5 file. It may be left out if the file has only one stack of images.
  std::string dataset;
};

/// The images of all `files`, one after another: TIFF (one page, several, or ImageJ's one directory), PNG, .npy, HDF5
/// or raw. Throws if one is missing, unreadable, cut short, or unlike the others in size or type.
std::shared_ptr<Source> open_images(const Paths& files, const ImageOptions& options = {});

/// [row][view][column] as [view][row][column].
std::shared_ptr<Source> views_of_sinograms(std::shared_ptr<const Source> sinograms);

/// A whole stack in host memory, in its own type.
Array read_stack(const Source& source);

}  // namespace voxray
