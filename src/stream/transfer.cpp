#include "stream/transfer.hpp"

#include "stream/pipeline.hpp"

namespace voxray {
namespace {

/// As a batch of 2-D scans lies, when it is taken as the rows of one scan.
bool lies_by_row(ConstArrayView array) {
  const auto [images, rows, columns] = array.shape;
  return array.strides == Shape{columns, images * columns, 1};
}

bool is_one_piece(ConstArrayView to, ConstArrayView from) {
  return to.dtype == from.dtype && to.strides == from.strides && (to.is_contiguous() || lies_by_row(to));
}

}  // namespace

Array allocate_like(Queue& queue, ConstArrayView array, DType dtype) {
  Array room = queue.allocate(array.shape, dtype);
  if (lies_by_row(array)) room.strides = array.strides;
  return room;
}

void transfer(Queue& queue, ArrayView to, ConstArrayView from, DType dtype, const Execution& execution) {
  const Place here = queue.device().place();
  if (to.place == here && from.place == here) return convert(queue, to, from);
  const bool small = count(to.shape) * size_of(dtype) <= small_transfer;
  if (small && !here.is_host() && is_one_piece(to, from)) {
    to.shape = from.shape = {1, 1, count(to.shape)};
    return queue.copy(to, from);
  }
  queue.finish();
  if (small || to.place == from.place) return copy_array(to, from);
  Execution waiting = execution;
  waiting.stream.reset();
  waiting.monitor.progress = {};
  run_stages({array_source(from)}, {0, from.shape[1]}, dtype, *array_sink(to), waiting);
}

}  // namespace voxray
