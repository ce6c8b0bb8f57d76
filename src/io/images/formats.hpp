// The reader of each image format, and what they share.
#pragma once

#include "io/images/file.hpp"
#include "io/images/images.hpp"

namespace voxray {

std::shared_ptr<Source> open_tiff(const File& file);
std::shared_ptr<Source> open_png(const File& file);
std::shared_ptr<Source> open_npy(const File& file);
std::shared_ptr<Source> open_raw(const File& file, const RawLayout& layout);

/// Like `open_images`, but voxray's own volumes are welcome.
std::shared_ptr<Source> open_stack(const Paths& files, const ImageOptions& options);

/// The description in a TIFF file's first directory, and its pixels per unit of length along x and y, or zeros.
struct TiffNotes {
  std::string description;
  float x_resolution = 0, y_resolution = 0;
};
TiffNotes read_tiff_notes(const Path& file);

/// The number that follows the first `key` in `text`, after any spaces.
std::optional<double> number_after(std::string_view text, std::string_view key);

/// A Source whose shape and type are known from the start.
class StoredImages : public Source {
 public:
  Shape shape() const final { return shape_; }
  DType dtype() const final { return dtype_; }

 protected:
  StoredImages(const Shape& shape, DType dtype) : shape_(shape), dtype_(dtype) {}

  Index row_bytes() const { return shape_[2] * size_of(dtype_); }

  Shape shape_;
  DType dtype_;
};

/// How a file stores one number.
struct Encoding {
  DType dtype = DType::float32;
  bool big_endian = false;
  /// 64-bit integers, which are read as float64.
  bool wide_integer = false;

  /// Turns stored numbers into those of `dtype`, where they lie.
  void decode(void* numbers, Index count) const;

  friend bool operator==(const Encoding&, const Encoding&) = default;
};

/// From NumPy's letter ('u', 'i' or 'f') and the size in bytes; nothing if voxray has no such type.
std::optional<Encoding> encoding_of(char kind, Index bytes, bool big_endian);
/// NumPy's code for a little-endian type: "<f4".
std::string numpy_code(DType dtype);
/// The reverse of `name_of`.
DType dtype_named(std::string_view name);

/// Images that follow one another from `offset` on. Checks the shape, and that the file is long enough.
std::shared_ptr<Source> open_block(const File& file, Index offset, const Shape& shape, Encoding encoding);

/// Throws, naming `file`, for a shape that is empty or past the limits.
void check_shape(const Shape& shape, const Path& file);
/// Throws if no codec could have packed `bytes` into `stored` bytes, so that a false header claims no memory.
void check_packing(Index bytes, Index stored, const Path& file);

/// Undoes zlib's compression. Gives the number of bytes, or zero if the data are damaged or need more `room`.
Index inflate(const void* packed, Index bytes, void* to, Index room);

/// Two dimensions are one image; beyond three, the leading ones must be 1.
Shape stack_shape(std::vector<Index> extent, const Path& file);

/// Copies between host arrays of one shape and type.
void copy_elements(ArrayView to, ConstArrayView from);

/// Takes the first of each pixel's samples from [row][column][sample]. Throws if three or more make a colour.
void copy_grey(void* to, Index row_stride, ConstArrayView pixels, const Path& file);

}  // namespace voxray
