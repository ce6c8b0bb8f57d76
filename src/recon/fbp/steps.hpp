// The steps that `fbp`, batches, sweeps and the streaming reconstructor share.
#pragma once

#include "geometry/coverage.hpp"
#include "recon/fbp.hpp"
#include "recon/fbp/filter_plan.hpp"

namespace voxray {

/// `weighting`, for a geometry whose coverage is at hand.
Weighting weighting(const Geometry& geometry, const Coverage& coverage);

/// A reconstruction, up to its back-projection.
struct Prepared {
  Weighting weighting;
  FilterPlan filter;
  Scene scene;
  Stages border;

  explicit Prepared(const Trial& trial);
};

void require_views(const ViewStream& views, const Geometry& geometry);

/// On the caller's stream there is no waiting for a count.
inline bool counts_repairs(const Execution& execution) { return execution.monitor.warn && !execution.stream; }

void tell_warnings(const Weighting& weighting, const Monitor& monitor);
/// After every view has been filtered.
void tell_repairs(const FbpPlan& plan, const Monitor& monitor);

}  // namespace voxray
