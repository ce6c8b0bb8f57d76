#pragma once

#include <memory>

#include "recon/correct/repair_count.hpp"
#include "recon/fbp/filter_plan.hpp"
#include "stream/stage.hpp"

namespace voxray {

/// A plan, and its `ramp_response`.
struct FilterTables {
  FilterPlan plan;
  std::vector<double> response;
};

std::shared_ptr<const FilterTables> filter_tables(FilterPlan plan);

/// Line integrals to weighted and filtered views. `repairs`, which may be null, gets the number of values that were not
/// finite; the host then waits for the device once for each band.
std::shared_ptr<Stage> filter_stage(std::shared_ptr<const FilterTables> tables,
                                    std::shared_ptr<RepairCount> repairs = {});

}  // namespace voxray
