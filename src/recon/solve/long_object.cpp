#include "recon/solve/long_object.hpp"

#include <algorithm>

#include "core/math.hpp"
#include "geometry/footprint.hpp"
#include "recon/solve/ends.hpp"
#include "recon/solve/laminography.hpp"
#include "recon/solve/overview.hpp"
#include "recon/solve/sides.hpp"

namespace voxray {
namespace {

// A seed needs the coarse structure only.
constexpr Index most_seed_views = 180, seed_iterations = 10;
/// In slices of fewer voxels, chance passes for matter beyond the ends.
constexpr Index least_area = 200;

/// A quick 2-D solution of one detector row, with the side margins, in float on the host.
Array solve_row(const Task& task, Index row, Margins margins, const Execution& execution) {
  margins.below = margins.above = 0;
  return solve_roughly(task.of_row(row, most_seed_views, 1, seed_iterations), margins, execution, true).volume;
}

/// The row on which the middle of a slice lands, or the nearest. A helix has none.
std::optional<Index> row_of(const Scene& scene, double slice) {
  Interval rows;
  for (const Pose& pose : scene.poses)
    rows.include(spot_of(pose, scene.optics, {scene.anchor.x, scene.anchor.y, slice}).row);
  if (rows.high - rows.low > 0.1 * static_cast<double>(scene.rows)) return {};
  return std::lround(std::clamp((rows.low + rows.high) / 2, 0.0, static_cast<double>(scene.rows - 1)));
}

/// Near each extended end, the object that would give that end's row of the data if it did not change along z. It takes
/// the place of `before`, which is what x holds, or empty for zeros. Returns the slices in between.
Range seed_ends(const Workspace& space, const SolveLayout& layout, const Task& task, ArrayView x, const Array& before) {
  const Index slices = task.projector.grid().shape()[0];
  Range between{0, x.shape[0]};
  for (const End end : both_ends) {
    const bool last = end == End::last;
    const Index added = layout.margins.at(end);
    const auto row = row_of(space.scene(), static_cast<double>(last ? x.shape[0] - 1 - added : added));
    if (added == 0 || !row) continue;
    const Array seed = space.queue().allocate({1, x.shape[1], x.shape[2]}, x.dtype);
    space.copy(seed, solve_row(task, layout.rows.begin + *row, layout.margins, space.execution()));
    // The rays that cross the added slices reach about as far into the grid. Past there the seed fades out; in the
    // middle of a thin grid, into the other end's.
    const double half_way = static_cast<double>(2 * added + std::min(4 * added, slices)) / 2;
    const auto fade = static_cast<double>(std::min(2 * added, ceil_div(slices, 5)));
    for (Index depth = 0; depth < x.shape[0]; ++depth) {
      const double part = std::min(1.0, 0.5 + (half_way - static_cast<double>(depth) - 0.5) / fade);
      if (part <= 0) break;
      const Index z = last ? x.shape[0] - 1 - depth : depth;
      add_to(space.queue(), x.part(0, {z, z + 1}), part, seed);
      if (before.data) add_to(space.queue(), x.part(0, {z, z + 1}), -part, before.part(0, {z, z + 1}));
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

/// In each voxel, the mean attenuation along the rays that cross it. Unlike a back-projection, this is no fainter where
/// fewer views see it. Given an outline, which it spoils, the mean is the factor by which the data exceed that. The
/// result is left in x, and a copy is returned.
Array seed_mean(const Problem& problem, const Array& outline) {
  Workspace& space = problem.space;
  Queue& queue = space.queue();
  const Array &rays = problem.projected, &coverage = problem.x;
  Array mean = space.volume(1);
  with_real(mean.dtype, [&]<class T>(T) {
    const Vec3 voxel = space.scene().voxel;
    if (outline.data) {
      // Its level becomes 1, and nothing is ruled out.
      const Tally moments = space.moments(outline);
      add_to(queue, outline, (moments.second_sum > 0 ? moments.sum / moments.second_sum : 1) - 1, outline);
      add_to(queue, outline, 0.01, mean);
    }
    space.project(outline.data ? outline : mean, space.all_views(), rays);
    queue.map(rays.shape,
              Invert<T>{rays, space.or_ones(problem.weights), static_cast<T>(std::min(voxel.x, voxel.y)), 0});
    queue.map(rays.shape, Multiply<T>{rays, rays, problem.data});
    space.backproject(rays, space.all_views(), mean);
    if (!problem.weights.data) fill(queue, rays, 1);
    space.backproject(problem.weights.data ? problem.weights : rays, space.all_views(), coverage);
    const auto nothing = static_cast<T>(1e-6 * space.moments(coverage).sum / static_cast<double>(count(mean.shape)));
    queue.map(mean.shape, Invert<T>{coverage, mean, nothing, nothing});
    if (outline.data) queue.map(mean.shape, Multiply<T>{coverage, coverage, outline});
    convert(queue, mean, coverage);
  });
  return mean;
}

}  // namespace

Margins margins_for(const Task& task, const Scene& scene, const Sample& sample, const Execution& execution) {
  if (task.options.extend == Extend::never) return {};
  const bool always = task.options.extend == Extend::always;
  const bool can_tell = scene.volume[1] * scene.volume[2] >= least_area && sample.is_attenuation;
  const bool tilted = is_laminography(scene);
  try {
    if (tilted && !always) return can_tell ? margins_of_sample(task, scene, execution) : Margins{};
    Margins margins = can_tell && !tilted ? margins_beside(task, sample, execution) : Margins{};
    if (is_planar(scene)) return margins;
    Sample wider = sample;
    wider.scene = widened(sample.scene, margins.sides);
    const auto section = [&](Index row) { return solve_row(task, row, margins, execution); };
    for (const End end : both_ends)
      if (always || margins.beyond > 0 || (can_tell && object_passes(wider, end, section)))
        margins.at(end) = slices_crossed(scene, margins.sides).at(end);
    return margins;
  } catch (const InvalidArgument&) {
    return {};  // The whole problem will name the bad value, with its true indices.
  }
}

Range seed(const Problem& problem, const SolveLayout& layout, const Task& task) {
  const bool tilted = is_laminography(layout.scene);
  if (layout.margins.sides == 0)
    return tilted ? Range{0, problem.x.shape[0]} : seed_ends(problem.space, layout, task, problem.x, {});
  if (tilted)
    seed_plate(problem);
  else
    seed_ends(problem.space, layout, task, problem.x,
              seed_mean(problem, layout.margins.overfills ? guess_outline(problem, layout, task) : Array{}));
  return {};
}

}  // namespace voxray
