#include "job/methods.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "job/notation.hpp"
#include "job/summary.hpp"
#include "recon/fbp.hpp"
#include "stream/budget.hpp"
#include "voxray/solve.hpp"

namespace voxray::job {
namespace {

bool names_a_file(const Choices& choices, std::string_view setting) {
  return choices.has(setting) && !(setting == "start" && (choices.is(setting, "flat") || choices.is(setting, "fbp")));
}

std::optional<Array> stack_named(const Scan& scan, std::string_view setting, const Shape& shape) {
  if (!names_a_file(scan.choices, setting)) return {};
  const auto stack = open_volume(scan.folder / scan.choices.text(setting)).slices;
  require(stack->shape() == shape, "{} has the shape {}, and must have {}", scan.choices.cite(setting),
          describe(stack->shape()), describe(shape));
  return read_stack(*stack);
}

SolveOptions solve_options(const Choices& choices) {
  const Limits bounds = parse_limits(choices.text("bounds")).value_or(Limits{});
  return {.method = static_cast<Method>(choices.as<int>("method") - 1),
          .iterations = choices.integer("iterations"),
          .subsets = choices.integer("subsets"),
          .relaxation = *choices.number("relaxation"),
          .tv_weight = choices.number("tv_weight"),
          .lower = choices.is("bounds", ":") ? -HUGE_VAL : bounds.low,
          .upper = bounds.high,
          .tolerance = *choices.number("tolerance"),
          .start = choices.is("start", "fbp") ? Start::fbp : Start::flat,
          .extend = choices.as<Extend>("extend")};
}

void report_solution(const SolveReport& report, Choices& choices, Facts& facts) {
  const auto settle = [&](Choices& in, std::string_view name, double value) {
    if (!in.number(name)) in.settle_numbers(name, {value}, "chosen by the solver");
    report_setting(in, name, facts);
  };
  report_setting(choices, "method", facts);
  facts.set("residuals", report.residuals);
  if (report.residuals.empty()) return;
  settle(choices, "iterations", report.residuals.size());
  if (choices.is("method", "sart") || choices.is("method", "mlem")) settle(choices, "subsets", report.subsets);
  // The default weight changes on the way, so only "auto" repeats the run: the last weight is shown, and not saved.
  if (Choices shown = choices; choices.is("method", "tv")) {
    settle(shown, "tv_weight", report.tv_weight);
    facts.set("negative_weight", report.negative_weight);
    facts.line("negative values", report.negative_weight > 0 ? "penalised" : "not penalised");
  }
  facts.line("residual", fmt::format("{:.4g} after {} iterations", report.residuals.back(), report.residuals.size()));
}

/// The least thickness of slab that any rank can hold, so that all cut the volume alike.
Index agreed_slab(const Plan& plan, Ranks& ranks) {
  Index slab = plan.slab;
  for (const std::string& theirs : ranks.exchange(std::to_string(slab)))
    slab = std::min<Index>(slab, std::stoll(theirs));
  return slab;
}

}  // namespace

ProjectorOptions projector_options(const Choices& choices) {
  return {choices.as<Model>("model"), choices.is("adjoint", "fast") ? Adjoint::fast : Adjoint::exact,
          *choices.number("step")};
}

Execution holding(Index bytes, std::string_view what, Execution execution) {
  const Index counted = bytes - uncounted_bytes;
  if (counted <= 0) return execution;
  const Index allowed = host_budget(execution);
  const bool capped = allowed == execution.memory;  // Without a cap, the budget already leaves room to work.
  if (counted > (capped ? allowed / 8 * 7 : allowed))
    fail<OutOfMemory>("{} must be held in memory, which takes {}, but {} is {}; --bin and --slices make it smaller",
                      what, describe_bytes(bytes), capped ? "--memory" : "what can be had", describe_bytes(allowed));
  if (execution.memory > 0) execution.memory -= counted;
  return execution;
}

Array load_views(const ViewStream& views, DType dtype, const Execution& execution) {
  Array all(views.shape(), dtype);
  run_stages(views, {0, all.shape[1]}, dtype, *array_sink(all), execution);
  return all;
}

Plan fbp_plan(const Choices& choices, const Track& track, ViewStream views, Index alignment, const Execution& execution,
              const Schedule& schedule) {
  const FbpPlan plan = plan_fbp(geometry_of(choices, track), grid_of(choices), fbp_options(choices));
  return plan_backprojection(followed_by(std::move(views), plan.stages), plan.scene, reals_of(choices), alignment,
                             execution, schedule);
}

void backproject_missing(const Scan& scan, const ViewStream& views, const std::vector<Range>& missing, Sink& volume,
                         Ranks& ranks, Context& context) {
  const Choices& choices = scan.choices;
  Schedule schedule{.processes = ranks.size};
  if (ranks.size > 1)
    schedule.slab =
        agreed_slab(fbp_plan(choices, scan.track, views, volume.alignment(), context.execution, schedule), ranks);
  Index wanted = 0;
  schedule.claim = [&](Range slab) {
    const auto overlaps = [slab](Range run) { return run.begin < slab.end && slab.begin < run.end; };
    return std::ranges::any_of(missing, overlaps) && wanted++ % ranks.size == ranks.rank;
  };
  const RunReport run = run_fbp(views, geometry_of(choices, scan.track), grid_of(choices), fbp_options(choices),
                                working_dtype(choices), volume, context.execution, schedule);
  report_plan(run.plan, context.facts);
  report_timings(run.timings, context.facts);
}

void find_solver_files(Scan& scan) {
  for (const char* setting : {"start", "mask", "ray_weights"})
    if (names_a_file(scan.choices, setting)) input_file(scan, setting);
}

std::vector<double> solve_into(Scan& scan, const ViewStream& views, Sink& volume, Context& context) {
  const Choices& choices = scan.choices;
  const DType dtype = reals_of(choices).sums;
  // Rays cross the slices between those that are wanted, so the solver needs those too.
  const std::vector<Index> slices = chosen_indices(choices, "slices", whole_grid(choices).shape()[0]);
  const Grid grid = whole_grid(choices).part(0, {slices.front(), slices.back() + 1});
  const Execution execution = holding((count(views.shape()) + count(grid.shape())) * size_of(dtype),
                                      "the scan and the volume of a solver", context.execution);

  const auto initial = stack_named(scan, "start", grid.shape()), mask = stack_named(scan, "mask", grid.shape());
  const auto weights = stack_named(scan, "ray_weights", views.shape());
  SolveOptions options = solve_options(choices);
  for (const auto& [option, array] :
       {std::pair{&options.initial, &initial}, {&options.mask, &mask}, {&options.weights, &weights}})
    if (*array) *option = ConstArrayView(**array);
  options.callback = [&](const Iterate& state) {
    context.tell(fmt::format("iteration {}: residual {:.4g}", state.iteration, state.residual));
    return true;
  };
  const Array solution(grid.shape(), dtype);
  const SolveReport report = solve(Projector(geometry_of(choices, scan.track), grid, projector_options(choices)),
                                   load_views(views, dtype, execution), solution, options, execution);

  ArrayView chosen = solution;
  chosen.shape[0] = std::ssize(slices);
  if (slices.size() > 1) chosen.strides[0] *= slices[1] - slices[0];
  run_stages({array_source(chosen)}, {0, chosen.shape[1]}, dtype, volume, execution);
  report_solution(report, scan.choices, context.facts);
  return report.residuals;
}

}  // namespace voxray::job
