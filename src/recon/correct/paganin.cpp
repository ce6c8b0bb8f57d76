// Paganin et al., J. Microsc. 206 (2002), equations 10 and 12: the transmission is divided by 1 + (length k)^2 at
// angular frequency k. Minus its logarithm is then attenuation times thickness, as any other line integral is.
#include <algorithm>

#include "backend/common/correction_functors.hpp"
#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/ranges.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

constexpr double hc = 1.23984198e-6;  // keV mm

class PaganinStage final : public Stage {
 public:
  /// `length` is the filter's decay length along rows and columns, in pixels.
  PaganinStage(ImageShape shape, std::array<double, 2> length) : shape_(shape), length_(length) {
    // The edges meet in the middle of the padding, 8 decay lengths from the image.
    for (const int axis : {0, 1}) {
      const double margin = std::min(8 * length[axis] + 8, 2.0 * static_cast<double>(shape[axis]));
      padded_[axis] = shape[axis] == 1 ? 1 : fft_size(shape[axis] + 2 * static_cast<Index>(margin));
    }
  }

  ImageShape output_shape() const override { return shape_; }
  Range rows_needed(Range /*rows*/) const override { return {0, shape_[0]}; }

  Index memory(Range /*rows*/, Index views, DType dtype) const override {
    return (3 * batch(views) + 1) * padded_[0] * padded_[1] * size_of(dtype);
  }

  std::unique_ptr<StageRun> start(Queue& queue, Range rows, Index views, DType dtype) const override {
    const Shape shape{batch(views), padded_[0], padded_[1]};
    return with_real(dtype, [&]<class T>(T) {
      return run_of([rows, buffer = queue.allocate(shape, dtype), filter = queue.convolution(shape, dtype, response())](
                        Queue& on, Range block, ConstArrayView in, ArrayView out) {
        for (const Range some : split({0, block.size()}, buffer.shape[0])) {
          const ArrayView padded = buffer.part(0, {0, some.size()}), result = out.part(0, some);
          on.map(runs_of(padded), PadTransmission<T>{in.part(0, some), padded});
          filter->run(on, padded);
          on.map(result.shape, TakeLogarithm<T>{padded.part(1, rows), result});
        }
      });
    });
  }

 private:
  /// Enough pixels to fill a GPU.
  Index batch(Index views) const { return std::clamp<Index>((Index{1} << 24) / (padded_[0] * padded_[1]), 1, views); }

  std::vector<double> response() const {
    const auto squared = [&](int axis, Index index) {
      const auto cycles = static_cast<double>(std::min(index, padded_[axis] - index));
      return std::pow(2 * pi * length_[axis] * cycles / static_cast<double>(padded_[axis]), 2);
    };
    std::vector<double> gains;
    gains.reserve(padded_[0] * (padded_[1] / 2 + 1));
    for (Index j = 0; j < padded_[0]; ++j)
      for (Index i = 0; i <= padded_[1] / 2; ++i) gains.push_back(1 / (1 + squared(0, j) + squared(1, i)));
    return gains;
  }

  ImageShape shape_, padded_{};
  std::array<double, 2> length_;
};

}  // namespace

std::shared_ptr<Stage> paganin_stage(ImageShape shape, const Paganin& paganin) {
  for (const auto& [name, value] : {std::pair{"propagation_distance", paganin.propagation_distance},
                                    {"energy", paganin.energy_kev},
                                    {"delta_beta", paganin.delta_beta},
                                    {"pixel", paganin.pixel[0]},
                                    {"pixel", paganin.pixel[1]},
                                    {"magnification", paganin.magnification}})
    require(value > 0 && std::isfinite(value), "phase retrieval needs a positive, finite {}, got {}", name, value);
  require(shape[1] > 1, "phase retrieval needs images of more than one column");
  // A cone beam acts as a parallel one with the distance and the pixel divided by the magnification.
  const double wavelength = hc / paganin.energy_kev;
  const double on_detector =
      std::sqrt(paganin.delta_beta * wavelength * paganin.propagation_distance * paganin.magnification / (4 * pi));
  const std::array length{on_detector / paganin.pixel[0], on_detector / paganin.pixel[1]};
  require(std::max(length[0], length[1]) < 1e6,
          "phase retrieval would blur over {:.3g} pixels: give propagation_distance and pixel in mm, and energy in keV",
          length[1]);
  return std::make_shared<PaganinStage>(shape, length);
}

}  // namespace voxray
