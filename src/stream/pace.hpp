// Rough speeds, by which the planner compares the ways to cut a job. Only their ratios matter.
#pragma once

#include <algorithm>

#include "backend/backend.hpp"
#include "core/math.hpp"

namespace voxray {

/// Times are in seconds.
struct Pace {
  double update;                 ///< For one voxel and one view.
  double stage_byte;             ///< For a byte through the stages.
  double fresh_byte;             ///< For the first touch of a byte in a buffer.
  double host_byte;              ///< For a byte to or from an array on the host.
  double run, plan;              ///< To start a kernel, and to plan one.
  double run_views;              ///< A run also passes over its whole slab, which costs as much as this many views.
  double longest_run;            ///< Nothing interrupts a run, so a longer one makes Ctrl-C feel slow.
  Index slice_group;             ///< Kernels take this many slices at a time.
  Index batch_bytes;             ///< What the stages can keep in the cache.
  double line_updates = 0;       ///< To find where a line of voxels along z lands in up to 16 views.
  bool has_thin_kernel = false;  ///< It takes slices and views one by one, at half the speed.

  /// The updates that back-projecting a line of voxels is worth, in `runs` that each take `at_once` views at a time.
  double updates(Index slices, Index views, Index runs, Index at_once) const {
    const auto real = [](Index n) { return static_cast<double>(n); };
    const double grouped = real(round_up(slices, slice_group)) * (real(views) + real(runs) * run_views) +
                           line_updates * real(ceil_div(views, std::clamp<Index>(at_once, 1, 16)));
    return has_thin_kernel ? std::min(grouped, real(slices * (2 * views + runs))) : grouped;
  }
};

inline constexpr double file_byte_seconds = 1 / 6e9;

/// How many times as long an update takes as in the kernels that are tuned most.
inline double slowness_of(Sampling sampling, DType dtype) {
  if (sampling.kind == Sampling::Kind::nearest) return 40 / sampling.step;
  return (sampling.kind == Sampling::Kind::interpolated ? 5 / sampling.step : 1) * (dtype == DType::float64 ? 8 : 1);
}

inline Pace pace_at(Place place, Index threads, double slowness) {
  if (!place.is_host())
    return {0.5e-12 * slowness, 1 / 100e9, 0, 1 / 25e9, 150e-6, 500e-6, 6 / slowness, 0.6, 64, Index{32} << 20};
  const auto cores = static_cast<double>(threads);
  return {.update = 0.3e-9 * slowness / cores,
          .stage_byte = 1.5e-9 / cores,
          .fresh_byte = 1e-9 / cores,
          .host_byte = 0,
          .run = 100e-6,
          .plan = 500e-6,
          .run_views = 4 / slowness,
          .longest_run = 0.25,
          .slice_group = 16,
          .batch_bytes = Index{8} << 20,
          .line_updates = 100 / slowness,
          .has_thin_kernel = true};
}

}  // namespace voxray
