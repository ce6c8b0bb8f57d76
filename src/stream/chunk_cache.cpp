#include "stream/chunk_cache.hpp"

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>

#include "core/parallel.hpp"
#include "core/ranges.hpp"

namespace voxray {
namespace {

/// Without a cap, this is within the share of free memory that no job plans with.
Index cache_bytes(Index host_budget) { return std::min(Index{1} << 30, host_budget / 8); }

/// The images in a band. Threads read neighbouring images, so two bands are in use at once.
Index band_depth(Index cache, Index together, Index bytes_each) {
  return std::clamp<Index>(cache / 2 / std::max<Index>(bytes_each, 1), 1, together);
}

class ChunkCache final : public Source {
 public:
  ChunkCache(std::shared_ptr<const Source> source, Index bytes)
      : source_(std::move(source)), bytes_(bytes), row_bytes_(shape()[2] * size_of(dtype())) {}

  Shape shape() const override { return source_->shape(); }
  DType dtype() const override { return source_->dtype(); }
  std::array<Index, 2> chunk() const override { return source_->chunk(); }
  bool is_compressed() const override { return source_->is_compressed(); }
  void read_images(Index first, Range rows, ArrayView to) const override { source_->read_images(first, rows, to); }

  void read(Index image, Range rows, void* to) const override {
    const std::shared_ptr<Band> band = rows.empty() ? nullptr : band_for(image, rows);
    if (!band) return source_->read(image, rows, to);
    const std::vector<Range> parts = cut_at_multiples(rows, chunk()[1]);
    const ArrayView result{to, dtype(), {1, rows.size(), shape()[2]}};
    const Index n = std::ssize(parts), within = image - band->images.begin;
    const auto take = [&](Index at) {
      const Range part = parts[at];
      Band::Piece& piece = band->pieces[at];
      if (const std::scoped_lock lock(piece.mutex); !piece.pixels.data) {
        const Array pixels({band->images.size(), part.size(), shape()[2]}, dtype());
        source_->read_images(band->images.begin, part, pixels);
        piece.pixels = pixels;
      }
      copy_array(result.part(1, {part.begin - rows.begin, part.end - rows.begin}),
                 piece.pixels.part(0, {within, within + 1}));
    };
    // A band's first reader may be alone. The others each start at another piece, so that they share the fetching.
    if (!band->begun.exchange(true)) return parallel_for(n, take);
    for (Index step = 0; step < n; ++step) take((step + within * ceil_div(n, 16)) % n);
  }

 private:
  /// Some rows of several images, in one piece for each row of chunks.
  struct Band {
    struct Piece {
      std::mutex mutex;
      Array pixels;
    };

    Range images, rows;
    Index unread;
    std::vector<Piece> pieces;
    std::atomic<bool> begun = false;
  };

  /// Null if the image is best read alone.
  std::shared_ptr<Band> band_for(Index image, Range rows) const {
    const Index together = chunk()[0], depth = band_depth(bytes_, together, rows.size() * row_bytes_);
    const Index first = image - image % together % depth;
    const Range images{first, std::min({first + depth, round_up(image + 1, together), shape()[0]})};
    if (images.size() == 1) return nullptr;

    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Band> band;
    const auto found =
        std::ranges::find_if(bands_, [&](auto& kept) { return kept->images == images && kept->rows == rows; });
    if (found == bands_.end()) {
      band = std::make_shared<Band>(images, rows, images.size(),
                                    std::vector<Band::Piece>(cut_at_multiples(rows, chunk()[1]).size()));
    } else {
      band = *found;
      bands_.erase(found);
    }
    if (--band->unread > 0) bands_.push_front(band);
    Index held = 0;
    bands_.remove_if(
        [&](auto& kept) { return (held += kept->images.size() * kept->rows.size() * row_bytes_) > bytes_; });
    return band;
  }

  std::shared_ptr<const Source> source_;
  Index bytes_, row_bytes_;
  mutable std::mutex mutex_;
  mutable std::list<std::shared_ptr<Band>> bands_;  ///< The latest used first.
};

}  // namespace

std::shared_ptr<const Source> with_chunk_cache(std::shared_ptr<const Source> source, Index bytes) {
  return std::make_shared<ChunkCache>(std::move(source), bytes);
}

Index times_decoded(const Stack& source, Index rows, const Budget& budget) {
  return ceil_div(source.together, band_depth(cache_bytes(budget.host), source.together, rows * source.row_bytes()));
}

void cache_chunks(std::initializer_list<std::shared_ptr<const Source>*> sources, Execution& execution) {
  const auto spans_images = [](const auto* source) { return *source && (*source)->chunk()[0] > 1; };
  if (std::ranges::none_of(sources, spans_images)) return;
  const Index bytes = cache_bytes(host_budget(execution));
  for (std::shared_ptr<const Source>* source : sources)
    if (spans_images(source)) *source = with_chunk_cache(*source, bytes);
  if (execution.memory > 0) execution.memory -= bytes;
}

}  // namespace voxray
