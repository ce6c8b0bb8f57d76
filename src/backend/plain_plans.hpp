// Projection through the element-wise functors of common/plain_projection.hpp: any scene, float or double, on any
// device. A back end uses these for whatever its tuned kernels do not take.
#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace voxray {

std::unique_ptr<Projection> plain_projection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype,
                                             Index scratch_bytes);
std::unique_ptr<Backprojection> plain_backprojection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype);

}  // namespace voxray
