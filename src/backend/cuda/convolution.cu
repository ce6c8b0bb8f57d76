#include <cufftXt.h>

#include <map>
#include <vector>

#include "backend/cuda/elementwise.cuh"
#include "backend/cuda/plans.hpp"

namespace voxray::cuda {
namespace {

template <class T>
struct Amplify {
  struct alignas(2 * sizeof(T)) Complex {
    T real, imaginary;
  };
  Complex* spectra;
  const T* gain;
  Index frequencies;

  __device__ void operator()(Index /*unused*/, Index image, Index frequency) const {
    Complex& at = spectra[image * frequencies + frequency];
    const Complex before = at;
    at = {before.real * gain[frequency], before.imaginary * gain[frequency]};
  }
};

template <class T>
class FftConvolution final : public Convolution {
 public:
  FftConvolution(CudaQueue& queue, const Shape& shape, std::span<const double> response)
      : frequencies_(std::ssize(response)) {
    // A batch and its spectra stay in the L2 cache through all three passes.
    constexpr Index batch_bytes = 16 << 20;
    batch_ = std::clamp<Index>(batch_bytes / (shape[1] * shape[2] * Index{sizeof(T)}), 1, shape[0]);
    std::vector<T> gain(response.size());
    std::ranges::transform(response, gain.begin(),
                           [&](double g) { return g / static_cast<double>(shape[1] * shape[2]); });
    gain_ = upload(queue, std::span<const T>(gain));
    spectra_ = queue.allocate({batch_, frequencies_, 2}, dtype_of<T>());
    work_ = queue.allocate_bytes(plan_for(queue, {batch_, shape[1], shape[2]}).work_bytes);
  }

  void run(Queue& queue, ArrayView images) override {
    for (Index first = 0; first < images.shape[0]; first += batch_)
      run_batch(native(queue), images.part(0, {first, std::min(first + batch_, images.shape[0])}));
  }

 private:
  FftPlan& plan_for(CudaQueue& queue, const Shape& shape) {
    auto& plan = plans_[shape[0]];
    if (!plan) plan = queue.device().ffts().borrow(shape, dtype_of<T>());
    return *plan;
  }

  void run_batch(CudaQueue& queue, const ArrayView& images) {
    const Current current(queue.card().ordinal);
    const FftPlan& plan = plan_for(queue, images.shape);
    // cuFFT may choose another method for a short last batch.
    const Array work = plan.work_bytes > work_.bytes() ? queue.allocate_bytes(plan.work_bytes) : work_;
    const auto transform = [&](cufftHandle handle, void* from, void* to, int direction) {
      check(cufftSetStream(handle, queue.stream()));
      check(cufftSetWorkArea(handle, work.data));
      check(cufftXtExec(handle, from, to, direction));
    };
    transform(plan.forward, images.data, spectra_.data, CUFFT_FORWARD);
    map(queue, {1, images.shape[0], frequencies_},
        Amplify<T>{static_cast<typename Amplify<T>::Complex*>(spectra_.data), gain_.as<T>(), frequencies_});
    transform(plan.inverse, spectra_.data, images.data, CUFFT_INVERSE);
  }

  Index frequencies_, batch_ = 1;
  Array gain_, spectra_, work_;
  std::map<Index, std::shared_ptr<FftPlan>> plans_;  // By the number of images.
};

}  // namespace

std::unique_ptr<Convolution> CudaQueue::convolution(const Shape& shape, DType dtype, std::span<const double> response) {
  if (dtype == DType::float64) return std::make_unique<FftConvolution<double>>(*this, shape, response);
  if (auto plan = shape[1] == 1 ? row_convolution(*this, shape[2], response) : nullptr) return plan;
  return std::make_unique<FftConvolution<float>>(*this, shape, response);
}

}  // namespace voxray::cuda
