#pragma once

#include "io/images/formats.hpp"

namespace voxray {

/// A stack whose storage may cut across images, so that reading one costs as much as reading several. To read it
/// image by image, see stream/chunk_cache.hpp.
class ChunkedImages : public StoredImages {
 public:
  void read(Index image, Range rows, void* to) const final;
  std::array<Index, 2> chunk() const final { return chunk_; }
  void read_images(Index first, Range rows, ArrayView to) const final;

 protected:
  /// A chunk spans `chunk_images` by `chunk_rows`.
  ChunkedImages(const Shape& shape, DType dtype, Index chunk_images, Index chunk_rows)
      : StoredImages(shape, dtype), chunk_{chunk_images, chunk_rows} {}

  /// Fills the contiguous `to` with all columns of a part that lies within one row of chunks.
  virtual void fetch(Range images, Range rows, ArrayView to) const = 0;

 private:
  std::array<Index, 2> chunk_;
};

}  // namespace voxray
