#include "backend/backend.hpp"

#include <algorithm>

#include "backend/common/convert.hpp"

namespace voxray {

// Back ends repack their input a few images or planes at a time. A packed element takes up to 16 bytes, and a packed
// image has a border. The planes of two axes may be packed at once.
namespace {
constexpr Index border = 16;
constexpr Index most_scratch = Index{3} << 30;
}  // namespace

ScratchNeed projection_scratch(const Shape& volume, DType dtype) {
  const Index z = volume[0] + border, y = volume[1] + border, x = volume[2] + border;
  const Index least = 4 * size_of(dtype) * std::max({z * y, z * x, y * x});
  return {least, std::max(least, std::min(2 * size_of(dtype) * z * y * x, most_scratch))};
}

ScratchNeed backprojection_scratch(const Shape& projections, DType /*dtype*/) {
  const Index view = 16 * (projections[1] + border) * (projections[2] + border);
  return {view, std::max(view, std::min(view * projections[0], most_scratch))};
}

void Convolution::run_into(Queue& queue, ArrayView rows, ArrayView out) {
  run(queue, {.data = rows.data,
              .dtype = rows.dtype,
              .shape = {rows.shape[0] * rows.shape[1], 1, rows.shape[2]},
              .place = rows.place});
  convert(queue, out, rows.part(2, {0, out.shape[2]}));
}

void Projection::run_stack(Queue& queue, ConstArrayView slices, Range views, ArrayView rows, Write write) {
  for (Index i = 0; i < slices.shape[0]; ++i)
    run(queue, slices.part(0, {i, i + 1}), views, rows.part(1, {i, i + 1}), write);
}

void Backprojection::run_stack(Queue& queue, ConstArrayView rows, Range views, ArrayView slices, Write write) {
  for (Index i = 0; i < slices.shape[0]; ++i)
    run(queue, rows.part(1, {i, i + 1}), views, slices.part(0, {i, i + 1}), write);
}

void Queue::clear(ArrayView array) { map(array.shape, Fill{array, 0}); }

Index fft_size(Index n) {
  Index power = 2;
  while (power < n) power *= 2;
  if (power >= 16 && power / 8 * 5 >= n) return power / 8 * 5;
  return power >= 8 && power / 4 * 3 >= n ? power / 4 * 3 : power;
}

bool fits_float(DType dtype) { return size_of(dtype) <= 2 || dtype == DType::float32; }

void convert(Queue& queue, ArrayView to, ConstArrayView from) {
  // The CPU looks at the types once for each row.
  if (to.place.is_host() && to.is_contiguous() && from.is_contiguous()) {
    to.shape = from.shape = {1, 1, count(to.shape)};
    to.strides = from.strides = contiguous_strides(to.shape);
  }
  if (fits_float(from.dtype) || to.dtype == DType::float32)
    queue.map(to.shape, Convert<float>{to, from});
  else
    queue.map(to.shape, Convert<double>{to, from});
}

void fill(Queue& queue, ArrayView to, double value) {
  if (value == 0 && to.is_contiguous()) return queue.clear(to);
  queue.map(to.shape, Fill{to, value});
}

Array upload(Queue& queue, ConstArrayView table) {
  Array copy = queue.allocate(table.shape, table.dtype);
  queue.copy(copy, table);
  return copy;
}

}  // namespace voxray
