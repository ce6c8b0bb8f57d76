#include "recon/solve/task.hpp"

#include "core/math.hpp"
#include "recon/solve/methods.hpp"

namespace voxray {

Task Task::thinned(Index first_row, const Shape& steps, Index iterations, const Grid& grid) const {
  const Geometry& all = projector.geometry();
  const auto thin = [&](ConstArrayView array) {
    array = array.part(1, {first_row, all.rows()});
    for (const int axis : {0, 1, 2}) {
      array.shape[axis] = ceil_div(array.shape[axis], steps[axis]);
      if (array.shape[axis] > 1) array.strides[axis] *= steps[axis];
    }
    return array;
  };
  const ConstArrayView some = thin(data);
  const auto row_step = static_cast<double>(steps[1]), column_step = static_cast<double>(steps[2]);
  std::vector<View> views;
  for (Index i = 0; i < all.views(); i += steps[0]) {
    View view = all.vectors()[i];
    view.center =
        view.center +
        (static_cast<double>(first_row) + middle(some.shape[1]) * row_step - middle(all.rows())) * view.row_step +
        (middle(some.shape[2]) * column_step - middle(all.columns())) * view.column_step;
    view.row_step = row_step * view.row_step;
    view.column_step = column_step * view.column_step;
    views.push_back(view);
  }
  return {
      {Geometry::from_vectors(std::move(views), {some.shape[1], some.shape[2]}, all.beam(), all.detector()), grid},
      some,
      {.iterations = iterations, .weights = options.weights ? std::optional(thin(*options.weights)) : std::nullopt}};
}

RoughSolution solve_roughly(const Task& task, Margins margins, const Execution& execution) {
  const Layout layout(make_scene(task.projector.geometry(), task.projector.grid()), margins, task.options);
  Watch watch(execution.monitor, "");
  Workspace space(layout.scene, {}, DType::float32, needs_of(task.options, margins), execution,
                  std::array{task.data.place}, watch);
  Problem problem = load_problem(space, layout, task);
  const double data = space.moments(problem.data, problem.weights).second_sum;
  const std::unique_ptr<Solver> solver = start_solver(problem, task.options, {});
  RoughSolution solution{Array(layout.scene.volume), 0};
  for (Index i = 0; i < task.options.iterations; ++i) solution.misfit = solver->iterate() / data;
  space.copy(solution.volume, problem.x);
  return solution;
}

}  // namespace voxray
