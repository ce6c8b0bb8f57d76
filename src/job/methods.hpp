// From line integrals to slices, by the method that the settings name.
#pragma once

#include <vector>

#include "job/preparation.hpp"
#include "job/ranks.hpp"
#include "voxray/projector.hpp"

namespace voxray::job {

ProjectorOptions projector_options(const Choices& choices);

/// `execution`, with its cap lowered by whole arrays that the job holds on the host. Throws OutOfMemory, naming
/// `what`, if they leave too little.
Execution holding(Index bytes, std::string_view what, Execution execution);

/// All of a stream, in host memory.
Array load_views(const ViewStream& views, DType dtype, const Execution& execution);

/// How filtered back-projection of these line integrals would be cut to fit.
Plan fbp_plan(const Choices& choices, const Track& track, ViewStream views, Index alignment, const Execution& execution,
              const Schedule& schedule = {});

/// Makes this rank's share of the slabs that hold a `missing` slice.
void backproject_missing(const Scan& scan, const ViewStream& views, const std::vector<Range>& missing, Sink& volume,
                         Ranks& ranks, Context& context);

/// Finds the files that the solver's settings name, so that they count among the inputs.
void find_solver_files(Scan& scan);

/// Gives the residual after each iteration, and settles the options that the solver chose.
std::vector<double> solve_into(Scan& scan, const ViewStream& views, Sink& volume, Context& context);

}  // namespace voxray::job
