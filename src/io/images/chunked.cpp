#include "io/images/chunked.hpp"

#include "core/ranges.hpp"

namespace voxray {

void ChunkedImages::read(Index image, Range rows, void* to) const {
  read_images(image, rows, {to, dtype_, {1, rows.size(), shape_[2]}});
}

void ChunkedImages::read_images(Index first, Range rows, ArrayView to) const {
  for (const Range images : cut_at_multiples({first, first + to.shape[0]}, chunk_[0]))
    for (const Range band : cut_at_multiples(rows, chunk_[1])) {
      const ArrayView out = to.part(0, {images.begin - first, images.end - first})
                                .part(1, {band.begin - rows.begin, band.end - rows.begin});
      if (out.is_contiguous()) {
        fetch(images, band, {out.data, dtype_, out.shape});
      } else {
        const Array pixels(out.shape, dtype_);
        fetch(images, band, pixels);
        copy_elements(out, pixels);
      }
    }
}

}  // namespace voxray
