#include "recon/solve/task.hpp"

#include "core/math.hpp"
#include "recon/solve/methods.hpp"

namespace voxray {
namespace {

/// How many pixels a voxel covers along a row and along a column, whichever is fewer.
double pixels_per_voxel(const Scene& scene) {
  const Pose& pose = scene.poses[scene.views() / 2];
  const double depth = spot_of(pose, scene.optics, scene.anchor).depth;
  const double column = norm(pose.u) / (scene.optics == Optics::arc ? pose.arc_pitch : 1);
  return depth > 0 ? 1 / (depth * std::max(column, norm(pose.v))) : 1;
}

}  // namespace

Index pixel_step(const Scene& scene, Index bin) {
  return std::max<Index>(1, std::lround(static_cast<double>(bin) * pixels_per_voxel(scene) / 1.5));
}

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

Task Task::of_row(Index row, Index most_views, Index bin, Index iterations) const {
  const Geometry& geometry = projector.geometry();
  const Grid& grid = projector.grid();
  // A single slice that is so thick that the rays never leave its middle.
  const double stretch = 1e3 * static_cast<double>(grid.shape()[0] + geometry.rows());
  Shape shape{1, ceil_div(grid.shape()[1], bin), ceil_div(grid.shape()[2], bin)};
  std::array<double, 3> voxel = grid.voxel();
  voxel[0] *= stretch;
  for (const int axis : {1, 2})
    voxel[axis] *= static_cast<double>(grid.shape()[axis]) / static_cast<double>(shape[axis]);
  const Index column_step = bin > 1 ? pixel_step(make_scene(geometry, grid), bin) : 1;
  return thinned(row, {ceil_div(geometry.views(), most_views), std::lround(stretch), column_step}, iterations,
                 Grid(shape, voxel, grid.center(), grid.axes()));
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
