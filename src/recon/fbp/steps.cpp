#include "recon/fbp/steps.hpp"

#include <algorithm>
#include <optional>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "recon/fbp/border.hpp"
#include "recon/fbp/filter_stage.hpp"

namespace voxray {
namespace {

/// Planning takes about a microsecond for each view, which is as long as a GPU needs for a slice. So each thread keeps
/// its last plan, unless that is large.
struct KeptPlan {
  static constexpr Index most_views = 1 << 15;

  Trial trial;
  Prepared prepared;
  std::shared_ptr<const FilterTables> filter;

  explicit KeptPlan(const Trial& given)
      : trial(given), prepared(given), filter(filter_tables(std::move(prepared.filter))) {}

  bool serves(const Trial& other) const {
    return trial.options == other.options && trial.grid == other.grid && trial.geometry == other.geometry &&
           trial.geometry.circular() == other.geometry.circular();
  }
};

}  // namespace

Prepared::Prepared(const Trial& trial) {
  const Coverage coverage = coverage_of(trial.geometry);
  weighting = voxray::weighting(trial.geometry, coverage);
  filter = plan_filter(trial.geometry, coverage, trial.options);
  scene = filtered_scene(filter, coverage, trial.grid);
  border = border_stages(scene, trial.options.border);
}

FbpPlan plan_fbp(const Geometry& geometry, const Grid& grid, const FbpOptions& options, bool count_repairs,
                 Index stack) {
  thread_local std::optional<KeptPlan> kept;
  if (const Trial trial{geometry, grid, options}; !kept || !kept->serves(trial)) kept.emplace(trial);
  FbpPlan plan{kept->prepared.border, kept->prepared.scene, kept->prepared.weighting};
  const FilterPlan& filter = kept->filter->plan;
  plan.takes_stacks = options.border == Border::zero && filter.treats_rows_alike();
  if (count_repairs) plan.repairs = std::make_shared<RepairCount>(std::max(filter.level[0], stack));
  plan.stages.insert(plan.stages.begin(), filter_stage(kept->filter, plan.repairs));
  if (geometry.views() > KeptPlan::most_views) kept.reset();
  return plan;
}

void tell_warnings(const Weighting& weighting, const Monitor& monitor) {
  if (monitor.warn)
    for (const std::string& warning : weighting.warnings) monitor.warn(warning);
}

void tell_repairs(const FbpPlan& plan, const Monitor& monitor) {
  if (!plan.repairs || !monitor.warn) return;
  if (const Index repaired = plan.repairs->total(); repaired > 0)
    monitor.warn(
        fmt::format("{} of the line integrals were not finite, and were replaced from their neighbours", repaired));
}

void require_views(const ViewStream& views, const Geometry& geometry) {
  require(views.shape() == geometry.shape(), "the geometry has {} views, rows and columns, but the data has {}",
          describe(geometry.shape()), describe(views.shape()));
}

}  // namespace voxray
