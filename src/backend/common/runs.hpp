// For functors whose loops over neighbours would keep a CPU's compiler from vectorising over columns. They put those
// loops outside one over a run of columns. A GPU's thread takes a run of one, and a CPU's every run of a row.
#pragma once

#include "backend/common/span.hpp"

namespace voxray {

#ifdef __CUDA_ARCH__
inline constexpr int longest_run = 1;
#else
inline constexpr int longest_run = 128;
#endif

/// The extent to map such a functor over, so that it covers `out`.
inline Shape runs_of(const ArrayView& out) {
  return {out.shape[0], out.shape[1], out.place.is_host() ? 1 : out.shape[2]};
}

/// Calls `body(first, size)` for the columns that belong to the last of a functor's indices.
template <class Body>
VOXRAY_HD void for_each_run(Index index, [[maybe_unused]] Index columns, const Body& body) {
#ifdef __CUDA_ARCH__
  body(index, 1);
#else
  for (Index first = 0; index == 0 && first < columns; first += longest_run)
    body(first, static_cast<int>(columns - first < longest_run ? columns - first : longest_run));
#endif
}

}  // namespace voxray
