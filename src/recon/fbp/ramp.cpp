// The ramp filter.
#include <algorithm>

#include "backend/devices.hpp"
#include "recon/fbp/filter_plan.hpp"

namespace voxray {
namespace {

/// `frequency` is 1 at the cutoff.
double window(Filter filter, double frequency) {
  if (frequency > 1 + 1e-12) return 0;
  const double half = pi * frequency / 2;
  switch (filter) {
    case Filter::shepp_logan: return half > 0 ? std::sin(half) / half : 1;
    case Filter::cosine: return std::cos(half);
    case Filter::hamming: return 0.54 + 0.46 * std::cos(2 * half);
    case Filter::hann: return 0.5 + 0.5 * std::cos(2 * half);
    default: return 1;
  }
}

/// The band-limited ramp in pixels, for flat and equiangular rows (Kak and Slaney, chapter 3). Sampling it here rather
/// than in frequency makes the convolution exact, zero frequency included.
double ramp_kernel(const FilterPlan& plan, Index lag) {
  if (lag % 2 == 0) return lag == 0 ? 0.25 : 0;
  const double tap = -1 / std::pow(pi * static_cast<double>(lag), 2);
  if (plan.arc_pitch == 0) return tap;
  // Longer lags meet only padding, and could reach half a turn.
  const double angle = static_cast<double>(std::min(lag, plan.output_shape()[1])) / plan.arc_pitch;
  return tap * std::pow(angle / std::sin(angle), 2);
}

}  // namespace

std::vector<double> ramp_response(const FilterPlan& plan) {
  const Index period = plan.period(), half = period / 2;
  std::vector<double> kernel(half + 1), response(period);
  for (Index lag = 0; lag <= half; ++lag) kernel[lag] = ramp_kernel(plan, lag);

  // An even kernel's transform is its inverse transform, which is what an impulse becomes with the kernel as the gain.
  response[0] = static_cast<double>(period);
  const auto queue = cpu_device().queue();
  queue->convolution({1, 1, period}, DType::float64, kernel)->run(*queue, view_of(response.data(), {1, 1, period}));

  response.resize(half + 1);
  for (Index n = 0; n <= half; ++n) response[n] *= window(plan.filter, n / (plan.cutoff * half));
  return response;
}

}  // namespace voxray
