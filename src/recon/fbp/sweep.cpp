#include <algorithm>
#include <set>

#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "recon/arguments.hpp"
#include "recon/fbp/border.hpp"
#include "recon/fbp/filter_stage.hpp"
#include "recon/fbp/steps.hpp"
#include "stream/budget.hpp"

namespace voxray {
namespace {

/// Keeps a band of a stream for several passes: on the device if it fits in a quarter of the memory there, or else on
/// the host, or else nowhere.
class Kept {
 public:
  Kept(const ViewStream& views, Range rows, DType dtype, Queue& queue, const Execution& execution) : views_(views) {
    const auto [count_of_views, all_rows, columns] = views.shape();
    const Shape shape{count_of_views, rows.size(), columns};
    const Index room = 4 * count(shape) * size_of(dtype);
    if (!queue.device().place().is_host() && room <= memory_at(execution, queue.device()))
      band_ = queue.allocate(shape, dtype);
    else if (room <= host_budget(execution))
      band_ = Array(shape, dtype);
    else
      return;
    queue.finish();
    run_stages(views, rows, dtype, *array_sink(band_), execution);
    const Widening in_place{.rows = {static_cast<int>(-rows.begin), static_cast<int>(rows.size())},
                            .columns = {0, static_cast<int>(columns)},
                            .shape = {all_rows, columns}};
    views_ = {array_source(band_), {widening_stage(in_place)}};
  }

  const ViewStream& views() const { return views_; }

 private:
  Array band_;
  ViewStream views_;
};

/// Trials in a row that share their filtered views.
struct Group {
  Range trials, filtered_rows;
};

struct Survey {
  std::vector<Group> groups;
  Range input_rows;
};

/// Checks every trial before any work is done. Plans are large and cheap, so they are not kept.
Survey survey(const ViewStream& line_integrals, std::span<const Trial> trials, const Monitor& monitor) {
  Survey result;
  FilterPlan last;
  std::set<std::string> cases;
  for (Index n = 0; n < std::ssize(trials); ++n) {
    require_views(line_integrals, trials[n].geometry);
    Prepared trial(trials[n]);
    const Range needed = rows_reached(trial.scene, {0, 1}, {0, trial.scene.views()});
    const Range filtered_rows = bands_through(trial.border, needed).front();
    if (!trial.weighting.warnings.empty() && cases.insert(trial.weighting.name).second)
      tell_warnings(trial.weighting, monitor);
    result.input_rows = hull(result.input_rows, trial.filter.rows_needed(filtered_rows));
    if (n == 0 || trial.filter != last) result.groups.push_back({{n, n}, {}});
    Group& group = result.groups.back();
    group = {{group.trials.begin, n + 1}, hull(group.filtered_rows, filtered_rows)};
    last = std::move(trial.filter);
  }
  return result;
}

void require_images(std::span<const Trial> trials, ConstArrayView images) {
  require(!trials.empty(), "a sweep needs at least one value");
  require(images.shape[0] == std::ssize(trials), "out must have one image for each of the {} values, got {}",
          trials.size(), describe(images.shape));
  for (const Trial& trial : trials) {
    require(trial.grid.shape()[0] == 1, "a sweep's grids must have one slice, got {}", describe(trial.grid.shape()));
    require_volume("each image of out", images.part(0, {0, 1}), trial.grid);
  }
}

}  // namespace

SweepScores run_sweep(const ViewStream& line_integrals, std::span<const Trial> trials, ArrayView images,
                      const Execution& execution) {
  require_images(trials, images);
  const Survey plan = survey(line_integrals, trials, execution.monitor);
  const auto reals = [&](const Trial& trial) { return reals_of(trial.options.precision, images.dtype); };
  const auto in_double = [&](const Trial& trial) { return reals(trial).arithmetic == DType::float64; };
  const DType dtype = std::ranges::any_of(trials, in_double) ? DType::float64 : DType::float32;
  const std::array places{images.place, line_integrals.source->array().value_or(ConstArrayView{}).place};
  Device& device = *open_devices(execution, places).front();
  wait_for_caller(execution, places);
  const auto queue = device.queue();

  // The two bands that are kept may take half of each cap.
  Execution each = execution;
  each.device = device.info().id;
  each.memory /= 2;
  each.device_memory /= 2;
  each.stream.reset();
  each.monitor.progress = {};

  const Kept input(line_integrals, plan.input_rows, dtype, *queue, each);
  for (const Group& group : plan.groups) {
    std::optional<Prepared> trial(std::in_place, trials[group.trials.begin]);
    const ViewStream filtering = followed_by(input.views(), {filter_stage(filter_tables(std::move(trial->filter)))});
    std::optional<Kept> filtered;
    if (group.trials.size() > 1) filtered.emplace(filtering, group.filtered_rows, dtype, *queue, each);
    for (Index n = group.trials.begin; n < group.trials.end; ++n) {
      if (n > group.trials.begin) trial.emplace(trials[n]);
      run_backprojection(followed_by(filtered ? filtered->views() : filtering, trial->border), trial->scene, {},
                         reals(trials[n]), *array_sink(images.part(0, {n, n + 1})), each);
      if (execution.monitor.progress) execution.monitor.progress("sweeping", (n + 1.0) / trials.size());
    }
  }
  if (images.place.is_host()) return score_sharpness(images);
  const Array on_host(images.shape, images.dtype);
  copy_array(on_host, images);
  return score_sharpness(on_host);
}

SweepScores sweep(ConstArrayView line_integrals, std::span<const Trial> trials, ArrayView images,
                  const Execution& execution) {
  require_images(trials, images);
  require_projections("line_integrals", line_integrals, trials.front().geometry);
  require_apart(images, "line_integrals", line_integrals);
  return run_sweep({array_source(line_integrals)}, trials, images, execution);
}

}  // namespace voxray
