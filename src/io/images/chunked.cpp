#include "io/images/chunked.hpp"

#include <algorithm>

#include "core/math.hpp"

namespace voxray {
namespace {

std::vector<Range> cut_at_multiples(Range range, Index step) {
  std::vector<Range> parts;
  for (Index begin = range.begin; begin < range.end; begin = parts.back().end)
    parts.push_back({begin, std::min(range.end, round_up(begin + 1, step))});
  return parts;
}

}  // namespace

/// Some rows of several images, in one piece for each row of chunks.
struct ChunkedImages::Band {
  struct Piece {
    std::mutex mutex;
    Array pixels;
  };

  Range images, rows;
  Index unread;
  std::vector<Piece> pieces;
};

std::shared_ptr<ChunkedImages::Band> ChunkedImages::band_for(Index image, Range rows) const {
  // Threads read neighbouring images, so a few bands are in use at once.
  const Index depth = std::clamp<Index>(cache_bytes / 4 / (rows.size() * row_bytes()), 1, chunk_images_);
  const Index first = image - image % chunk_images_ % depth;
  const Range images{first, std::min({first + depth, round_up(image + 1, chunk_images_), shape_[0]})};
  if (images.size() == 1) return nullptr;

  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Band> band;
  const auto found =
      std::ranges::find_if(bands_, [&](auto& kept) { return kept->images == images && kept->rows == rows; });
  if (found == bands_.end()) {
    band = std::make_shared<Band>(images, rows, images.size(),
                                  std::vector<Band::Piece>(cut_at_multiples(rows, chunk_rows_).size()));
  } else {
    band = *found;
    bands_.erase(found);
  }
  if (--band->unread > 0) bands_.push_front(band);
  Index bytes = 0;
  bands_.remove_if(
      [&](auto& kept) { return (bytes += kept->images.size() * kept->rows.size() * row_bytes()) > cache_bytes; });
  return band;
}

void ChunkedImages::read(Index image, Range rows, void* to) const {
  if (rows.empty()) return;
  const std::vector<Range> parts = cut_at_multiples(rows, chunk_rows_);
  const std::shared_ptr<Band> band = band_for(image, rows);
  const ArrayView result{to, dtype_, {1, rows.size(), shape_[2]}};
  const Index n = std::ssize(parts), within = band ? image - band->images.begin : 0;
  for (Index step = 0; step < n; ++step) {
    // Each image starts at another piece, so that the threads share the fetching.
    const Index at = (step + within * ceil_div(n, 16)) % n;
    const Range part = parts[at];
    const ArrayView out = result.part(1, {part.begin - rows.begin, part.end - rows.begin});
    if (!band) {
      fetch({image, image + 1}, part, {out.data, dtype_, out.shape});
      continue;
    }
    Band::Piece& piece = band->pieces[at];
    if (const std::scoped_lock lock(piece.mutex); !piece.pixels.data) {
      const Array pixels({band->images.size(), part.size(), shape_[2]}, dtype_);
      fetch(band->images, part, pixels);
      piece.pixels = pixels;
    }
    copy_elements(out, piece.pixels.part(0, {within, within + 1}));
  }
}

void ChunkedImages::read_images(Index first, Range rows, ArrayView to) const {
  for (const Range images : cut_at_multiples({first, first + to.shape[0]}, chunk_images_))
    for (const Range band : cut_at_multiples(rows, chunk_rows_)) {
      const ArrayView out = to.part(0, {images.begin - first, images.end - first})
                                .part(1, {band.begin - rows.begin, band.end - rows.begin});
      const Array pixels(out.shape, dtype_);
      fetch(images, band, pixels);
      copy_elements(out, pixels);
    }
}

}  // namespace voxray
