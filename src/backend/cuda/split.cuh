// Fast ways to take a coordinate apart into an index and a fraction.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace voxray::cuda {

/// Adding this to a small float leaves a whole number in the low bits, at full speed.
inline constexpr float magic = 0x1.8p23F;
/// The bits of `magic`. Kernels subtract them from a base address once, in a table: where the assembler can see the
/// constant, it folds it into every load.
inline constexpr unsigned magic_bits = 0x4B400000;

/// A number as its whole part, in the bits of `magic`, and the rest.
struct Split {
  unsigned whole;
  float rest;

  __device__ int index() const { return static_cast<int>(whole - magic_bits); }
};

__device__ inline Split split_down(float value) {
  const float shifted = __fadd_rd(value, magic);
  return {__float_as_uint(shifted), value - (shifted - magic)};
}

/// The same for `a * b`.
__device__ inline Split split_down(float a, float b) {
  const float shifted = __fmaf_rd(a, b, magic);
  return {__float_as_uint(shifted), fmaf(a, b, magic - shifted)};
}

__device__ inline Split split_nearest(float value) {
  const float shifted = value + magic;
  return {__float_as_uint(shifted), value - (shifted - magic)};
}

/// The host has its guesses about patches from the kernels' own code. There `fmaf` would be a call into a library.
__host__ __device__ inline float product_plus(float a, float b, float c) {
#ifdef __CUDA_ARCH__
  return fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

__host__ __device__ inline float reciprocal(float value) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return 1 / value;
#endif
}

/// Between `at[0]` and `at[stride]`, which are elements `index` and `index + 1` of a line of `size`. Outside it is
/// zero.
__device__ inline float interpolate(const float* at, unsigned index, unsigned size, float rest, bool valid = true,
                                    int stride = 1) {
  const float first = valid && index < size ? __ldg(at) : 0,
              second = valid && index + 1 < size ? __ldg(at + stride) : 0;
  return fmaf(rest, second - first, first);
}

/// A position in 32.32 fixed point, which takes any number of equal steps with no loss.
struct Fixed {
  std::int64_t bits;

  __device__ explicit Fixed(double value) { bits = __double2ll_rn(value * 0x1p32); }
  __device__ int whole() const { return static_cast<int>(bits >> 32); }
  __device__ float rest() const { return __uint_as_float(__funnelshift_r(static_cast<unsigned>(bits), 0x7F, 9)) - 1; }
};

}  // namespace voxray::cuda
