// A real kernel acts on the real and imaginary parts of a signal apart, so each transform carries two rows or images.
#include <algorithm>

#include "backend/cpu/plans.hpp"
#include "backend/cpu/targets.hpp"
#include "backend/cpu/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/convolution.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/fft-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class RowConvolution final : public Convolution {
  static constexpr Index pitch = Fft<T>::pitch;

 public:
  RowConvolution(Index length, std::span<const double> response) : fft_(length), workspace_(length * pitch) {
    for (Index position = 0; position < length; ++position) {
      const Index frequency = fft_.frequency(position);
      gain_.push_back(static_cast<T>(response[std::min(frequency, length - frequency)] / length));
    }
  }

  void run(Queue& /*queue*/, ArrayView images) override {
    workspace_.parallel_for(ceil_div(images.shape[0], pitch), [this, &images](Index task, T* signals) {
      filter(static_cast<T*>(images.data) + task * pitch * std::ssize(gain_),
             std::min(pitch, images.shape[0] - task * pitch), signals);
    });
  }

 private:
  void filter(T* first, Index rows, T* signals) const {
    const Index length = std::ssize(gain_);
    if (rows < pitch) std::fill_n(signals, length * pitch, T{});
    transpose(first, length, rows, length, signals, pitch);
    fft_.forward(signals);
    for (Index i = 0; i < length; ++i) {
      const T gain = gain_[i];
      for (Index lane = 0; lane < pitch; ++lane) signals[i * pitch + lane] *= gain;
    }
    fft_.backward(signals);
    transpose(signals, pitch, length, rows, first, length);
  }

  Fft<T> fft_;
  PerWorker<T> workspace_;
  std::vector<T> gain_;
};

template <class T>
class ImageConvolution final : public Convolution {
  static constexpr Index lanes = Fft<T>::lanes, pitch = Fft<T>::pitch;
  using Pair = std::array<T*, 2>;

 public:
  ImageConvolution(Index rows, Index columns, std::span<const double> response)
      : rows_(rows),
        columns_(columns),
        along_(columns),
        down_(rows),
        workspace_(std::max(rows, columns) * pitch),
        gain_(rows * columns),
        partner_(rows * columns) {
    std::vector<Index> across(columns);
    for (Index i = 0; i < columns; ++i) across[i] = along_.frequency(i);
    for (Index j = 0; j < rows; ++j) {
      const Index row = down_.frequency(j), opposite = (rows - row) % rows, kept = columns / 2 + 1;
      for (Index i = 0; i < columns; ++i) {
        const Index at = across[i] < kept ? row * kept + across[i] : opposite * kept + columns - across[i];
        gain_[j * columns + i] = static_cast<T>(response[at] / (rows * columns));
      }
    }
  }

  void run(Queue& /*queue*/, ArrayView images) override {
    for (Index k = 0; k < images.shape[0]; k += 2) {
      T* first = static_cast<T*>(images.data) + k * rows_ * columns_;
      const bool alone = k + 1 == images.shape[0];
      if (alone) std::ranges::fill(partner_, T{});
      const Pair pair{first, alone ? partner_.data() : first + rows_ * columns_};
      workspace_.parallel_for(ceil_div(rows_, lanes), [this, &pair](Index task, T* signals) {
        transform_rows<false>(pair, task * lanes, signals);
      });
      workspace_.parallel_for(ceil_div(columns_, lanes),
                              [this, &pair](Index task, T* signals) { filter_columns(pair, task * lanes, signals); });
      workspace_.parallel_for(ceil_div(rows_, lanes), [this, &pair](Index task, T* signals) {
        transform_rows<true>(pair, task * lanes, signals);
      });
    }
  }

 private:
  template <bool backwards>
  void transform_rows(const Pair& pair, Index first, T* signals) const {
    const Index rows = std::min(lanes, rows_ - first);
    if (rows < lanes) std::fill_n(signals, columns_ * pitch, T{});
    for (const int part : {0, 1})
      transpose(pair[part] + first * columns_, columns_, rows, columns_, signals + part * lanes, pitch);
    backwards ? along_.backward(signals) : along_.forward(signals);
    for (const int part : {0, 1})
      transpose(signals + part * lanes, pitch, columns_, rows, pair[part] + first * columns_, columns_);
  }

  void filter_columns(const Pair& pair, Index first, T* signals) const {
    const Index columns = std::min(lanes, columns_ - first);
    const auto for_each_piece = [&](const auto& body) {
      for (Index j = 0; j < rows_; ++j)
        for (const int part : {0, 1}) body(pair[part], j * columns_ + first, signals + j * pitch + part * lanes);
    };
    if (columns < lanes) std::fill_n(signals, rows_ * pitch, T{});
    for_each_piece([&](const T* image, Index at, T* signal) { std::copy_n(image + at, columns, signal); });
    down_.forward(signals);
    for_each_piece([&](const T* /*image*/, Index at, T* signal) {
      for (Index i = 0; i < columns; ++i) signal[i] *= gain_[at + i];
    });
    down_.backward(signals);
    for_each_piece([&](T* image, Index at, const T* signal) { std::copy_n(signal, columns, image + at); });
  }

  Index rows_, columns_;
  Fft<T> along_, down_;
  PerWorker<T> workspace_;
  std::vector<T> gain_, partner_;
};

template <class T>
std::unique_ptr<Convolution> plan(const Shape& shape, std::span<const double> response) {
  if (shape[1] == 1) return std::make_unique<RowConvolution<T>>(shape[2], response);
  return std::make_unique<ImageConvolution<T>>(shape[1], shape[2], response);
}

}  // namespace

std::unique_ptr<Convolution> plan_convolution(const Shape& shape, DType dtype, std::span<const double> response) {
  return dtype == DType::float64 ? plan<double>(shape, response) : plan<float>(shape, response);
}

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxray::cpu {

HWY_EXPORT(plan_convolution);

std::unique_ptr<Convolution> convolution(const Shape& shape, DType dtype, std::span<const double> response) {
  if (std::ssize(response) != shape[1] * (shape[2] / 2 + 1))
    throw Error("internal error: a convolution's response has the wrong size");
  return HWY_DYNAMIC_DISPATCH(plan_convolution)(shape, dtype, response);
}

}  // namespace voxray::cpu
#endif
