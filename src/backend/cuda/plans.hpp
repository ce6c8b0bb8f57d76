// The tuned float plans, and the heuristics that they share. Each gives null for a scene that it does not take.
#pragma once

#include <memory>
#include <vector>

#include "backend/cuda/runtime.hpp"
#include "backend/device_rays.hpp"
#include "backend/scene_traits.hpp"
#include "core/ranges.hpp"

namespace voxray::cuda {

std::unique_ptr<Backprojection> voxel_driven_bricks(CudaQueue& queue, const Scene& scene, Index views,
                                                    Index scratch_bytes);
/// For scenes that `steps_level`.
std::unique_ptr<Backprojection> joseph_adjoint_bricks(CudaQueue& queue, const Scene& scene, Index views,
                                                      Index scratch_bytes);
std::unique_ptr<Backprojection> joseph_adjoint_squares(CudaQueue& queue, const Scene& scene, Index views,
                                                       Index scratch_bytes);
/// Voxel-driven back-projection and Joseph's adjoint, on tensor cores.
std::unique_ptr<Backprojection> stacked_tiles(CudaQueue& queue, const Scene& scene, Sampling::Kind kind, Index views,
                                              Index scratch_bytes);
/// The same two, for one slice and one row.
std::unique_ptr<Backprojection> planar_squares(CudaQueue& queue, const Scene& scene, Sampling::Kind kind, Index views,
                                               Index scratch_bytes);
std::unique_ptr<Projection> planar_rays(CudaQueue& queue, const Scene& scene, Index scratch_bytes);
/// Joseph's projection, where each slice has a row and a pixel is about as wide as a voxel.
std::unique_ptr<Projection> stacked_combs(CudaQueue& queue, const Scene& scene, Index scratch_bytes);
std::unique_ptr<Projection> joseph_tiles(CudaQueue& queue, const Scene& scene, Index scratch_bytes);
/// The transpose of voxel-driven back-projection, for upright scenes with a flat detector.
std::unique_ptr<Projection> voxel_driven_transpose(CudaQueue& queue, const Scene& scene, Index scratch_bytes);
std::unique_ptr<Projection> interpolated_rays(CudaQueue& queue, const Scene& scene, double step, Index scratch_bytes);

std::unique_ptr<Convolution> row_convolution(CudaQueue& queue, Index length, std::span<const double> response);

/// What a block may take if `blocks` of them are to share a multiprocessor.
Index shared_memory_each(const Card& card, int blocks);

/// Whether so many blocks keep the GPU busy.
inline bool fills(const Card& card, Index blocks) { return 2 * blocks >= 3 * card.limits.multiprocessors; }

/// Up to `most` indices below `n`, spread so that they follow no symmetry of a scan.
std::vector<Index> sample_of(Index n, Index most);

}  // namespace voxray::cuda
