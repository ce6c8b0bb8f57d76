// Reading and writing arrays whose type is only known at run time.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "voxray/array.hpp"
#include "voxray/vec.hpp"

namespace voxray {

template <class To, class From>
VOXRAY_HD To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

VOXRAY_HD inline float float_from_half(std::uint16_t half) {
  const std::uint32_t magnitude = (half & 0x7FFFU) << 13;
  const float value = magnitude >= 0x0F800000U ? same_bits<float>(magnitude | 0x7F800000U)  // infinity and NaN
                                               : same_bits<float>(magnitude) * 0x1p112F;
  return half & 0x8000U ? -value : value;
}

/// Rounds to the nearest, ties to even.
VOXRAY_HD inline std::uint16_t half_from_float(float value) {
  const auto bits = same_bits<std::uint32_t>(value);
  const std::uint32_t sign = bits >> 16 & 0x8000U, magnitude = bits & 0x7FFFFFFFU;
  if (magnitude >= 0x47800000U) return sign | (magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U);
  if (magnitude < 0x38800000U) return sign | (same_bits<std::uint32_t>(std::fabs(value) + 0.5F) - 0x3F000000U);
  return sign | (magnitude - 0x38000000U + 0xFFFU + (magnitude >> 13 & 1U)) >> 13;
}

VOXRAY_HD inline std::uint16_t bfloat_from_float(float value) {
  const auto bits = same_bits<std::uint32_t>(value);
  return (bits & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FC0U : (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16;
}

VOXRAY_HD inline Index offset_of(const Shape& strides, Index k, Index j, Index i) {
  return k * strides[0] + j * strides[1] + i * strides[2];
}

template <class T>
VOXRAY_HD T load(const ConstArrayView& array, Index k, Index j, Index i) {
  const Index at = offset_of(array.strides, k, j, i);
  const void* data = array.data;
  switch (array.dtype) {
    case DType::uint8: return static_cast<const std::uint8_t*>(data)[at];
    case DType::int8: return static_cast<const std::int8_t*>(data)[at];
    case DType::uint16: return static_cast<const std::uint16_t*>(data)[at];
    case DType::int16: return static_cast<const std::int16_t*>(data)[at];
    case DType::uint32: return static_cast<const std::uint32_t*>(data)[at];
    case DType::int32: return static_cast<const std::int32_t*>(data)[at];
    case DType::float16: return float_from_half(static_cast<const std::uint16_t*>(data)[at]);
    case DType::bfloat16: return same_bits<float>(std::uint32_t{static_cast<const std::uint16_t*>(data)[at]} << 16);
    case DType::float32: return static_cast<const float*>(data)[at];
    default: return static_cast<const double*>(data)[at];
  }
}

/// Rounds, and saturates at the type's limits. NaN becomes the lower limit.
template <class Integer>
VOXRAY_HD void store_integer(void* data, Index at, double value, double low, double high) {
  static_cast<Integer*>(data)[at] = static_cast<Integer>(std::rint(value > low ? (value < high ? value : high) : low));
}

template <class T>
VOXRAY_HD void store(const ArrayView& array, Index k, Index j, Index i, T value) {
  const Index at = offset_of(array.strides, k, j, i);
  void* data = array.data;
  switch (array.dtype) {
    case DType::uint8: store_integer<std::uint8_t>(data, at, value, 0, UINT8_MAX); break;
    case DType::int8: store_integer<std::int8_t>(data, at, value, INT8_MIN, INT8_MAX); break;
    case DType::uint16: store_integer<std::uint16_t>(data, at, value, 0, UINT16_MAX); break;
    case DType::int16: store_integer<std::int16_t>(data, at, value, INT16_MIN, INT16_MAX); break;
    case DType::uint32: store_integer<std::uint32_t>(data, at, value, 0, UINT32_MAX); break;
    case DType::int32: store_integer<std::int32_t>(data, at, value, INT32_MIN, INT32_MAX); break;
    case DType::float16: static_cast<std::uint16_t*>(data)[at] = half_from_float(value); break;
    case DType::bfloat16: static_cast<std::uint16_t*>(data)[at] = bfloat_from_float(value); break;
    case DType::float32: static_cast<float*>(data)[at] = value; break;
    default: static_cast<double*>(data)[at] = value;
  }
}

/// to = from, between any types and strides. T is the type that values pass through.
template <class T>
struct Convert {
  ArrayView to;
  ConstArrayView from;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const { store(to, k, j, i, load<T>(from, k, j, i)); }
};

/// to = value, for any type and strides.
struct Fill {
  ArrayView to;
  double value = 0;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const { store(to, k, j, i, value); }
};

}  // namespace voxray
