#pragma once

#include <cmath>
#include <cstdint>

#include "voxray/vec.hpp"

namespace voxray {

/// What a reduction gathers: two sums, a minimum and a maximum.
struct Tally {
  double sum = 0, second_sum = 0, low = HUGE_VAL, high = -HUGE_VAL;

  VOXRAY_HD void add(const Tally& other) {
    sum += other.sum;
    second_sum += other.second_sum;
    low = other.low < low ? other.low : low;
    high = other.high > high ? other.high : high;
  }
};

/// Counts a rare event from inside an element-wise functor.
VOXRAY_HD inline void count_one(std::uint32_t* counter) {
#ifdef __CUDA_ARCH__
  atomicAdd(counter, 1U);
#else
  __atomic_fetch_add(counter, 1U, __ATOMIC_RELAXED);
#endif
}

}  // namespace voxray
