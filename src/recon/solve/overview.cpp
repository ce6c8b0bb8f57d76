#include "recon/solve/overview.hpp"

#include <algorithm>
#include <vector>

#include "backend/common/plain_projection.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/ranges.hpp"
#include "recon/solve/laminography.hpp"
#include "recon/solve/methods.hpp"

namespace voxray {
namespace {

// An outline takes few voxels across the field of view and few views, but it settles slowly.
constexpr double outline_width = 24;
constexpr Index outline_views = 30, outline_iterations = 100;
/// The weight of its total variation, over the product of the data's typical value, a voxel's side and the views.
constexpr double outline_smoothing = 0.003;
/// The host holds so many voxels of an enlarged volume at a time.
constexpr Index most_staged = 1 << 22;

/// About the same middle, in voxels that are exactly so many times as large.
Grid covering(const Grid& grid, const Shape& bins) {
  Shape shape{};
  for (const int axis : {0, 1, 2}) shape[axis] = ceil_div(grid.shape()[axis], bins[axis]) * bins[axis];
  return binned(Grid(shape, grid.voxel(), grid.center(), grid.axes()), bins);
}

/// The solution of a task on a `covering` grid, as far around it as the margins of the fine grid say.
class Overview {
 public:
  Overview(const Task& coarse, const Shape& bins, Margins fine, const Execution& execution)
      : bins_(bins),
        scene_(make_scene(coarse.projector.geometry(), coarse.projector.grid())),
        margins_{.sides = ceil_div(fine.sides + fine.beyond, bins[1]),
                 .all_rays = fine.all_rays,
                 .overfills = fine.overfills} {
    for (const End end : both_ends)
      if (fine.at(end) > 0) margins_.at(end) = slices_crossed(scene_, margins_.sides).at(end);
    volume_ = solve_roughly(coarse, margins_, execution).volume;
  }

  /// Interpolated at the voxels of the layout.
  Array enlarged(const Workspace& space, const SolveLayout& layout) const;

  /// The coarse task must have had all the views and pixels.
  void project(const Workspace& space, const SolveLayout& layout, ArrayView to) const {
    space.queue().finish();
    Pair(layout.arranged(scene_, margins_), {}).project(volume_, to, space.execution());
  }

 private:
  Shape bins_;
  Scene scene_;  ///< Without the margins.
  Margins margins_;
  Array volume_;
};

Array Overview::enlarged(const Workspace& space, const SolveLayout& layout) const {
  const Shape& shape = layout.scene.volume;
  // The two grids share their middle.
  const auto coarse = [&](int axis, Index at) {
    const auto from_middle = [&](const Shape& size, Margins margins) {
      return middle(size[axis]) + (axis == 0 ? static_cast<double>(margins.below - margins.above) / 2 : 0);
    };
    const double index =
        (static_cast<double>(at) - from_middle(shape, layout.margins)) / static_cast<double>(bins_[axis]) +
        from_middle(volume_.shape, margins_);
    return std::clamp(index, 0.0, static_cast<double>(volume_.shape[axis] - 1));
  };
  std::vector<double> columns(shape[2]);
  for (Index i = 0; i < shape[2]; ++i) columns[i] = coarse(2, i);
  const Span<const float> from(volume_);
  Array result = space.volume();
  for (const Range slices : split({0, shape[0]}, std::max<Index>(1, most_staged / shape[1] / shape[2]))) {
    const Array staged({slices.size(), shape[1], shape[2]});
    const Span<float> to(staged);
    parallel_for(slices.size() * shape[1], [&](Index line) {
      const Index k = line / shape[1], j = line % shape[1];
      const double z = coarse(0, slices.begin + k), y = coarse(1, j);
      const auto slice = static_cast<Index>(z);
      std::vector<double> values(from.columns + 1);
      for (Index i = 0; i < from.columns; ++i)
        values[i] = std::lerp(plain::bilinear(from, slice, y, static_cast<double>(i)),
                              plain::bilinear(from, slice + 1, y, static_cast<double>(i)), z - std::floor(z));
      for (Index i = 0; i < shape[2]; ++i) {
        const auto left = static_cast<Index>(columns[i]);
        to(k, j, i) = static_cast<float>(values[left] +
                                         (columns[i] - static_cast<double>(left)) * (values[left + 1] - values[left]));
      }
    });
    space.copy(result.part(0, slices), staged);
  }
  return result;
}

/// Total variation is summed over voxels, so its weight goes with their largest face.
double face_area(const Grid& grid, bool planar) {
  const auto [z, y, x] = grid.voxel();
  return z * y * x / std::min({planar ? HUGE_VAL : z, y, x});
}

/// The same method on all the data, in voxels of a pixel's size.
Overview at_pixel_size(const Workspace& space, const SolveLayout& layout, const Task& task) {
  const Shape bins = voxels_per_pixel(layout.scene);
  const Grid &fine = task.projector.grid(), grid = covering(fine, bins);
  SolveOptions options = task.options;
  options.mask = options.initial = std::nullopt;
  options.start = Start::flat;
  options.extend = Extend::never;
  // A larger number is there for a tolerance or a callback to cut short.
  const Index usual = info_of(options.method).iterations;
  options.iterations = std::min(options.iterations.value_or(usual), 4 * usual);
  const bool planar = layout.scene.volume[0] == 1;
  if (options.tv_weight) *options.tv_weight *= face_area(grid, planar) / face_area(fine, planar);
  return {{{task.projector.geometry(), grid}, task.data, options, task.noise}, bins, layout.margins, space.execution()};
}

}  // namespace

Array guess_outline(const Problem& problem, const SolveLayout& layout, const Task& task) {
  const Scene& scene = layout.scene;
  const auto [row, column] = pixel_in_voxels(scene);
  const Index bin = std::max<Index>(1, std::lround(static_cast<double>(scene.columns) * column / outline_width));
  const double side = static_cast<double>(bin) * std::min(scene.voxel.x, scene.voxel.y);
  const Shape bins{std::clamp<Index>(std::lround(side / scene.voxel.z), 1, task.projector.grid().shape()[0]), bin, bin};
  const Index slice = task.projector.grid().shape()[0] / 2;
  const Index seeing =
      views_reached(make_scene(task.projector.geometry(), task.projector.grid()), {slice, slice + 1}).size();
  const Shape steps{std::max<Index>(1, seeing / outline_views),
                    std::min(pixel_step(bins[0], row), ceil_div(layout.rows.size(), 2)), pixel_step(bin, column)};
  Task coarse = task.thinned({0, (layout.rows.begin + layout.rows.size() / 2) % steps[1], 0}, steps, outline_iterations,
                             covering(task.projector.grid(), bins));
  const double rays = problem.weights.data ? problem.space.moments(problem.weights).sum
                                           : static_cast<double>(count(problem.data.shape));
  const auto views = static_cast<double>(seeing) / static_cast<double>(steps[0]);
  coarse.options.method = Method::tv;
  coarse.options.lower = 0;
  coarse.options.tv_weight = outline_smoothing * std::sqrt(problem.data_squares / rays) * side * views;
  Margins margins = layout.margins;
  margins.overfills = false;  // This is the guess that it would start from.
  try {
    return Overview(coarse, bins, margins, problem.space.execution()).enlarged(problem.space, layout);
  } catch (const InvalidArgument&) {
    return {};  // The thicker slices met a bad value in a row that the problem does not use.
  }
}

Array coarse_start(const Workspace& space, const SolveLayout& layout, const Task& task) {
  if (task.options.extend == Extend::never || task.options.method == Method::tv || is_laminography(layout.scene) ||
      count(voxels_per_pixel(layout.scene)) == 1)
    return {};
  try {
    return at_pixel_size(space, layout, task).enlarged(space, layout);
  } catch (const InvalidArgument&) {
    return {};  // As for an outline.
  }
}

void subtract_surroundings(Problem& problem, const SolveLayout& layout, const Task& task) {
  Workspace& space = problem.space;
  const Overview overview = at_pixel_size(space, layout, task);
  overview.project(space, layout, problem.projected);
  add_to(space.queue(), problem.data, -1, problem.projected);
  // What voxels of a pixel's size leave is mostly noise. The margins hold only a part of each ray, and take their
  // share.
  const auto width = static_cast<double>(layout.scene.volume[2]);
  const double share = problem.share = width / (width + 2 * static_cast<double>(layout.margins.beyond));
  problem.squares_set_aside = (1 - share * share) * space.moments(problem.data, problem.weights).second_sum;
  add_to(space.queue(), problem.data, share - 1, problem.data);
  problem.x = overview.enlarged(space, layout);
  space.project(problem.x, space.all_views(), problem.projected);
  add_to(space.queue(), problem.data, 1, problem.projected);
}

}  // namespace voxray
