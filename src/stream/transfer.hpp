// Between the caller's arrays and those that a queue works on.
#pragma once

#include "backend/backend.hpp"

namespace voxray {

/// Host arrays of up to this size reach a GPU and come back sooner than the planner would have started its pipeline.
inline constexpr Index small_transfer = 8 << 20;

/// Room on the device for an array. Its first two axes lie in the same order, so that a batch moves in one piece.
Array allocate_like(Queue& queue, ConstArrayView array, DType dtype);

/// to = from, between any types, strides and places, in the queue's order. `dtype` is the working type.
void transfer(Queue& queue, ArrayView to, ConstArrayView from, DType dtype, const Execution& execution);

}  // namespace voxray
