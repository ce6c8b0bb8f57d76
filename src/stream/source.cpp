#include "stream/source.hpp"

#include <cstring>

#include "backend/devices.hpp"

namespace voxray {
namespace {

void copy_on_host(ArrayView to, ConstArrayView from) {
  if (to.dtype == from.dtype && to.is_contiguous() && from.is_contiguous())
    std::memcpy(to.data, from.data, to.bytes());
  else
    convert(*cpu_device().queue(), to, from);
}

class ArraySource final : public Source {
 public:
  explicit ArraySource(ConstArrayView array) : array_(array) {}

  Shape shape() const override { return array_.shape; }
  DType dtype() const override { return array_.dtype; }
  std::optional<ConstArrayView> array() const override { return array_; }

  void read(Index image, Range rows, void* to) const override {
    const ConstArrayView band = array_.part(0, {image, image + 1}).part(1, rows);
    copy_array({to, band.dtype, band.shape}, band);
  }

 private:
  ConstArrayView array_;
};

class ArraySink final : public Sink {
 public:
  explicit ArraySink(ArrayView array) : array_(array) {}

  std::optional<ArrayView> array() override { return array_; }

  void write(Index first, ConstArrayView images) override {
    copy_array(array_.part(0, {first, first + images.shape[0]}), images);
  }

 private:
  ArrayView array_;
};

}  // namespace

void copy_array(ArrayView to, ConstArrayView from) {
  if (to.place.is_host() && from.place.is_host()) return copy_on_host(to, from);
  const auto queue = device_at(to.place.is_host() ? from.place : to.place).queue();
  if (to.place == from.place) {
    convert(*queue, to, from);
  } else {
    const Array on_host(from.shape, from.dtype), on_device = queue->allocate(from.shape, from.dtype);
    if (from.place.is_host()) {
      copy_on_host(on_host, from);
      queue->copy(on_device, on_host);
      convert(*queue, to, on_device);
    } else {
      convert(*queue, on_device, from);
      queue->copy(on_host, on_device);
      copy_on_host(to, on_host);
    }
  }
  queue->finish();
}

std::shared_ptr<Source> array_source(ConstArrayView array) { return std::make_shared<ArraySource>(array); }

std::shared_ptr<Sink> array_sink(ArrayView array) { return std::make_shared<ArraySink>(array); }

}  // namespace voxray
