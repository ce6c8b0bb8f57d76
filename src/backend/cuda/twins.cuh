// In a scene that `is_mirrored`, a voxel or a ray has the same weights as its mirror image. So a kernel works on the
// lower half alone, on values that are `Twins` where they would be floats.
#pragma once

#include <cuda_runtime.h>

#include <type_traits>

#include "voxray/array.hpp"

namespace voxray::cuda {

struct alignas(8) Twins {
  float own, mirrored;
};

/// The floats in a value.
template <class Value>
inline constexpr int copies_in = std::is_same_v<Value, Twins> ? 2 : 1;

/// The first of `n` slices or rows whose values hold them all. A middle one is its own twin.
template <class Value, class Count>
__host__ __device__ Count own_part(Count n) {
  return (n + copies_in<Value> - 1) / copies_in<Value>;
}

/// The value of one of `n` slices or rows, from `read(index)`.
template <class Value, class Read>
__device__ Value value_at(int index, Index n, const Read& read) {
  if constexpr (copies_in<Value> == 2)
    return {read(index), read(static_cast<int>(n) - 1 - index)};
  else
    return read(index);
}

__device__ inline float copy_of(float value, int /*copy*/) { return value; }
__device__ inline float copy_of(Twins value, int copy) { return copy == 0 ? value.own : value.mirrored; }

/// Where one copy goes, of up to `most` values from `first` on, among `n` slices or rows.
struct Destination {
  int first, step, count;

  __device__ int lowest() const { return step > 0 ? first : first - count + 1; }
};

template <class Value>
__device__ Destination destination_of(int copy, int first, int most, int n) {
  if (copy == 0) return {first, 1, min(most, own_part<Value>(n) - first)};
  return {n - 1 - first, -1, min(most, n / 2 - first)};
}

__device__ inline Twins operator+(Twins a, Twins b) { return {a.own + b.own, a.mirrored + b.mirrored}; }
__device__ inline Twins operator-(Twins a, Twins b) { return {a.own - b.own, a.mirrored - b.mirrored}; }

/// factor * value + sum
__device__ inline float multiply_add(float factor, float value, float sum) { return fmaf(factor, value, sum); }
__device__ inline Twins multiply_add(float factor, Twins value, Twins sum) {
  return {fmaf(factor, value.own, sum.own), fmaf(factor, value.mirrored, sum.mirrored)};
}

}  // namespace voxray::cuda
