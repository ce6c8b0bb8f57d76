// Fourier transforms of a vector's worth of signals at once, one in each lane, so that no step shuffles lanes. The
// spectrum is left in digit-reversed order, which a convolution does not mind. Compiled once for each instruction set.
#if defined(VOXRAY_CPU_FFT) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXRAY_CPU_FFT
#undef VOXRAY_CPU_FFT
#else
#define VOXRAY_CPU_FFT
#endif

#include <vector>

#include "backend/cpu/simd-inl.hpp"
#include "core/math.hpp"
#include "voxray/error.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {

/// Point i of the signals is a vector of real parts at `data + i * pitch`, followed by one of imaginary parts.
template <class T>
class Fft {
 public:
  static constexpr Index lanes = lanes_of<T>, pitch = 2 * lanes;

  explicit Fft(Index size) : size_(size) {
    for (Index length = size; length > 1;) {
      const int radix = length % 5 == 0 ? 5 : length % 3 == 0 ? 3 : length % 4 == 0 ? 4 : 2;
      if (length % radix != 0) throw Error("internal error: a convolution's size does not come from fft_size");
      Stage stage{radix, length / radix};
      for (Index i = 0; i < stage.span; ++i)
        for (int k = 1; k < radix; ++k) {
          const SinCos turn = sincos_deg(-360.0 * static_cast<double>(i * k) / static_cast<double>(length));
          stage.twiddles.insert(stage.twiddles.end(), {static_cast<T>(turn.cos), static_cast<T>(turn.sin)});
        }
      length = stage.span;
      stages_.push_back(std::move(stage));
    }
  }

  /// The frequency that `forward` leaves at a position.
  Index frequency(Index position) const {
    Index result = 0, weight = 1;
    for (const Stage& stage : stages_) {
      result += position / stage.span % stage.radix * weight;
      weight *= stage.radix;
    }
    return result;
  }

  void forward(T* data) const { transform<false>(data, size_, 0); }
  /// Undoes `forward`, times the size.
  void backward(T* data) const { transform<true>(data, size_, 0); }

 private:
  struct Stage {
    int radix;
    Index span;  ///< Between the points of a butterfly.
    std::vector<T> twiddles;
  };

  struct Complex {
    Vector<T> re, im;

    HWY_INLINE Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
    HWY_INLINE Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
    HWY_INLINE Complex operator*(double real) const {
      const Vector<T> factor = all(static_cast<T>(real));
      return {re * factor, im * factor};
    }
    HWY_INLINE Complex times(const T* twiddle) const {
      const Vector<T> c = all(twiddle[0]), s = all(twiddle[1]);
      return {hn::NegMulAdd(im, s, re * c), hn::MulAdd(re, s, im * c)};
    }
  };

  /// Sets `first` to a - i b and `second` to a + i b.
  static HWY_INLINE void cross(Complex a, Complex b, Complex& first, Complex& second) {
    first = {a.re + b.im, a.im - b.re};
    second = {a.re - b.im, a.im + b.re};
  }

  template <int radix>
  static HWY_INLINE void butterfly(Complex (&x)[radix]) {
    if constexpr (radix == 2) {
      const Complex sum = x[0] + x[1];
      x[1] = x[0] - x[1];
      x[0] = sum;
    } else if constexpr (radix == 3) {
      const Complex sum = x[1] + x[2];
      cross(x[0] - sum * 0.5, (x[1] - x[2]) * (std::numbers::sqrt3 / 2), x[1], x[2]);
      x[0] = x[0] + sum;
    } else if constexpr (radix == 4) {
      const Complex even = x[0] + x[2], odd = x[1] + x[3];
      cross(x[0] - x[2], x[1] - x[3], x[1], x[3]);
      x[0] = even + odd;
      x[2] = even - odd;
    } else {
      constexpr double cos72 = 0.30901699437494742, sin72 = 0.95105651629515357;
      constexpr double cos144 = -0.80901699437494742, sin144 = 0.58778525229247313;
      const Complex sum1 = x[1] + x[4], sum2 = x[2] + x[3], gap1 = x[1] - x[4], gap2 = x[2] - x[3];
      cross(x[0] + sum1 * cos72 + sum2 * cos144, gap1 * sin72 + gap2 * sin144, x[1], x[4]);
      cross(x[0] + sum1 * cos144 + sum2 * cos72, gap1 * sin144 - gap2 * sin72, x[2], x[3]);
      x[0] = x[0] + sum1 + sum2;
    }
  }

  /// Going backwards, the real and imaginary parts swap roles, which conjugates every factor.
  template <bool backwards, int radix>
  static void pass(T* data, Index length, const Stage& stage) {
    constexpr Index re = backwards ? lanes : 0, im = lanes - re;
    const Index span = stage.span, step = span * pitch;
    const T* twiddles = stage.twiddles.data();
    for (T* block = data; block < data + length * pitch; block += radix * step)
      for (Index i = 0; i < span; ++i) {
        T* point = block + i * pitch;
        Complex x[radix];
        for (int k = 0; k < radix; ++k) x[k] = {load(point + k * step + re), load(point + k * step + im)};
        if constexpr (!backwards) butterfly(x);
        if (i > 0)
          for (int k = 1; k < radix; ++k) x[k] = x[k].times(twiddles + 2 * (i * (radix - 1) + k - 1));
        if constexpr (backwards) butterfly(x);
        for (int k = 0; k < radix; ++k) {
          store(x[k].re, point + k * step + re);
          store(x[k].im, point + k * step + im);
        }
      }
  }

  /// Runs the stages from `level` on. Long signals go depth first, so that the later stages stay in the first cache.
  template <bool backwards>
  void transform(T* data, Index length, std::size_t level) const {
    if (level == stages_.size()) return;
    constexpr Index cached_length = 128;
    const Stage& stage = stages_[level];
    const auto rest = [&] {
      const Index part = length > cached_length ? stage.span : length;
      for (Index first = 0; first < length; first += part) transform<backwards>(data + first * pitch, part, level + 1);
    };
    if constexpr (backwards) rest();
    switch (stage.radix) {
      case 2: pass<backwards, 2>(data, length, stage); break;
      case 3: pass<backwards, 3>(data, length, stage); break;
      case 4: pass<backwards, 4>(data, length, stage); break;
      default: pass<backwards, 5>(data, length, stage);
    }
    if constexpr (!backwards) rest();
  }

  Index size_;
  std::vector<Stage> stages_;
};

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
