#include "backend/cuda/fft_plans.hpp"

#include <algorithm>
#include <string>

#include "backend/cuda/runtime.hpp"

namespace voxray::cuda {

void check(cufftResult status) {
  if (status == CUFFT_ALLOC_FAILED) check(cudaErrorMemoryAllocation, "planning a Fourier transform");
  if (status != CUFFT_SUCCESS) throw Error("cuFFT failed with status " + std::to_string(status));
}

FftPlan::FftPlan(int ordinal, const Shape& images, DType type) : shape(images), dtype(type), ordinal_(ordinal) {
  const Current current(ordinal);
  std::array<long long, 2> sizes{shape[1], shape[2]};
  const int rank = shape[1] == 1 ? 1 : 2;
  const auto make = [&](cufftHandle& plan, cufftType kind) {
    std::size_t bytes = 0;
    check(cufftCreate(&plan));
    check(cufftSetAutoAllocation(plan, 0));
    check(cufftMakePlanMany64(plan, rank, &sizes.at(2 - rank), nullptr, 1, 0, nullptr, 1, 0, kind, shape[0], &bytes));
    work_bytes = std::max(work_bytes, static_cast<Index>(bytes));
  };
  make(forward, dtype == DType::float64 ? CUFFT_D2Z : CUFFT_R2C);
  make(inverse, dtype == DType::float64 ? CUFFT_Z2D : CUFFT_C2R);
}

FftPlan::~FftPlan() {
  const Current current(ordinal_);
  cufftDestroy(forward);
  cufftDestroy(inverse);
}

std::shared_ptr<FftPlan> FftPlans::borrow(const Shape& shape, DType dtype) {
  std::unique_ptr<FftPlan> plan;
  {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(idle_, [&](const auto& idle) { return idle->shape == shape && idle->dtype == dtype; });
    if (found != idle_.end()) {
      plan = std::move(*found);
      idle_.erase(found);
    }
  }
  if (!plan) plan = std::make_unique<FftPlan>(ordinal_, shape, dtype);
  return {plan.release(), [this](FftPlan* returned) {
            constexpr std::size_t most_idle = 32;
            const std::scoped_lock lock(mutex_);
            idle_.emplace_front(returned);
            if (idle_.size() > most_idle) idle_.pop_back();
          }};
}

void FftPlans::clear() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
}

}  // namespace voxray::cuda
