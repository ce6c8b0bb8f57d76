#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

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
        states_(shape()[0]) {
    // Not the pool's threads: these wait for the disk, and the pool has work to do meanwhile.
    for (Index i = 0; i < std::min(readers, shape()[0]); ++i)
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
    const ConstArrayView band = load(image).part(1, {rows.begin - rows_.begin, rows.end - rows_.begin});
    copy_array({to, band.dtype, band.shape}, band);
  }

 private:
  struct State {
    std::mutex mutex;
    bool loaded = false;
  };

  ConstArrayView load(Index image) const {
    const ArrayView kept = kept_.part(0, {image, image + 1});
    const std::scoped_lock lock(states_[image].mutex);
    if (!states_[image].loaded) source_->read(image, rows_, kept.data);
    states_[image].loaded = true;
    return kept;
  }

  void read_on(const std::stop_token& stop) {
    try {
      for (Index image = next_++; image < kept_.shape[0] && !stop.stop_requested(); image = next_++) load(image);
    } catch (...) {
      next_ = kept_.shape[0];  // Whoever needs that image meets the error again.
    }
  }

  std::shared_ptr<const Source> source_;
  Range rows_;
  Array kept_;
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
  const Budget budget{.host = host_budget(execution), .threads = thread_count()};
  if (rows.empty() || !worth_keeping(scan, rows, budget)) return source;
  return keep_in_memory(std::move(source), rows, readers_of(scan, budget));
}

}  // namespace voxray
