#include "recon/solve/problem.hpp"

#include <utility>

#include "core/fail.hpp"
#include "recon/solve/long_object.hpp"
#include "recon/solve/overview.hpp"
#include "voxray/fbp.hpp"

namespace voxray {
namespace {

/// Throws unless every element is finite and at least `least`. `first` holds the caller's indices of element 0.
void require_valid(Queue& queue, ConstArrayView array, double least, std::string_view rule,
                   const std::array<const char*, 3>& axes, const Shape& first) {
  const Tally invalid = with_real(
      array.dtype, [&]<class T>(T) { return queue.reduce(array.shape, FindInvalid<T>{array, static_cast<T>(least)}); });
  if (invalid.sum == 0) return;
  const auto at = static_cast<Index>(invalid.low);
  const Shape& shape = array.shape;
  fail<InvalidArgument>("{}, but {} of the values are not; the first is at {} {}, {} {}, {} {}", rule, invalid.sum,
                        axes[0], first[0] + at / shape[2] / shape[1], axes[1], first[1] + at / shape[2] % shape[1],
                        axes[2], first[2] + at % shape[2]);
}

class Loader {
 public:
  Loader(Workspace& space, const SolveLayout& layout) : space_(space), queue_(space.queue()), layout_(layout) {}

  /// The part that is solved, in the caller's order of views.
  Array rays(ConstArrayView given) const {
    Array array = space_.projections();
    space_.copy(array, given.part(0, layout_.views).part(1, layout_.rows));
    return array;
  }

  void require_rays(ConstArrayView array, double least, std::string_view rule) const {
    require_valid(queue_, array, least, rule, {"view", "row", "column"}, {layout_.views.begin, layout_.rows.begin, 0});
  }

  /// Puts the views in the order of the subsets, with the help of `spare`.
  void reorder(Array& array, Array& spare) const {
    if (!array.data || layout_.subsets.size() == 1) return;
    Index at = 0;
    for (const Range bundle : layout_.order) {
      convert(queue_, spare.part(0, {at, at + bundle.size()}), array.part(0, bundle));
      at += bundle.size();
    }
    std::swap(array, spare);
  }

  /// `write` fills the grid's own voxels. The margins repeat its faces.
  Array volume(std::string_view rule, const std::function<void(ArrayView)>& write) const {
    Array array = space_.volume(0);
    write(layout_.margins.within(array));
    require_valid(queue_, layout_.margins.within(array), -HUGE_VAL, rule, {"z", "y", "x"}, {});
    const Index below = layout_.margins.below, above = layout_.margins.above, sides = layout_.margins.sides;
    for (const int axis : {0, 1, 2}) {
      const Index size = array.shape[axis], first = axis == 0 ? below : sides, end = size - (axis == 0 ? above : sides);
      for (const auto& [margin, face] : {std::pair{Range{0, first}, first}, {Range{end, size}, end - 1}}) {
        ConstArrayView repeated = array.part(axis, {face, face + margin.size()});
        repeated.strides[axis] = 0;
        convert(queue_, array.part(axis, margin), repeated);
      }
    }
    return array;
  }

  Array volume(std::string_view rule, ConstArrayView given) const {
    return volume(rule, [&](ArrayView to) { space_.copy(to, given); });
  }

 private:
  Workspace& space_;
  Queue& queue_;
  const SolveLayout& layout_;
};

}  // namespace

void keep_rays_through_grid(Problem& problem, Margins margins) {
  Workspace& space = problem.space;
  const Array grid = space.volume(0);
  fill(space.queue(), margins.within(grid), 1);
  space.project(grid, space.all_views(), problem.projected);
  if (!problem.weights.data) problem.weights = space.projections(1);
  with_real(grid.dtype, [&]<class T>(T) {
    space.queue().map(problem.weights.shape, Blank<T>{problem.weights, problem.projected});
  });
}

Problem load_problem(Workspace& space, const SolveLayout& layout, const Task& task) {
  const Loader load(space, layout);
  const SolveOptions& options = task.options;
  Queue& queue = space.queue();
  Problem problem{.space = space,
                  .subsets = layout.subsets,
                  .data = load.rays(task.data),
                  .lower = options.lower.value_or(-HUGE_VAL),
                  .upper = options.upper.value_or(HUGE_VAL)};
  const DType dtype = problem.data.dtype;
  if (options.weights) {
    problem.weights = load.rays(*options.weights);
    load.require_rays(problem.weights, 0, "weights must be finite and not negative");
    with_real(dtype, [&]<class T>(T) { queue.map(problem.data.shape, Blank<T>{problem.data, problem.weights}); });
  }
  load.require_rays(problem.data, -HUGE_VAL,
                    options.weights ? "the line integrals must be finite wherever weights is not zero"
                                    : "the line integrals must be finite");
  problem.projected = space.projections();
  load.reorder(problem.data, problem.projected);
  load.reorder(problem.weights, problem.projected);
  // The others would pile matter up in the corners of the side margins.
  if (layout.margins.drop_rays()) keep_rays_through_grid(problem, layout.margins);
  problem.data_squares = space.moments(problem.data, problem.weights).second_sum;
  if (layout.margins.beyond > 0) subtract_surroundings(problem, layout, task);

  if (options.initial) {
    problem.x = load.volume("initial must be finite", *options.initial);
  } else if (options.start == Start::fbp) {
    problem.x = load.volume("the filtered back-projection to start from must be finite", [&](ArrayView to) {
      queue.finish();
      fbp(task.data, task.projector.geometry(), task.projector.grid(), to, {}, space.execution());
    });
  } else {
    if (!problem.x.data) problem.x = coarse_start(space, layout, task);
    problem.starts_solved = problem.x.data != nullptr;
  }
  if (!problem.x.data) {
    problem.x = space.volume(0);
    problem.flat = seed(problem, layout, task);
    problem.starts_at_zero = problem.flat.size() == problem.x.shape[0] && problem.lower <= 0 && problem.upper >= 0;
  }
  if (options.mask) problem.mask = load.volume("mask must be finite", *options.mask);
  if (options.mask || options.lower || options.upper)
    with_real(dtype, [&]<class T>(T) {
      if (options.mask) queue.map(problem.x.shape, Binarize<T>{problem.mask});
      queue.map(problem.x.shape, Constrain<T>{problem.x, space.or_ones(problem.mask), problem.bounds<T>()});
    });
  return problem;
}

}  // namespace voxray
