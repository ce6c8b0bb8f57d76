// Rough speeds, by which the planner compares the ways to cut a job. Only their ratios matter.
#pragma once

#include "backend/backend.hpp"

namespace voxray {

/// Times are in seconds.
struct Pace {
  double update;       ///< For one voxel and one view.
  double stage_byte;   ///< For a byte through the stages.
  double fresh_byte;   ///< For the first touch of a byte in a buffer.
  double host_byte;    ///< For a byte to or from an array on the host.
  double run, plan;    ///< To start a kernel, and to plan one.
  double run_views;    ///< A run also passes over its whole slab, which costs as much as this many views.
  double longest_run;  ///< Nothing interrupts a run, so a longer one makes Ctrl-C feel slow.
  Index slice_group;   ///< Kernels take this many slices at a time.
  Index batch_bytes;   ///< What the stages can keep in the cache.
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
  return {0.3e-9 * slowness / cores,
          1.5e-9 / cores,
          1e-9 / cores,
          0,
          100e-6,
          500e-6,
          4 / slowness,
          0.25,
          16,
          Index{8} << 20};
}

}  // namespace voxray
