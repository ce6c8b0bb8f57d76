#include "recon/solve/problem.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "core/fail.hpp"
#include "recon/solve/long_object.hpp"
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
  Loader(Workspace& space, const Layout& layout, Index grid_slices)
      : space_(space),
        queue_(space.queue()),
        layout_(layout),
        inner_{-layout.slices.begin, grid_slices - layout.slices.begin} {}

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
    for (Index i = 0; i < array.shape[0]; ++i)
      convert(queue_, spare.part(0, {i, i + 1}), array.part(0, {layout_.order[i], layout_.order[i] + 1}));
    std::swap(array, spare);
  }

  /// `write` fills the grid's own slices. Those beyond repeat its ends.
  Array volume(std::string_view rule, const std::function<void(ArrayView)>& write) const {
    Array array = space_.volume();
    write(array.part(0, inner_));
    require_valid(queue_, array.part(0, inner_), -HUGE_VAL, rule, {"z", "y", "x"}, {});
    for (const auto& [beyond, end] :
         {std::pair{Range{0, inner_.begin}, inner_.begin}, {Range{inner_.end, array.shape[0]}, inner_.end - 1}}) {
      ConstArrayView repeated = array.part(0, {end, end + beyond.size()});
      repeated.strides[0] = 0;
      if (!beyond.empty()) convert(queue_, array.part(0, beyond), repeated);
    }
    return array;
  }

  Array volume(std::string_view rule, ConstArrayView given) const {
    return volume(rule, [&](ArrayView to) { space_.copy(to, given); });
  }

 private:
  Workspace& space_;
  Queue& queue_;
  const Layout& layout_;
  Range inner_;
};

/// Each subset also costs a pass over the volume, which is a tenth of the work of 64 views. A few subsets are worth
/// that whatever their size.
Index default_subsets(Index views) {
  return std::clamp<Index>(std::max(views / 64, std::min<Index>(views / 5, 8)), 1, 32);
}

/// Subset s holds every `count`-th view from s on. They take their turns by the golden ratio, so that each lies far
/// from those just before it.
void make_subsets(Layout& layout, Index count) {
  const auto turn = [](Index i) { return std::fmod(static_cast<double>(i) * std::numbers::phi, 1.0); };
  std::vector<Index> by_turn(count), sequence(count);
  std::iota(by_turn.begin(), by_turn.end(), 0);
  std::ranges::sort(by_turn, {}, turn);
  for (Index subset = 0; subset < count; ++subset) sequence[by_turn[subset]] = subset;
  for (const Index subset : sequence) {
    const Index first = std::ssize(layout.order);
    for (Index view = subset; view < layout.views.size(); view += count) layout.order.push_back(view);
    layout.subsets.push_back({first, std::ssize(layout.order)});
  }
}

}  // namespace

Layout lay_out(const Scene& scene, bool below, bool above, const SolveOptions& options) {
  Layout layout{.views = {0, scene.views()}, .rows = {0, scene.rows}, .slices = {0, scene.volume[0]}};
  if (below || above) extend(layout, scene, below, above);
  const Index views = layout.views.size(), asked = options.subsets.value_or(default_subsets(views));
  make_subsets(layout, options.method == Method::sart || options.method == Method::mlem ? std::min(asked, views) : 1);
  return layout;
}

Scene Layout::scene_of(const Scene& whole) const {
  const Scene part = part_of(whole, slices, rows);
  Scene ordered = with_views(part, {});
  for (const Index view : order) ordered.poses.push_back(part.poses[views.begin + view]);
  return ordered;
}

Problem load_problem(Workspace& space, const Layout& layout, const Projector& projector, ConstArrayView data,
                     const SolveOptions& options) {
  const Loader load(space, layout, projector.grid().shape()[0]);
  Queue& queue = space.queue();
  Problem problem{.space = space,
                  .subsets = layout.subsets,
                  .data = load.rays(data),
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

  if (options.initial) {
    problem.x = load.volume("initial must be finite", *options.initial);
  } else if (options.start == Start::fbp) {
    problem.x = load.volume("the filtered back-projection to start from must be finite", [&](ArrayView to) {
      queue.finish();
      fbp(data, projector.geometry(), projector.grid(), to, {}, space.execution());
    });
  } else {
    problem.x = space.volume(0);
    problem.flat = seed_ends(space, layout, projector, data, options.weights, problem.x);
    problem.starts_at_zero = problem.flat.size() == layout.slices.size() && problem.lower <= 0 && problem.upper >= 0;
  }
  if (options.mask) problem.mask = load.volume("mask must be finite", *options.mask);
  with_real(dtype, [&]<class T>(T) {
    if (options.mask) queue.map(problem.x.shape, Binarize<T>{problem.mask});
    queue.map(problem.x.shape, Constrain<T>{problem.x,
                                            span_or_ones<T>(problem.mask),
                                            {static_cast<T>(problem.lower), static_cast<T>(problem.upper)}});
  });

  problem.projected = space.projections();
  load.reorder(problem.data, problem.projected);
  load.reorder(problem.weights, problem.projected);
  return problem;
}

}  // namespace voxray
