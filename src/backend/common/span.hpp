// Arrays as element-wise functors and kernels see them.
#pragma once

#include <cstring>

#include "voxray/array.hpp"
#include "voxray/error.hpp"
#include "voxray/vec.hpp"

namespace voxray {

/// A typed array whose last axis is contiguous.
template <class T>
struct Span {
  T* data = nullptr;
  Index images = 0, rows = 0, columns = 0;
  Index image_stride = 0, row_stride = 0;

  Span() = default;

  template <class Void>
  Span(const BasicArrayView<Void>& array)
      : data(static_cast<T*>(array.data)),
        images(array.shape[0]),
        rows(array.shape[1]),
        columns(array.shape[2]),
        image_stride(array.strides[0]),
        row_stride(array.strides[1]) {
    if (array.dtype != dtype_of<T>() || (columns > 1 && array.strides[2] != 1))
      throw Error("internal error: a kernel was given an array of the wrong type or layout");
  }

  VOXRAY_HD T& operator()(Index image, Index row, Index column) const {
    return data[image * image_stride + row * row_stride + column];
  }

  /// Zero outside the image.
  VOXRAY_HD T or_zero(Index image, Index row, Index column) const {
    return row >= 0 && row < rows && column >= 0 && column < columns ? (*this)(image, row, column) : T{};
  }
};

/// Calls `body(T{})`, with T as the type that work on `dtype` is done in.
template <class Body>
decltype(auto) with_real(DType dtype, Body&& body) {
  if (dtype == DType::float64) return body(double{});
  return body(float{});
}

}  // namespace voxray
