#include "stream/transfer.hpp"

#include "stream/pipeline.hpp"

namespace voxray {
namespace {

/// Up to this size, one plain copy is as quick as the planner's pinned buffers, and needs no threads.
constexpr Index largest_piece = Index{256} << 20;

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
  const Index bytes = count(to.shape) * size_of(dtype);
  if (bytes <= largest_piece && !here.is_host() && is_one_piece(to, from)) {
    to.shape = from.shape = {1, 1, count(to.shape)};
    return queue.copy(to, from);
  }
  queue.finish();
  if (bytes <= small_transfer || to.place == from.place) return copy_array(to, from);
  Execution waiting = execution;
  waiting.stream.reset();
  waiting.monitor.progress = {};
  run_stages({array_source(from)}, {0, from.shape[1]}, dtype, *array_sink(to), waiting);
}

}  // namespace voxray
