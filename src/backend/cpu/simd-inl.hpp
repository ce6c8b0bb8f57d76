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
/// Integers as wide as T.
template <class T>
using Offsets = Vector<hwy::MakeSigned<T>>;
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

HWY_INLINE Offsets<double> truncate(Doubles values) {
  return hn::PromoteTo(Tag<std::int64_t>{}, hn::DemoteTo(hn::Rebind<std::int32_t, Tag<double>>{}, values));
}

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

/// Interpolates between `values[index]` and the value after it. One load fetches both.
HWY_INLINE Floats gather_between(const float* values, Ints index, Floats fraction) {
#if HWY_TARGET == HWY_SCALAR
  return mix(hn::GatherIndex(floats, values, index), hn::GatherIndex(floats, values + 1, index), fraction);
#else
  const hn::Repartition<std::int64_t, decltype(ints)> longs;
  const auto* pairs = reinterpret_cast<const std::int64_t*>(values);
  const Ints size = hn::Set(ints, sizeof(float));
  const Floats even = hn::BitCast(floats, hn::GatherOffset(longs, pairs, hn::MulEven(index, size)));
  const Floats odd = hn::BitCast(floats, hn::GatherOffset(longs, pairs, hn::MulEven(hn::DupOdd(index), size)));
  return mix(hn::OddEven(hn::DupEven(odd), even), hn::OddEven(odd, hn::DupOdd(even)), fraction);
#endif
}

HWY_INLINE Doubles gather_between(const double* values, Offsets<double> index, Doubles fraction) {
  return mix(hn::GatherIndex(doubles, values, index), hn::GatherIndex(doubles, values + 1, index), fraction);
}

template <class T>
void write_row(const T* from, Index count, T* to, Write write) {
  for (Index i = 0; i < count; ++i) to[i] = write == Write::add ? to[i] + from[i] : from[i];
}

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
          const auto a = hn::LoadU(four, in), b = hn::LoadU(four, in + from_stride);
          const auto c = hn::LoadU(four, in + 2 * from_stride), d = hn::LoadU(four, in + 3 * from_stride);
          const auto ac01 = hn::InterleaveLower(four, a, c), ac23 = hn::InterleaveUpper(four, a, c);
          const auto bd01 = hn::InterleaveLower(four, b, d), bd23 = hn::InterleaveUpper(four, b, d);
          float* out = to + i * to_stride + j;
          for (const auto values : {hn::InterleaveLower(four, ac01, bd01), hn::InterleaveUpper(four, ac01, bd01),
                                    hn::InterleaveLower(four, ac23, bd23), hn::InterleaveUpper(four, ac23, bd23)}) {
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
