#include "recon/solve/long_object.hpp"

#include <algorithm>

#include "core/math.hpp"
#include "geometry/footprint.hpp"
#include "recon/solve/ends.hpp"
#include "recon/solve/laminography.hpp"

namespace voxray {
namespace {

// A seed needs the coarse structure only.
constexpr Index most_seed_views = 180, seed_iterations = 10;
/// In slices of fewer voxels, chance passes for matter beyond the ends.
constexpr Index least_area = 200;

/// A quick 2-D solution of one detector row, in float on the host.
Array solve_row(const Task& task, Index row, const Execution& execution) {
  const Geometry& geometry = task.projector.geometry();
  const Grid& grid = task.projector.grid();
  // A single slice that is so thick that the rays never leave its middle.
  const double stretch = 1e3 * static_cast<double>(grid.shape()[0] + geometry.rows());
  const auto [z, y, x] = grid.voxel();
  const Grid slice({1, grid.shape()[1], grid.shape()[2]}, {stretch * z, y, x}, grid.center(), grid.axes());
  const Shape steps{ceil_div(geometry.views(), most_seed_views), std::lround(stretch), 1};
  return solve_roughly(task.thinned(row, steps, seed_iterations, slice), {}, execution).volume;
}

/// The row on which the middle of a slice lands, or the nearest. A helix has none.
std::optional<Index> row_of(const Scene& scene, double slice) {
  Interval rows;
  for (const Pose& pose : scene.poses)
    rows.include(spot_of(pose, scene.optics, {scene.anchor.x, scene.anchor.y, slice}).row);
  if (rows.high - rows.low > 0.1 * static_cast<double>(scene.rows)) return {};
  return std::lround(std::clamp((rows.low + rows.high) / 2, 0.0, static_cast<double>(scene.rows - 1)));
}

/// Near each extended end, the object that would give that end's row of the data if it did not change along z. Returns
/// the slices in between.
Range seed_ends(const Workspace& space, const Layout& layout, const Task& task, ArrayView x) {
  const Index slices = task.projector.grid().shape()[0];
  Range between{0, x.shape[0]};
  for (const End end : both_ends) {
    const bool last = end == End::last;
    const Index added = layout.margins.at(end);
    const auto row = row_of(space.scene(), static_cast<double>(last ? x.shape[0] - 1 - added : added));
    if (added == 0 || !row) continue;
    const Array seed = space.queue().allocate({1, x.shape[1], x.shape[2]}, x.dtype);
    space.copy(seed, solve_row(task, layout.rows.begin + *row, space.execution()));
    // The rays that cross the added slices reach about as far into the grid. Past there the seed fades out; in the
    // middle of a thin grid, into the other end's.
    const double half_way = static_cast<double>(2 * added + std::min(4 * added, slices)) / 2;
    const auto fade = static_cast<double>(std::min(2 * added, ceil_div(slices, 5)));
    for (Index depth = 0; depth < x.shape[0]; ++depth) {
      const double part = std::min(1.0, 0.5 + (half_way - static_cast<double>(depth) - 0.5) / fade);
      if (part <= 0) break;
      const Index z = last ? x.shape[0] - 1 - depth : depth;
      add_to(space.queue(), x.part(0, {z, z + 1}), part, seed);
    }
    (last ? between.end : between.begin) += std::lround(last ? -half_way : half_way);
  }
  return between.empty() ? Range{} : between;
}

/// The uniform plate that gives the mean of the data.
void seed_plate(const Problem& problem) {
  Workspace& space = problem.space;
  fill(space.queue(), problem.x, 1);
  space.project(problem.x, space.all_views(), problem.projected);
  const double data = space.moments(problem.data, problem.weights).sum;
  const double lengths = space.moments(problem.projected, problem.weights).sum;
  fill(space.queue(), problem.x, lengths > 0 ? data / lengths : 0);
}

}  // namespace

Margins margins_for(const Task& task, const Scene& scene, const Sample& sample, const Execution& execution) {
  if (task.options.extend == Extend::never || is_planar(scene)) return {};
  if (task.options.extend == Extend::always) return slices_crossed(scene);
  if (scene.volume[1] * scene.volume[2] < least_area || !sample.is_attenuation) return {};
  try {
    if (is_laminography(scene)) return margins_of_sample(task, scene, execution);
    const auto section = [&](Index row) { return solve_row(task, row, execution); };
    Margins margins;
    for (const End end : both_ends)
      if (object_passes(sample, end, section)) margins.at(end) = slices_crossed(scene).at(end);
    return margins;
  } catch (const InvalidArgument&) {
    return {};  // The whole problem will name the bad value, with its true indices.
  }
}

Range seed(const Problem& problem, const Layout& layout, const Task& task) {
  if (layout.margins.sides > 0) {
    seed_plate(problem);
    return {};
  }
  if (is_laminography(layout.scene)) return {0, problem.x.shape[0]};
  return seed_ends(problem.space, layout, task, problem.x);
}

}  // namespace voxray
