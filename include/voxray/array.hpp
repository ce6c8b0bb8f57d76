#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>

namespace voxray {

using Index = std::int64_t;

/// Volumes are [z][y][x]; projections are [view][row][column].
using Shape = std::array<Index, 3>;

constexpr Index count(const Shape& shape) { return shape[0] * shape[1] * shape[2]; }

/// The indices from `begin` up to, and without, `end`.
struct Range {
  Index begin = 0, end = 0;

  constexpr Index size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  friend bool operator==(const Range&, const Range&) = default;
};

enum class DType { uint8, int8, uint16, int16, uint32, int32, float16, bfloat16, float32, float64 };

/// Bytes per element.
Index size_of(DType dtype);
/// NumPy's name for the type.
std::string_view name_of(DType dtype);

template <class T>
constexpr DType dtype_of() {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, std::uint8_t>)
    return DType::uint8;
  else if constexpr (std::is_same_v<Plain, std::int8_t>)
    return DType::int8;
  else if constexpr (std::is_same_v<Plain, std::uint16_t>)
    return DType::uint16;
  else if constexpr (std::is_same_v<Plain, std::int16_t>)
    return DType::int16;
  else if constexpr (std::is_same_v<Plain, std::uint32_t>)
    return DType::uint32;
  else if constexpr (std::is_same_v<Plain, std::int32_t>)
    return DType::int32;
  else if constexpr (std::is_same_v<Plain, float>)
    return DType::float32;
  else {
    static_assert(std::is_same_v<Plain, double>, "not an element type");
    return DType::float64;
  }
}

/// Where memory lies: on the host, or on the CUDA device with this ordinal.
struct Place {
  int cuda = -1;

  constexpr bool is_host() const { return cuda < 0; }
  friend bool operator==(const Place&, const Place&) = default;
};

constexpr Shape contiguous_strides(const Shape& shape) { return {shape[1] * shape[2], shape[2], 1}; }

/// A three-dimensional array that someone else owns. Strides count elements, and may be zero or negative.
template <class Void>
struct BasicArrayView {
  Void* data = nullptr;
  DType dtype = DType::float32;
  Shape shape{};
  Shape strides = contiguous_strides(shape);
  Place place{};

  template <class Const>
    requires(std::is_same_v<Const, const void> && !std::is_const_v<Void>)
  operator BasicArrayView<Const>() const {
    return {data, dtype, shape, strides, place};
  }

  Index bytes() const { return count(shape) * size_of(dtype); }

  bool is_contiguous() const {
    const Shape dense = contiguous_strides(shape);
    for (int axis = 0; axis < 3; ++axis)
      if (shape[axis] > 1 && strides[axis] != dense[axis]) return false;
    return true;
  }

  /// The part of the array with indices in `range` along `axis`.
  BasicArrayView part(int axis, Range range) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    BasicArrayView result = *this;
    result.data = static_cast<Byte*>(data) + range.begin * strides[axis] * size_of(dtype);
    result.shape[axis] = range.size();
    return result;
  }
};

using ArrayView = BasicArrayView<void>;
using ConstArrayView = BasicArrayView<const void>;

/// A view of contiguous elements.
template <class T>
auto view_of(T* data, const Shape& shape, Place place = {}) {
  using Void = std::conditional_t<std::is_const_v<T>, const void, void>;
  return BasicArrayView<Void>{data, dtype_of<T>(), shape, contiguous_strides(shape), place};
}

/// A contiguous array that keeps its memory alive. Copies share the elements.
class Array : public ArrayView {
 public:
  Array() = default;
  /// Uninitialised host memory.
  explicit Array(const Shape& extent, DType type = DType::float32);
  /// Memory from elsewhere, such as a device.
  Array(std::shared_ptr<void> memory, const Shape& extent, DType type, Place where);

  /// The elements, which must be of type T.
  template <class T>
  T* as() const {
    expect(dtype_of<T>());
    return static_cast<T*>(data);
  }

 private:
  void expect(DType type) const;

  std::shared_ptr<void> memory_;
};

/// One number for each of N axes, in array order. A single number serves them all.
template <class T, std::size_t N>
struct PerAxis : std::array<T, N> {
  constexpr PerAxis(T all = {}) : std::array<T, N>{} { this->fill(all); }
  constexpr PerAxis(const std::array<T, N>& each) : std::array<T, N>(each) {}
  template <class... Each>
    requires(sizeof...(Each) == N)
  constexpr PerAxis(Each... each) : std::array<T, N>{static_cast<T>(each)...} {}
};

}  // namespace voxray
