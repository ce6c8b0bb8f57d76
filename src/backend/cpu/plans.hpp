// The CPU's tuned plans.
#pragma once

#include <memory>
#include <span>

#include "backend/backend.hpp"

namespace voxray::cpu {

std::unique_ptr<Convolution> convolution(const Shape& shape, DType dtype, std::span<const double> response);

}  // namespace voxray::cpu
