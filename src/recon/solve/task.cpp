#include "recon/solve/task.hpp"

#include "core/math.hpp"
#include "recon/solve/methods.hpp"
#include "voxray/conversions.hpp"

namespace voxray {
namespace {

/// A task's problem in float, in a workspace of its own.
struct Loaded {
  Loaded(const Task& task, Margins margins, Workspace::Needs needs, const Execution& execution)
      : layout(make_scene(task.projector.geometry(), task.projector.grid()), margins, task.options),
        watch(execution.monitor, ""),
        space(layout.scene, {}, DType::float32, needs, execution, std::array{task.data.place}, watch),
        problem(load_problem(space, layout, task)) {}

  SolveLayout layout;
  Watch watch;
  Workspace space;
  Problem problem;
};

}  // namespace

Grid binned(const Grid& grid, const Shape& bins) {
  Shape shape{};
  std::array<double, 3> voxel = grid.voxel();
  for (const int axis : {0, 1, 2}) {
    shape[axis] = ceil_div(grid.shape()[axis], bins[axis]);
    voxel[axis] *= static_cast<double>(grid.shape()[axis]) / static_cast<double>(shape[axis]);
  }
  return {shape, voxel, grid.center(), grid.axes()};
}

std::array<double, 2> pixel_in_voxels(const Scene& scene) {
  const Pose& pose = scene.poses[scene.views() / 2];
  const double depth = spot_of(pose, scene.optics, scene.anchor).depth;
  if (!(depth > 0)) return {1, 1};
  return {depth * norm(pose.v), depth * norm(pose.u) / (scene.optics == Optics::arc ? pose.arc_pitch : 1)};
}

Shape voxels_per_pixel(const Scene& scene) {
  const auto [row, column] = pixel_in_voxels(scene);
  const Index across = std::max<Index>(1, std::lround(column));
  return {is_planar(scene) ? 1 : std::max<Index>(1, std::lround(row)), across, across};
}

Index pixel_step(Index bin, double pixel) {
  return std::max<Index>(1, std::lround(static_cast<double>(bin) / pixel / 1.5));
}

Task Task::thinned(const Shape& first, const Shape& steps, Index iterations, const Grid& grid) const {
  const auto thin = [&](ConstArrayView array) {
    for (const int axis : {0, 1, 2}) {
      array = array.part(axis, {first[axis], array.shape[axis]});
      array.shape[axis] = ceil_div(array.shape[axis], steps[axis]);
      if (array.shape[axis] > 1) array.strides[axis] *= steps[axis];
    }
    return array;
  };
  const ConstArrayView some = thin(data);
  const auto drift = [&](int axis) {
    return middle(data.shape[axis]) - static_cast<double>(first[axis]) -
           middle(some.shape[axis]) * static_cast<double>(steps[axis]);
  };
  const Geometry all = shifted(projector.geometry(), std::array{Shift{drift(1), drift(2)}});
  std::vector<View> views;
  for (Index i = first[0]; i < all.views(); i += steps[0]) {
    View view = all.vectors()[i];
    view.row_step = static_cast<double>(steps[1]) * view.row_step;
    view.column_step = static_cast<double>(steps[2]) * view.column_step;
    views.push_back(view);
  }
  return {{Geometry::from_vectors(std::move(views), {some.shape[1], some.shape[2]}, all.beam(), all.detector()), grid},
          some,
          {.iterations = iterations,
           .weights = options.weights ? std::optional(thin(*options.weights)) : std::nullopt,
           .extend = Extend::never}};
}

Task Task::of_row(Index row, Index most_views, Index bin, Index iterations) const {
  const Geometry& geometry = projector.geometry();
  const Grid& grid = projector.grid();
  // A single slice that is so thick that the rays never leave its middle.
  const double stretch = 1e3 * static_cast<double>(grid.shape()[0] + geometry.rows());
  const auto [height, depth, width] = grid.voxel();
  const Grid slice({1, grid.shape()[1], grid.shape()[2]}, std::array{stretch * height, depth, width}, grid.center(),
                   grid.axes());
  const Index column_step = bin > 1 ? pixel_step(bin, pixel_in_voxels(make_scene(geometry, grid))[1]) : 1;
  return thinned({0, row, 0}, {ceil_div(geometry.views(), most_views), std::lround(stretch), column_step}, iterations,
                 binned(slice, {1, bin, bin}));
}

RoughSolution solve_roughly(const Task& task, Margins margins, const Execution& execution, bool steady) {
  Workspace::Needs needs = needs_of(task.options, margins);
  if (steady) needs.volumes += *task.options.iterations;
  Loaded loaded(task, margins, needs, execution);
  Problem& problem = loaded.problem;
  const std::unique_ptr<Solver> solver =
      steady ? start_steady_cgls(problem) : start_solver(problem, task.options, task.noise);
  RoughSolution solution{Array(problem.x.shape), 0};
  for (Index i = 0; i < task.options.iterations; ++i) solution.misfit = solver->iterate() / problem.data_squares;
  loaded.space.copy(solution.volume, problem.x);
  return solution;
}

double misfit_of(ConstArrayView volume, const Task& task, Margins margins, const Execution& execution) {
  Loaded loaded(task, margins, {.volumes = 2, .projections = 3}, execution);
  Workspace& space = loaded.space;
  Problem& problem = loaded.problem;
  if (!margins.drop_rays()) keep_rays_through_grid(problem, margins);
  space.copy(problem.x, volume);
  space.project(problem.x, space.all_views(), problem.projected);
  add_to(space.queue(), problem.projected, -1, problem.data);
  return space.moments(problem.projected, problem.weights).second_sum /
         space.moments(problem.data, problem.weights).second_sum;
}

}  // namespace voxray
