// What the kernels share. Compiled once for each instruction set.
#if defined(VOXRAY_CPU_SIMD) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXRAY_CPU_SIMD
#undef VOXRAY_CPU_SIMD
#else
#define VOXRAY_CPU_SIMD
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "backend/backend.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, 64 / sizeof(T)>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int lanes_of = hn::MaxLanes(Tag<T>{});

inline constexpr Tag<float> floats;
inline constexpr Tag<double> doubles;
inline constexpr Tag<std::int32_t> ints;
inline constexpr int lanes = lanes_of<float>, wide_lanes = lanes_of<double>;
using Floats = Vector<float>;
using Doubles = Vector<double>;
using Ints = Vector<std::int32_t>;

template <class T>
HWY_INLINE Vector<T> all(T value) {
  return hn::Set(Tag<T>{}, value);
}

template <class V>
HWY_INLINE V mix(V first, V second, V fraction) {
  return hn::MulAdd(fraction, second - first, first);
}

// Coordinates are worked out in double, and then stored as an integer and a fraction.
HWY_INLINE Doubles wide(double value) { return hn::Set(doubles, value); }
HWY_INLINE Doubles counting_from(double first) { return hn::Iota(doubles, 0) + wide(first); }
HWY_INLINE Doubles clamp(Doubles value, double low, double high) {
  return hn::Min(hn::Max(value, wide(low)), wide(high));
}

template <class T>
HWY_INLINE Vector<T> load(const T* from) {
  return hn::Load(Tag<T>{}, from);
}

/// Narrows the values, if need be.
template <class V, class T>
HWY_INLINE void store(V values, T* to) {
  const hn::Rebind<T, hn::DFromV<V>> tag;
  if constexpr (std::is_same_v<T, hn::TFromV<V>>)
    hn::Store(values, tag, to);
  else
    hn::Store(hn::DemoteTo(tag, values), tag, to);
}

/// These two touch only `count` elements, which need not be aligned. The other lanes read as zero.
template <class T>
HWY_INLINE Vector<T> load_first(const T* from, Index count) {
  if (count == lanes_of<T>) return hn::LoadU(Tag<T>{}, from);
  alignas(64) T values[lanes_of<T>] = {};
  std::copy_n(from, count, values);
  return load(values);
}

template <class T>
HWY_INLINE void store_first(Vector<T> values, T* to, Index count) {
  if (count == lanes_of<T>) return hn::StoreU(values, Tag<T>{}, to);
  alignas(64) T stored[lanes_of<T>];
  store(values, stored);
  std::copy_n(stored, count, to);
}

/// Rounds towards zero. ConvertTo would spend three more instructions on saturating.
HWY_INLINE Ints truncate(Floats values) {
#if HWY_TARGET <= HWY_AVX3
  return Ints{_mm512_maskz_cvttps_epi32(0xFFFF, values.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvttps_epi32(values.raw)};
#else
  return hn::ConvertTo(ints, values);
#endif
}

HWY_INLINE auto truncate(Doubles values) { return hn::DemoteTo(hn::Rebind<std::int32_t, Tag<double>>{}, values); }

/// A few vectors of consecutive values, held in registers. Looking values up in it is far faster than a gather.
template <int vectors>
struct Window {
  static constexpr int half = vectors / 2 * lanes;
  Window<vectors / 2> low, high;

  static HWY_INLINE Window at(const float* values) {
    return {Window<vectors / 2>::at(values), Window<vectors / 2>::at(values + half)};
  }

  static HWY_INLINE Window blend(Floats weight, const float* values, Floats other_weight, const float* others) {
    return {Window<vectors / 2>::blend(weight, values, other_weight, others),
            Window<vectors / 2>::blend(weight, values + half, other_weight, others + half)};
  }

  /// The index wraps around.
  HWY_INLINE Floats operator[](Ints index) const {
#if HWY_TARGET <= HWY_AVX3  // Highway has TwoTablesLookupLanes from 1.0.5 on.
    if constexpr (vectors == 2) return Floats{_mm512_permutex2var_ps(low.values.raw, index.raw, high.values.raw)};
#endif
    return hn::IfThenElse(hn::RebindMask(floats, hn::TestBit(index, all(half))), high[index], low[index]);
  }
};

template <>
struct Window<1> {
  Floats values;

  static HWY_INLINE Window at(const float* values) { return {hn::LoadU(floats, values)}; }

  static HWY_INLINE Window blend(Floats weight, const float* values, Floats other_weight, const float* others) {
    return {hn::MulAdd(weight, hn::LoadU(floats, values), other_weight * hn::LoadU(floats, others))};
  }

  HWY_INLINE Floats operator[](Ints index) const {
    return hn::TableLookupLanes(values, hn::IndicesFromVec(floats, hn::And(index, all(lanes - 1))));
  }
};

#if HWY_TARGET != HWY_SCALAR
/// Transposes the 4 x 4 floats in each 16 bytes of four vectors.
template <class V>
HWY_INLINE void transpose_blocks(V (&v)[4]) {
  const hn::DFromV<V> tag;
  const V even01 = hn::InterleaveLower(tag, v[0], v[2]), even23 = hn::InterleaveUpper(tag, v[0], v[2]);
  const V odd01 = hn::InterleaveLower(tag, v[1], v[3]), odd23 = hn::InterleaveUpper(tag, v[1], v[3]);
  v[0] = hn::InterleaveLower(tag, even01, odd01);
  v[1] = hn::InterleaveUpper(tag, even01, odd01);
  v[2] = hn::InterleaveLower(tag, even23, odd23);
  v[3] = hn::InterleaveUpper(tag, even23, odd23);
}
#endif

/// Sets `to[i][j]` to `from[j][i]`, or adds that, for j below `rows` and i below `columns`.
template <class T>
void transpose(const T* from, Index from_stride, Index rows, Index columns, T* to, Index to_stride,
               Write write = Write::replace) {
  const bool add = write == Write::add;
  Index done_rows = 0, done_columns = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, float>) {
    constexpr Index cache_line = 16;
    const hn::Full128<float> four;
    done_rows = rows / 4 * 4;
    done_columns = columns / 4 * 4;
    for (Index first = 0; first < done_rows; first += cache_line)
      for (Index i = 0; i < done_columns; i += 4)
        for (Index j = first; j < std::min(first + cache_line, done_rows); j += 4) {
          const float* in = from + j * from_stride + i;
          hn::Vec<decltype(four)> block[4];
          for (int n = 0; n < 4; ++n) block[n] = hn::LoadU(four, in + n * from_stride);
          transpose_blocks(block);
          float* out = to + i * to_stride + j;
          for (const auto values : block) {
            hn::StoreU(add ? values + hn::LoadU(four, out) : values, four, out);
            out += to_stride;
          }
        }
  }
#endif
  for (Index j = done_columns == columns ? done_rows : 0; j < rows; ++j)
    for (Index i = j < done_rows ? done_columns : 0; i < columns; ++i)
      to[i * to_stride + j] = from[j * from_stride + i] + (add ? to[i * to_stride + j] : 0);
}

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
