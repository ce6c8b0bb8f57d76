#pragma once

#include <cufft.h>

#include <list>
#include <memory>
#include <mutex>

#include "voxray/array.hpp"

namespace voxray::cuda {

void check(cufftResult status);

/// cuFFT's plans for a batch of real images and back. They own no work area.
class FftPlan {
 public:
  FftPlan(int ordinal, const Shape& images, DType type);
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  ~FftPlan();

  const Shape shape;
  const DType dtype;
  cufftHandle forward = 0, inverse = 0;
  Index work_bytes = 0;

 private:
  int ordinal_;
};

/// Plans take milliseconds to make, so the most recent are kept for the next call.
class FftPlans {
 public:
  explicit FftPlans(int ordinal) : ordinal_(ordinal) {}

  /// A plan for the caller alone, which comes back here when dropped.
  std::shared_ptr<FftPlan> borrow(const Shape& shape, DType dtype);
  void clear();

 private:
  int ordinal_;
  std::mutex mutex_;
  std::list<std::unique_ptr<FftPlan>> idle_;  // The most recent first.
};

}  // namespace voxray::cuda
