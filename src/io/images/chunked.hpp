#pragma once

#include <list>
#include <mutex>

#include "io/images/formats.hpp"

namespace voxray {

/// A stack whose storage cuts across images, so that reading one costs as much as reading several. It fetches
/// several at once, and keeps them until each has been read.
class ChunkedImages : public StoredImages {
 public:
  /// The most that is kept.
  static constexpr Index cache_bytes = 256 << 20;

  void read(Index image, Range rows, void* to) const final;
  std::array<Index, 2> chunk() const final { return {chunk_images_, chunk_rows_}; }
  void read_images(Index first, Range rows, ArrayView to) const final;

 protected:
  /// A chunk spans `chunk_images` by `chunk_rows`.
  ChunkedImages(const Shape& shape, DType dtype, Index chunk_images, Index chunk_rows)
      : StoredImages(shape, dtype), chunk_images_(chunk_images), chunk_rows_(chunk_rows) {}

  /// Fills the contiguous `to` with all columns of a part that lies within one row of chunks.
  virtual void fetch(Range images, Range rows, ArrayView to) const = 0;

 private:
  struct Band;
  std::shared_ptr<Band> band_for(Index image, Range rows) const;

  Index chunk_images_, chunk_rows_;
  mutable std::mutex mutex_;
  mutable std::list<std::shared_ptr<Band>> bands_;  ///< The latest used first.
};

}  // namespace voxray
