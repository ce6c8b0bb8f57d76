#include "voxray/solve.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "recon/arguments.hpp"
#include "recon/solve/long_object.hpp"
#include "recon/solve/methods.hpp"

namespace voxray {
namespace {

void check_options(const SolveOptions& options, Index views) {
  const char* method = info_of(options.method).name;
  const auto only_for = [&](bool given, const char* option, std::initializer_list<Method> methods, const char* names) {
    require(!given || std::ranges::count(methods, options.method) > 0, "{} is for {}, not for {}", option, names,
            method);
  };
  only_for(options.subsets.value_or(1) != 1, "subsets", {Method::sart, Method::mlem}, "sart and mlem");
  only_for(options.relaxation != 1, "relaxation", {Method::sirt, Method::sart}, "sirt and sart");
  only_for(options.tv_weight.has_value(), "tv_weight", {Method::tv}, "tv");
  require(options.iterations.value_or(1) >= 1, "iterations must be at least 1, got {}", options.iterations.value_or(1));
  const Index subsets = options.subsets.value_or(1);
  require(subsets >= 1 && subsets <= views, "subsets must be from 1 to the {} views, got {}", views, subsets);
  require(options.relaxation > 0 && options.relaxation < 2,
          "relaxation must lie between 0 and 2, or the method diverges; got {}", options.relaxation);
  for (const auto& [name, value] :
       {std::pair{"tv_weight", options.tv_weight.value_or(0)}, {"tolerance", options.tolerance}})
    require(value >= 0 && std::isfinite(value), "{} must be finite and not negative, got {}", name, value);
  const double lower = options.lower.value_or(-HUGE_VAL), upper = options.upper.value_or(HUGE_VAL);
  require(lower <= upper && lower < HUGE_VAL && upper > -HUGE_VAL,
          "the bounds must hold some number, got lower {} and upper {}", lower, upper);
  require(options.method != Method::mlem || upper > 0,
          "mlem gives no negative values, so upper must be positive; got {}", upper);
  require(!options.initial || options.start == Start::flat,
          "give either an initial volume or a start from fbp, not both");
}

/// Returns where the arrays lie.
std::vector<Place> check_arrays(const Projector& projector, ConstArrayView data, ArrayView volume,
                                const SolveOptions& options) {
  require_projections("the line integrals", data, projector.geometry());
  require_volume("out", volume, projector.grid());
  require_apart(volume, "the line integrals", data);
  if (options.weights) require_projections("weights", *options.weights, projector.geometry());
  if (options.mask) require_volume("mask", *options.mask, projector.grid());
  if (options.initial) require_volume("initial", *options.initial, projector.grid());
  std::vector places{data.place, volume.place};
  for (const auto& array : {options.weights, options.mask, options.initial})
    if (array) places.push_back(array->place);
  return places;
}

[[noreturn]] void fail_to_converge(Method method, Index iteration, double residual) {
  fail(
      "{} diverged: the residual after {} iterations is {:.3g} of the data. Use the exact adjoint, or float64 for data "
      "near the limits of float32; and check the geometry",
      info_of(method).name, iteration, residual);
}

/// A residual may pass through a turning point, so it must hold still twice.
bool has_settled(const std::vector<double>& residuals, double tolerance) {
  const auto still = [&](std::size_t i) {
    return std::abs(residuals[i] - residuals[i - 1]) < tolerance * residuals[i];
  };
  const std::size_t last = residuals.size() - 1;
  return residuals[last] < tolerance || (last >= 2 && still(last) && still(last - 1));
}

void note_margins(Margins margins, const Monitor& monitor) {
  if (margins == Margins{} || !monitor.note) return;
  std::vector<std::string> added;
  if (const Index slices = margins.below + margins.above) added.push_back(fmt::format("{} more slices", slices));
  if (margins.sides > 0) added.push_back(fmt::format("{} more voxels at each side", margins.sides));
  if (margins.beyond > 0) added.emplace_back("coarser voxels past those");
  monitor.note(fmt::format("the object goes on past the grid, so {} are solved for", fmt::join(added, " and ")));
}

}  // namespace

SolveReport solve(const Projector& projector, ConstArrayView line_integrals, ArrayView volume,
                  const SolveOptions& options, const Execution& execution) {
  check_options(options, projector.geometry().views());
  const std::vector<Place> places = check_arrays(projector, line_integrals, volume, options);
  // A solver syncs with the device at every step, so nothing is gained by queueing it behind the caller's work.
  wait_for_caller(execution, places);
  const Scene scene = make_scene(projector.geometry(), projector.grid());
  const Sample sample(scene, line_integrals, options.weights);
  const Task task{projector, line_integrals, options, sample.noise};
  const Margins margins = margins_for(task, scene, sample, execution);
  note_margins(margins, execution.monitor);
  const SolveLayout layout(scene, margins, options);
  SolveReport report{.subsets = std::ssize(layout.subsets), .added_slices = margins.below + margins.above};

  const MethodInfo method = info_of(options.method);
  const Index iterations = options.iterations.value_or(method.iterations);
  Watch watch(execution.monitor, method.name,
              static_cast<double>(layout.views.size()) *
                  (2 * static_cast<double>(iterations) + static_cast<double>(method.passes_to_start)));
  watch.check();
  Workspace space(layout.scene, projector.options(), working_type(volume.dtype), needs_of(options, margins), execution,
                  places, watch);
  Problem problem = load_problem(space, layout, task);
  const double data = problem.data_squares;
  SolveOptions scaled = options;
  if (problem.starts_solved) scaled.initial = problem.x;
  if (scaled.tv_weight) *scaled.tv_weight *= problem.share;
  const std::unique_ptr<Solver> solver =
      start_solver(problem, scaled, {problem.share * sample.noise.deviation, problem.share * sample.noise.roughness});

  const auto read = [&](ArrayView to) {
    require_volume("the array to read into", to, projector.grid());
    space.copy(to, layout.margins.within(problem.x));
  };
  for (Index iteration = 1; iteration <= iterations; ++iteration) {
    const double residual = report.residuals.emplace_back(
        std::sqrt((solver->iterate() + problem.squares_set_aside) / (data > 0 ? data : 1)));
    constexpr double most_growth = 100;
    if (!std::isfinite(residual) || residual > most_growth * std::max(1.0, report.residuals.front()))
      fail_to_converge(options.method, iteration, residual);
    if (options.callback && !options.callback({iteration, residual, read})) break;
    if (has_settled(report.residuals, options.tolerance)) break;
  }
  if (!std::isfinite(space.moments(problem.x).sum)) fail_to_converge(options.method, std::ssize(report.residuals), NAN);
  solver->describe(report);
  report.tv_weight /= problem.share;
  report.negative_weight /= problem.share;
  read(volume);
  watch.finish();
  return report;
}

}  // namespace voxray
