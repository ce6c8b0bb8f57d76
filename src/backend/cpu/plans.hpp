// The CPU's tuned plans. Those for projection are null for a scene that they do not take.
// Beyond the scratch memory that they are given, they use up to about 3 MB for each thread, and 4 MB more.
#pragma once

#include <memory>
#include <span>

#include "backend/backend.hpp"

namespace voxray::cpu {

std::unique_ptr<Convolution> convolution(const Shape& shape, DType dtype, std::span<const double> response);

/// The fastest of those below that takes the scene, or else the plain one.
std::unique_ptr<Projection> projection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype,
                                       Index scratch_bytes);
std::unique_ptr<Backprojection> backprojection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype,
                                               Index views, Index scratch_bytes);

// The fastest: for upright scenes of several slices in float, with vectors along z.
std::unique_ptr<Backprojection> column_backprojection(const Scene& scene, Index views, Index scratch_bytes);
std::unique_ptr<Projection> column_backprojection_adjoint(const Scene& scene, Index scratch_bytes);
std::unique_ptr<Projection> column_joseph(const Scene& scene, Index scratch_bytes);
std::unique_ptr<Backprojection> column_joseph_adjoint(const Scene& scene, Index views, Index scratch_bytes);

/// Voxel-driven, for any class of scene, with vectors along x.
std::unique_ptr<Backprojection> row_backprojection(const Scene& scene, DType dtype, Index views, Index scratch_bytes);

// Joseph's method and interpolated sampling for every scene, with vectors of neighbouring rays.
std::unique_ptr<Projection> ray_projection(const Scene& scene, Sampling sampling, DType dtype);
std::unique_ptr<Backprojection> ray_adjoint(const Scene& scene, Sampling sampling, DType dtype);

}  // namespace voxray::cpu
