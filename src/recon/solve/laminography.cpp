#include "recon/solve/laminography.hpp"

#include <algorithm>

#include "core/math.hpp"
#include "recon/solve/layers.hpp"

namespace voxray {
namespace {

// Matter piles up at low frequencies, so a trial needs few views, voxels and iterations.
constexpr Index trial_views = 24, trial_slices = 16, trial_width = 32;
/// Fewer slices have no middle to compare the ends with.
constexpr Index least_slices = 6;
/// Each trial adds one slice in so many at an end.
constexpr Index growth = 5;
/// In widths of the grid. Trials take the most, or they would see what lies farther out as matter beyond the ends.
constexpr double usual_sides = 0.5, most_sides = 1.5;
/// Parts of a layer's level, up to which its detail may be the solver's error. A wide plate starts from its mean.
constexpr double faint_in_body = 0.25, faint_in_plate = 0.03;
/// Next to the usual layer, an outermost one reads up to 1.1 when the sample fits, and 1.3 to 1.6 with one layer more.
constexpr double piled_up = 1.25;
/// A sample that fits leaves about this misfit from coarse voxels, and up to 2.2 times less of its noise in more
/// slices.
constexpr double least_misfit = 5e-4, far_better = 2.5;

/// Only a sample's outline and detail show its depth. In a wide, flat one they are a small part, and show later.
Index trial_iterations(const Shape& grid) {
  return std::clamp<Index>(2 * std::min(grid[1], grid[2]) / std::max(grid[0], trial_slices), 10, 40);
}

/// The mean sine of the angle between the central ray and the slices.
double rise_of(const Scene& scene) {
  double sum = 0;
  for (const Pose& pose : scene.poses)
    sum += std::abs(
        unit(ray_through(pose, scene.optics, middle(scene.rows), middle(scene.columns)).along * scene.voxel).z);
  return sum / static_cast<double>(scene.views());
}

/// A quick solution with these margins, in coarse voxels.
class Trial {
 public:
  Trial(const Task& task, const Scene& scene, Margins margins, const Execution& execution);

  double misfit() const { return solution_.misfit; }

  /// The data cannot tell how deep a wide plate's mean lies, so only its detail piles up.
  bool piles_up(End end) const {
    const Layers layers(over_grid(), 0);
    if (coarse_.sides > 0) return layers.detail_exceeds(end, piled_up, faint_in_plate);
    return layers.detail_exceeds(end, piled_up, faint_in_body) || layers.relative_level(end) > piled_up;
  }
  bool piles_up() const { return piles_up(End::first) || piles_up(End::last) || a_side_exceeds(piled_up); }

  bool a_side_exceeds(double multiple) const { return brightest_side(solution_.volume) > multiple; }

  /// Whether the level drops just past the grid's end, as it does past a bright face of the sample.
  bool stops_with_grid(End end) const {
    const Layers layers(over_grid(), 0);
    const Index added = coarse_.at(end);
    return added > 0 && layers.level(end, added - 1) < 0.7 * layers.level(end, added);
  }

 private:
  ConstArrayView over_grid() const { return Margins{.sides = coarse_.sides}.within(solution_.volume); }

  Margins coarse_;
  RoughSolution solution_;
};

Trial::Trial(const Task& task, const Scene& scene, Margins margins, const Execution& execution) {
  const Grid& grid = task.projector.grid();
  const Shape& fine = grid.shape();
  const Index slices = fine[0] + margins.below + margins.above, width = std::min(fine[1], fine[2]) + margins.sides;
  const Index bin = std::max<Index>(1, std::min(slices / trial_slices, width / trial_width));
  Shape shape{};
  std::array<double, 3> voxel{};
  for (const int axis : {0, 1, 2}) {
    shape[axis] = ceil_div(fine[axis], bin);
    voxel[axis] = grid.voxel()[axis] * static_cast<double>(fine[axis]) / static_cast<double>(shape[axis]);
  }
  coarse_ = {ceil_div(margins.below * shape[0], fine[0]), ceil_div(margins.above * shape[0], fine[0]),
             ceil_div(margins.sides, bin)};
  const Index step = pixel_step(scene, bin);
  const Task few = task.thinned(0, {ceil_div(scene.views(), trial_views), step, step}, trial_iterations(fine),
                                Grid(shape, voxel, grid.center(), grid.axes()));
  solution_ = solve_roughly(few, coarse_, execution);
}

/// How far a ray runs sideways through so many slices, in voxels, up to a limit in widths of the grid.
Index side_margin(const Scene& scene, Index slices, double limit) {
  const double rise = rise_of(scene), height = static_cast<double>(slices) * scene.voxel.z;
  const double run = height * std::sqrt(1 - rise * rise) / rise / std::min(scene.voxel.x, scene.voxel.y);
  return std::lround(std::min(run + 2, limit * static_cast<double>(std::max(scene.volume[1], scene.volume[2]))));
}

/// The least margins with which no matter piles up. `alone` is the trial without any.
Margins margins_by_piles(const Task& task, const Scene& scene, const Trial& alone, const Execution& execution) {
  const Margins most = slices_crossed(scene);
  const Index lacking = std::max<Index>(0, ceil_div(least_slices - scene.volume[0], 2));
  Margins margins{std::min(lacking, most.below), std::min(lacking, most.above)};
  const auto slices = [&] { return scene.volume[0] + margins.below + margins.above; };
  Trial trial = lacking > 0 ? Trial(task, scene, margins, execution) : alone;
  const bool maybe_wider = trial.piles_up() && trial.a_side_exceeds(0.8);
  if (maybe_wider) {
    margins.sides = side_margin(scene, slices(), most_sides);
    trial = Trial(task, scene, margins, execution);
  }
  const Index first_step = std::max(lacking, ceil_div(scene.volume[0], growth));
  while (true) {
    const Margins before = margins;
    const Index step = ceil_div(slices(), growth);
    for (const End end : both_ends)
      if (trial.piles_up(end)) margins.at(end) = std::min(most.at(end), margins.at(end) + step);
    if (margins == before) break;
    if (maybe_wider) margins.sides = side_margin(scene, slices(), most_sides);
    trial = Trial(task, scene, margins, execution);
  }
  // A thin grid got its margins unasked, and more voxels may fit a little more of the noise. But many more slices,
  // which kept piling up, converge later.
  const bool grew_on = std::max(margins.below, margins.above) > 2 * first_step;
  if (alone.misfit() <= (lacking > 0 ? 1.4 : grew_on ? 0.7 : 1) * trial.misfit()) return {};
  for (const End end : both_ends)
    if (margins.at(end) <= first_step && trial.stops_with_grid(end)) margins.at(end) = 0;
  // Matter beyond the ends alone also brightens the sides of a grid that it fills.
  margins.sides = 0;
  if (!maybe_wider || (margins != Margins{} && !Trial(task, scene, margins, execution).piles_up())) return margins;
  margins.sides = side_margin(scene, slices(), usual_sides);
  const Index widest = side_margin(scene, slices(), most_sides);
  if (widest > margins.sides && Trial(task, scene, margins, execution).piles_up()) margins.sides = widest;
  return margins;
}

/// The part of the data's sum of squares that is noise.
double noise_share(const Sample& sample) {
  double squares = 0, pixels = 0;
  for (const float value : std::span(sample.images.as<float>(), static_cast<std::size_t>(count(sample.images.shape))))
    if (std::isfinite(value)) squares += std::pow(value, 2), ++pixels;
  return std::pow(sample.noise.deviation, 2) * pixels / squares;
}

}  // namespace

bool is_laminography(const Scene& scene) { return rise_of(scene) > std::sin(radians(15)); }

Margins margins_of_sample(const Task& task, const Scene& scene, const Sample& sample, const Execution& execution) {
  const Trial alone(task, scene, {}, execution);
  Margins margins = margins_by_piles(task, scene, alone, execution);
  if (margins.below + margins.above > 0 || scene.volume[0] < least_slices ||
      alone.misfit() < std::max(least_misfit, noise_share(sample) / 2))
    return margins;
  // At a steep tilt, matter from beyond the ends may spread through the slices. Then only the misfit shows it.
  double to_beat =
      std::min(alone.misfit(), margins.sides > 0 ? Trial(task, scene, margins, execution).misfit() : 1) / far_better;
  const Margins most = slices_crossed(scene);
  for (const Index steps : {1, 2}) {
    const Index added = steps * ceil_div(scene.volume[0], growth);
    const Margins thicker{std::min(added, most.below), std::min(added, most.above)};
    const Trial trial(task, scene, thicker, execution);
    if (trial.misfit() >= to_beat || (trial.stops_with_grid(End::first) && trial.stops_with_grid(End::last))) continue;
    margins = thicker;
    to_beat = trial.misfit();
  }
  return margins;
}

}  // namespace voxray
