// Bilinear samples anywhere in an image, without gathers. Each element is stored together with the one below it, so
// the four taps of a sample are adjacent, and one load of 16 bytes fetches them. Compiled once for each instruction
// set.
#if defined(VOXRAY_CPU_CELLS) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXRAY_CPU_CELLS
#undef VOXRAY_CPU_CELLS
#else
#define VOXRAY_CPU_CELLS
#endif

#include "backend/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {

/// As many 32-bit integers as there are lanes of T.
template <class T>
using IndexTag = hn::Rebind<std::int32_t, Tag<T>>;
template <class T>
using Indices = hn::Vec<IndexTag<T>>;

/// The samples of a vector, which lie `down` and `right` of the first taps of their cells. Find several of
/// these in one loop and use them in the next: together the steps make too long a chain for the processor to overlap.
template <class T>
class Cells {
 public:
  Cells() = default;
  HWY_INLINE Cells(Indices<T> offsets, Vector<T> down, Vector<T> right) : down_(down), right_(right) {
    hn::Store(offsets, IndexTag<T>{}, offsets_);
  }

  HWY_INLINE Vector<T> sample(const T* image) const {
    Vector<T> taps[4];
    for (int n = 0; n < 4; ++n) taps[n] = load_blocks<lanes_of<T>>(image + n / block * block, n % block);
    exchange(taps);
    return mix(mix(taps[0], taps[1], down_), mix(taps[2], taps[3], down_), right_);
  }

  /// The transpose of `sample`. Cells may overlap, but each overlap makes the processor wait.
  HWY_INLINE void spread(Vector<T> value, T* image) const {
    const Vector<T> second = value * right_, first = value - second;
    Vector<T> taps[4] = {hn::NegMulAdd(first, down_, first), first * down_, hn::NegMulAdd(second, down_, second),
                         second * down_};
    exchange(taps);
    for (int n = 0; n < 4; ++n) add_blocks<lanes_of<T>>(taps[n], image + n / block * block, n % block);
  }

 private:
  /// The elements in 16 bytes.
  static constexpr int block = std::min<int>(lanes_of<T>, 16 / sizeof(T));

  /// A block from the cell of `lane`, and of every `block`th lane after it. Highway's scalar target has no Combine or
  /// UpperHalf, so they are left to be found by their arguments.
  template <int count>
  HWY_INLINE auto load_blocks(const T* image, int lane) const {
    const hn::CappedTag<T, count> tag;
    if constexpr (count == block)
      return hn::LoadU(tag, image + offsets_[lane]);
    else
      return Combine(tag, load_blocks<count / 2>(image, lane + count / 2), load_blocks<count / 2>(image, lane));
  }

  template <int count, class V>
  HWY_INLINE void add_blocks(V values, T* image, int lane) const {
    if constexpr (count == block) {
      const hn::CappedTag<T, count> tag;
      T* cell = image + offsets_[lane];
      hn::StoreU(values + hn::LoadU(tag, cell), tag, cell);
    } else {
      const hn::CappedTag<T, count / 2> half;
      add_blocks<count / 2>(hn::LowerHalf(half, values), image, lane);
      add_blocks<count / 2>(UpperHalf(half, values), image, lane + count / 2);
    }
  }

  /// Between a cell to each block and a tap to each vector.
  static HWY_INLINE void exchange([[maybe_unused]] Vector<T> (&v)[4]) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (block == 4) {
      transpose_blocks(v);
    } else {
      const Tag<T> tag;
      for (const int n : {0, 2}) {
        const Vector<T> lower = hn::InterleaveLower(tag, v[n], v[n + 1]);
        v[n + 1] = hn::InterleaveUpper(tag, v[n], v[n + 1]);
        v[n] = lower;
      }
    }
#endif
  }

  Vector<T> down_, right_;
  alignas(64) std::int32_t offsets_[lanes_of<T>];
};

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
