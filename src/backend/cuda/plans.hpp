// The tuned float plans, and the heuristics that they share. Each gives null for a scene that it does not take.
#pragma once

#include <memory>
#include <vector>

#include "backend/cuda/runtime.hpp"

namespace voxray::cuda {

std::unique_ptr<Backprojection> voxel_driven_bricks(CudaQueue& queue, const Scene& scene, Index views,
                                                    Index scratch_bytes);
std::unique_ptr<Backprojection> joseph_adjoint_bricks(CudaQueue& queue, const Scene& scene, Index views,
                                                      Index scratch_bytes);
/// Voxel-driven back-projection and Joseph's adjoint, on tensor cores.
std::unique_ptr<Backprojection> stacked_tiles(CudaQueue& queue, const Scene& scene, Sampling::Kind kind, Index views,
                                              Index scratch_bytes);
/// The same two, for one slice and one row.
std::unique_ptr<Backprojection> planar_squares(CudaQueue& queue, const Scene& scene, Sampling::Kind kind, Index views,
                                               Index scratch_bytes);
std::unique_ptr<Projection> joseph_tiles(CudaQueue& queue, const Scene& scene, Index scratch_bytes);
std::unique_ptr<Projection> interpolated_rays(CudaQueue& queue, const Scene& scene, double step, Index scratch_bytes);

/// Each slice lies exactly on a detector row, and the next on the next.
bool slices_lie_on_rows(const Scene& scene);

/// Bit n is clear only when it is certain that no ray of the view has n as its `major_axis`.
unsigned major_axes(const Scene& scene, const Pose& pose);

/// The scene is upright, and Joseph's method steps along x or y throughout.
bool steps_level(const Scene& scene);

/// What a block may take if `blocks` of them are to share a multiprocessor.
Index shared_memory_each(const Card& card, int blocks);

/// Whether so many blocks keep the GPU busy.
inline bool fills(const Card& card, Index blocks) { return 2 * blocks >= 3 * card.limits.multiprocessors; }

/// Up to `most` indices below `n`, spread so that they follow no symmetry of a scan.
std::vector<Index> sample_of(Index n, Index most);

/// The fewest parts of at most `most` that make up `n`, all about as large.
std::vector<Range> equal_parts(Index n, Index most);

}  // namespace voxray::cuda
