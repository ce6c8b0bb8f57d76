#include "io/volumes/values.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"
#include "core/ranges.hpp"
#include "io/images/formats.hpp"

namespace voxray {
namespace {

class Values final : public StoredImages {
 public:
  Values(std::shared_ptr<Source> stored, std::optional<Mapping> mapping, bool reversed)
      : StoredImages(stored->shape(), mapping ? DType::float32 : stored->dtype()),
        stored_(std::move(stored)),
        mapping_(mapping),
        reversed_(reversed) {}

  void read(Index image, Range rows, void* to) const override {
    if (reversed_) image = shape_[0] - 1 - image;
    if (!mapping_) return stored_->read(image, rows, to);
    const Array numbers({1, rows.size(), shape_[2]}, stored_->dtype());
    stored_->read(image, rows, numbers.data);
    rescale({to, dtype_, numbers.shape}, numbers, *mapping_);
  }

 private:
  std::shared_ptr<Source> stored_;
  std::optional<Mapping> mapping_;
  bool reversed_;
};

}  // namespace

bool is_integer(DType dtype) { return name_of(dtype).find("int") != std::string_view::npos; }

Mapping mapping_of(Window window, DType dtype) {
  const double levels = std::exp2(8.0 * size_of(dtype)), scale = (window.high - window.low) / (levels - 1);
  return {scale, name_of(dtype).starts_with('u') ? window.low : window.low + levels / 2 * scale};
}

void for_each_image(Range images, const Monitor& monitor, std::string_view task,
                    const std::function<void(Index, int)>& body) {
  for (const Range batch : split(images, 4 * Index{thread_count()})) {
    if (monitor.cancelled && monitor.cancelled()) throw Cancelled();
    parallel_for_workers(batch.size(), [&](Index i, int worker) { body(batch.begin + i, worker); });
    if (monitor.progress) monitor.progress(task, static_cast<double>(batch.end - images.begin) / images.size());
  }
}

std::vector<Range> bands_of(const Shape& shape) {
  return split({0, shape[1]}, std::max<Index>(1, (1 << 19) / shape[2]));
}

void for_each_band(const Source& source, Index image, const std::function<void(Range, ConstArrayView)>& use) {
  const std::vector<Range> bands = bands_of(source.shape());
  const Array buffer({1, bands[0].size(), source.shape()[2]}, source.dtype());
  for (const Range rows : bands) {
    source.read(image, rows, buffer.data);
    use(rows, buffer.part(1, {0, rows.size()}));
  }
}

std::shared_ptr<Source> values_of(std::shared_ptr<Source> stored, std::optional<Mapping> mapping, bool reversed) {
  if (!mapping && !reversed) return stored;
  return std::make_shared<Values>(std::move(stored), mapping, reversed);
}

}  // namespace voxray
