// The stages that need no tables: binning, dead and hot pixels, beam hardening.
#include <algorithm>

#include "backend/common/correction_functors.hpp"
#include "core/fail.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

class BinStage final : public Stage {
 public:
  BinStage(ImageShape input, PerAxis<Index, 2> bin, Binned binned)
      : input_(input), rows_(static_cast<int>(bin[0])), columns_(static_cast<int>(bin[1])), binned_(binned) {}

  ImageShape output_shape() const override { return {input_[0] / rows_, input_[1] / columns_}; }
  Range rows_needed(Range rows) const override { return {rows.begin * rows_, rows.end * rows_}; }

  std::unique_ptr<StageRun> start(Queue& /*queue*/, Range /*rows*/, Index /*views*/, DType dtype) const override {
    return with_real(dtype, [&]<class T>(T) {
      if (binned_ == Binned::values) return run<T, Binned::values>();
      return binned_ == Binned::line_integrals ? run<T, Binned::line_integrals>() : run<T, Binned::transmissions>();
    });
  }

 private:
  template <class T, Binned binned>
  std::unique_ptr<StageRun> run() const {
    return run_of([rows = rows_, columns = columns_](Queue& queue, Range, ConstArrayView in, ArrayView out) {
      queue.map(runs_of(out), BinPixels<T, binned>{in, out, rows, columns});
    });
  }

  ImageShape input_;
  int rows_, columns_;
  Binned binned_;
};

class BadPixelStage final : public Stage {
 public:
  BadPixelStage(ImageShape shape, double strength) : shape_(shape), strength_(strength) {}

  ImageShape output_shape() const override { return shape_; }
  Range rows_needed(Range rows) const override { return with_halo(rows, 1, shape_[0]); }

  std::unique_ptr<StageRun> start(Queue& /*queue*/, Range rows, Index /*views*/, DType dtype) const override {
    // A pixel must be 5% off, beyond 6 median deviations (4 standard deviations) of its neighbourhood.
    const double spreads = 6 / strength_, least = 0.05 / strength_;
    const Index first_row = rows.begin - rows_needed(rows).begin;
    return with_real(dtype, [&]<class T>(T) {
      return run_of([=](Queue& queue, Range, ConstArrayView in, ArrayView out) {
        queue.map(runs_of(out), ReplaceOutliers<T>{in, out, first_row, static_cast<T>(spreads), static_cast<T>(least)});
      });
    });
  }

 private:
  ImageShape shape_;
  double strength_;
};

class BeamHardeningStage final : public Stage {
 public:
  BeamHardeningStage(ImageShape shape, std::vector<double> coefficients)
      : shape_(shape), coefficients_(std::move(coefficients)) {}

  ImageShape output_shape() const override { return shape_; }

  std::unique_ptr<StageRun> start(Queue& /*queue*/, Range /*rows*/, Index /*views*/, DType dtype) const override {
    return with_real(dtype, [&]<class T>(T) {
      return run_of([coefficients = coefficients_](Queue& queue, Range, ConstArrayView in, ArrayView out) {
        ApplyPolynomial<T> polynomial{in, out};
        std::ranges::copy(coefficients, polynomial.coefficients);
        queue.map(out.shape, polynomial);
      });
    });
  }

 private:
  ImageShape shape_;
  std::vector<double> coefficients_;
};

}  // namespace

std::shared_ptr<Stage> bin_stage(ImageShape input, PerAxis<Index, 2> bin, Binned binned) {
  return std::make_shared<BinStage>(input, bin, binned);
}

std::shared_ptr<Stage> bad_pixel_stage(ImageShape shape, double strength) {
  return std::make_shared<BadPixelStage>(shape, strength);
}

std::shared_ptr<Stage> beam_hardening_stage(ImageShape shape, std::vector<double> coefficients) {
  constexpr int most = ApplyPolynomial<float>::terms;
  require(coefficients.size() >= 2 && coefficients.size() <= most,
          "beam_hardening takes 2 to {} coefficients, the constant first (0,1 changes nothing); got {}", most,
          coefficients.size());
  for (const double coefficient : coefficients)
    require(std::abs(coefficient) < 1e6, "beam_hardening's coefficients must be finite and below 1e6, got {}",
            coefficient);
  return std::make_shared<BeamHardeningStage>(shape, std::move(coefficients));
}

}  // namespace voxray
