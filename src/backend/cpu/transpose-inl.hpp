// Compiled once for each instruction set.
#if defined(VOXRAY_CPU_TRANSPOSE) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXRAY_CPU_TRANSPOSE
#undef VOXRAY_CPU_TRANSPOSE
#else
#define VOXRAY_CPU_TRANSPOSE
#endif

#include <hwy/highway.h>

#include "voxray/array.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// to[i][j] = from[j][i], for j below `rows` and i below `columns`.
template <class T>
void transpose(const T* from, Index from_stride, Index rows, Index columns, T* to, Index to_stride) {
  Index j = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, float>) {
    const hn::Full128<float> d;
    for (; j + 4 <= rows; j += 4) {
      const float* in = from + j * from_stride;
      float* out = to + j;
      Index i = 0;
      for (; i + 4 <= columns; i += 4, in += 4, out += 4 * to_stride) {
        const auto a = hn::LoadU(d, in), b = hn::LoadU(d, in + from_stride);
        const auto c = hn::LoadU(d, in + 2 * from_stride), e = hn::LoadU(d, in + 3 * from_stride);
        const auto ac_low = hn::InterleaveLower(d, a, c), ac_high = hn::InterleaveUpper(d, a, c);
        const auto be_low = hn::InterleaveLower(d, b, e), be_high = hn::InterleaveUpper(d, b, e);
        hn::StoreU(hn::InterleaveLower(d, ac_low, be_low), d, out);
        hn::StoreU(hn::InterleaveUpper(d, ac_low, be_low), d, out + to_stride);
        hn::StoreU(hn::InterleaveLower(d, ac_high, be_high), d, out + 2 * to_stride);
        hn::StoreU(hn::InterleaveUpper(d, ac_high, be_high), d, out + 3 * to_stride);
      }
      for (; i < columns; ++i, ++in, out += to_stride)
        for (Index n = 0; n < 4; ++n) out[n] = in[n * from_stride];
    }
  }
#endif
  for (; j < rows; ++j)
    for (Index i = 0; i < columns; ++i) to[i * to_stride + j] = from[j * from_stride + i];
}

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
