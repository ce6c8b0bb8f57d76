#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/math.hpp"
#include "core/parallel.hpp"
#include "stream/budget.hpp"
#include "stream/source.hpp"

namespace voxray {
namespace {

class KeptSource final : public Source {
 public:
  KeptSource(std::shared_ptr<const Source> source, Range rows, Index readers)
      : source_(std::move(source)),
        rows_(rows),
        kept_({shape()[0], rows.size(), shape()[2]}, dtype()),
        chunk_(source_->chunk()),
        bands_(ceil_div(rows.end, chunk_[1]) - rows.begin / chunk_[1]),
        states_(ceil_div(shape()[0], chunk_[0]) * bands_) {
    // Not the pool's threads: these wait for the disk, and the pool has work to do meanwhile.
    for (Index i = 0; i < std::min(readers, std::ssize(states_)); ++i)
      readers_.emplace_back([this](const std::stop_token& stop) { read_on(stop); });
  }

  ~KeptSource() override {
    for (std::jthread& reader : readers_) reader.request_stop();
  }

  Shape shape() const override { return source_->shape(); }
  DType dtype() const override { return source_->dtype(); }
  Index memory() const override { return kept_.bytes() + source_->memory(); }

  void read(Index image, Range rows, void* to) const override {
    if (rows.begin < rows_.begin || rows.end > rows_.end) return source_->read(image, rows, to);
    for (Index band = 0; band < bands_; ++band) load(image / chunk_[0] * bands_ + band);
    const ConstArrayView band =
        kept_.part(0, {image, image + 1}).part(1, {rows.begin - rows_.begin, rows.end - rows_.begin});
    copy_array({to, band.dtype, band.shape}, band);
  }

 private:
  struct State {
    std::mutex mutex;
    std::atomic<bool> loaded = false;
  };

  /// Pieces follow the source's chunks: `bands_` of them for each group of images.
  void load(Index piece) const {
    if (states_[piece].loaded) return;  // An image may have a piece for each row, and threads would queue at each.
    const std::scoped_lock lock(states_[piece].mutex);
    if (states_[piece].loaded) return;
    const Index first = piece / bands_ * chunk_[0], top = (rows_.begin / chunk_[1] + piece % bands_) * chunk_[1];
    const Range rows{std::max(top, rows_.begin), std::min(top + chunk_[1], rows_.end)};
    const ArrayView images = kept_.part(0, {first, std::min(first + chunk_[0], kept_.shape[0])});
    source_->read_images(first, rows, images.part(1, {rows.begin - rows_.begin, rows.end - rows_.begin}));
    states_[piece].loaded = true;
  }

  void read_on(const std::stop_token& stop) {
    try {
      for (Index piece = next_++; piece < std::ssize(states_) && !stop.stop_requested(); piece = next_++) load(piece);
    } catch (...) {
      next_ = std::ssize(states_);  // Whoever needs that image meets the error again.
    }
  }

  std::shared_ptr<const Source> source_;
  Range rows_;
  Array kept_;
  std::array<Index, 2> chunk_;
  Index bands_;
  mutable std::vector<State> states_;
  std::atomic<Index> next_ = 0;
  std::vector<std::jthread> readers_;
};

}  // namespace

std::shared_ptr<const Source> keep_in_memory(std::shared_ptr<const Source> source, Range rows, Index readers) {
  return std::make_shared<KeptSource>(std::move(source), rows, readers);
}

std::shared_ptr<const Source> read_ahead(std::shared_ptr<const Source> source, Range rows, const Execution& execution) {
  const Stack scan = stack_of(*source);
  const Budget budget{.host = host_budget(execution, scan.shape[0] * scan.image_bytes()), .threads = thread_count()};
  if (rows.empty() || !worth_keeping(scan, rows, budget)) return source;
  return keep_in_memory(std::move(source), rows, readers_of(scan, budget));
}

}  // namespace voxray
