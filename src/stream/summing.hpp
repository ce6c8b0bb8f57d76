// Back-projection whose sums may be wider than its arithmetic.
#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace voxray {

/// The types of a job: float32 or float64 throughout, or float32 arithmetic with float64 sums over the views.
struct Reals {
  DType arithmetic, sums;

  constexpr Reals(DType both = DType::float32) : arithmetic(both), sums(both) {}
  constexpr Reals(DType arithmetic, DType sums) : arithmetic(arithmetic), sums(sums) {}

  bool mixed() const { return arithmetic != sums; }
  /// What `plan_summing` holds for each voxel, beyond its scratch.
  Index burst_bytes() const { return mixed() ? size_of(arithmetic) : 0; }
};

/// With mixed types, at most this many views are summed in float before they are added in double.
inline constexpr Index views_in_burst = 32;

/// `Queue::backprojection`, of projections in the type of the arithmetic into a volume, or a stack, of `shape` in the
/// type of the sums.
std::unique_ptr<Backprojection> plan_summing(Queue& queue, const Scene& scene, Sampling sampling, Reals reals,
                                             const Shape& shape, Index views, Index scratch_bytes);

}  // namespace voxray
