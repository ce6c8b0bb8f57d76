#include "backend/cuda/plans.hpp"

#include <algorithm>
#include <numbers>

#include "backend/plain_plans.hpp"
#include "core/math.hpp"

namespace voxray::cuda {

Index shared_memory_each(const Card& card, int blocks) {
  constexpr Index reserved = 1024;  // By the driver, for each block.
  return (card.limits.shared_memory + reserved) / blocks - reserved;
}

std::vector<Index> sample_of(Index n, Index most) {
  std::vector<Index> sample;
  for (Index i = 0; i < std::min(n, most); ++i) {
    const double turn = std::fmod(static_cast<double>(i) * std::numbers::phi, 1.0);
    sample.push_back(n <= most ? i : static_cast<Index>(turn * static_cast<double>(n)));
  }
  return sample;
}

std::unique_ptr<Projection> CudaQueue::projection(const Scene& scene, Sampling sampling, DType dtype,
                                                  Index scratch_bytes) {
  std::unique_ptr<Projection> plan;
  if (dtype == DType::float32 && sampling.kind == Sampling::Kind::joseph) {
    plan = planar_rays(*this, scene, scratch_bytes);
    if (!plan) plan = stacked_combs(*this, scene, scratch_bytes);
    if (!plan) plan = joseph_tiles(*this, scene, scratch_bytes);
  }
  if (dtype == DType::float32 && sampling.kind == Sampling::Kind::interpolated)
    plan = interpolated_rays(*this, scene, sampling.step, scratch_bytes);
  if (dtype == DType::float32 && sampling.kind == Sampling::Kind::voxel_driven)
    plan = voxel_driven_transpose(*this, scene, scratch_bytes);
  return plan ? std::move(plan) : plain_projection(*this, scene, sampling, dtype, scratch_bytes);
}

std::unique_ptr<Backprojection> CudaQueue::backprojection(const Scene& scene, Sampling sampling, DType dtype,
                                                          Index views, Index scratch_bytes) {
  std::unique_ptr<Backprojection> plan;
  const bool joseph = sampling.kind == Sampling::Kind::joseph;
  if (dtype == DType::float32 && (joseph || sampling.kind == Sampling::Kind::voxel_driven)) {
    const auto bricks = joseph ? joseph_adjoint_bricks : voxel_driven_bricks;
    plan = planar_squares(*this, scene, sampling.kind, views, scratch_bytes);
    if (!plan) plan = stacked_tiles(*this, scene, sampling.kind, views, scratch_bytes);
    if (!plan) plan = bricks(*this, scene, views, scratch_bytes);
    if (!plan && joseph) plan = joseph_adjoint_squares(*this, scene, views, scratch_bytes);
  }
  return plan ? std::move(plan) : plain_backprojection(*this, scene, sampling, dtype);
}

}  // namespace voxray::cuda
