// In laminography every ray leaves through the grid's ends. Slices for all that they cross would outnumber the grid's
// many times and blur a thin sample, so the sample's extent is found by trial.
#pragma once

#include "recon/solve/task.hpp"

namespace voxray {

/// Whether the rays run more than 15 degrees out of the slices.
bool is_laminography(const Scene& scene);

/// The margins that hold the sample, as far as the data show it. None for a sample that fits the grid.
Margins margins_of_sample(const Task& task, const Scene& scene, const Execution& execution);

}  // namespace voxray
