#pragma once

#include <memory>

#include "recon/correct/stages.hpp"
#include "recon/fbp/filter_plan.hpp"

namespace voxray {

/// Line integrals to weighted and filtered views. `repairs`, which may be null, gets the number of values that were not
/// finite; the host then waits for the device once for each band.
std::shared_ptr<Stage> filter_stage(FilterPlan plan, std::shared_ptr<RepairCount> repairs = {});

}  // namespace voxray
