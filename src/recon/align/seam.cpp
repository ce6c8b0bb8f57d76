// The first views of a full turn follow on from its last ones. The step over that seam is as long as the others unless
// the last view repeats the first, or an image at one end is lost.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "core/math.hpp"
#include "core/parallel.hpp"
#include "recon/align/align.hpp"
#include "recon/align/pyramid.hpp"

namespace voxray {
namespace {

/// Read from each end of the scan: the last ones and then the first, so the seam is in their middle.
constexpr Index end_views = 6;
/// In a turn of fewer views, those span too wide an angle for the images to change steadily, and fewer are read.
constexpr Index least_steady_views = 80, fewer_end_views = 3;

using Image = std::vector<float>;
/// As many views from before a gap as from after it.
using Ends = std::vector<Image>;

/// The sum of `term(i)` over the pixels, in several parts side by side, so that the loop vectorises.
template <class Term>
double sum_over(const Image& image, const Term& term) {
  constexpr std::size_t ways = 16;
  std::array<float, ways> sums{};
  std::size_t i = 0;
  for (; i + ways <= image.size(); i += ways) {
#pragma GCC unroll 4
    for (std::size_t way = 0; way < ways; ++way) sums[way] += term(i + way);
  }
  for (; i < image.size(); ++i) sums[0] += term(i);
  return std::reduce(sums.begin(), sums.end(), 0.0);
}

double dot(const Image& a, const Image& b) {
  return sum_over(a, [&](std::size_t i) { return a[i] * b[i]; });
}

Image plus(Image a, double times, const Image& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += static_cast<float>(times) * b[i];
  return a;
}

/// Never zero, as it divides a dot product to tell how many times another image holds this one.
double squared_size(const Image& image) { return dot(image, image) + 1e-30; }

/// Three weights applied along rows of this width. The outermost columns are only multiplied by `edge`.
Image filtered(const Image& image, Index width, std::array<float, 3> weights, float edge) {
  Image result(image.size());
  for (Index i = 1; i + 1 < std::ssize(image); ++i)
    result[i] = weights[0] * image[i - 1] + weights[1] * image[i] + weights[2] * image[i + 1];
  for (Index start = 0; start < std::ssize(image); start += width)
    for (const Index i : {start, start + width - 1}) result[i] = edge * image[i];
  return result;
}

Image derivative(const Image& image, Index width) { return filtered(image, width, {-0.5, 0, 0.5}, 0); }

/// The slopes along the rows, so that brightness does not matter.
Ends slopes_in(const Level& level) {
  Ends ends(level.images.shape[0]);
  parallel_for(std::ssize(ends), [&](Index view) {
    const Index width = level.columns() - 1;
    ends[view].resize(level.rows() * width);
    for (Index row = 0; row < level.rows(); ++row) {
      const float* line = level.images.as<float>() + (view * level.rows() + row) * level.columns();
      std::transform(line + 1, line + 1 + width, line, &ends[view][row * width], std::minus{});
    }
  });
  return ends;
}

/// A stage drifts sideways during a scan. Moves both ends of the scan half of the way back.
void undo_drift(Ends& ends, Index width) {
  const Index first = std::ssize(ends) / 2, last = first - 1;
  const Image step = plus(ends[first], -1, ends[last]), sum = plus(ends[first], 1, ends[last]);
  const Image shift = derivative(sum, width);
  const double half = std::clamp(dot(step, shift) / squared_size(shift), -0.75, 0.75);
  for (Index view = 0; view < std::ssize(ends); ++view) {
    const auto move = static_cast<float>(view < first ? half : -half);
    ends[view] = filtered(ends[view], width, {move * (move - 1) / 2, 1 - move * move, move * (move + 1) / 2}, 1);
  }
}

/// What the views have in common is taken out. So are a change in its contrast, as when a sample dries or a beam
/// hardens, and what is left of the drift.
Ends changes_in(Ends ends, Index width) {
  for (int pass = 0; pass < 2; ++pass) undo_drift(ends, width);
  Image mean(ends[0].size());
  for (const Image& image : ends) mean = plus(std::move(mean), 1.0 / std::size(ends), image);
  const Image shift = derivative(mean, width);
  std::array unwanted{shift, mean, derivative(derivative(shift, width), width)};
  std::array<double, unwanted.size()> sizes{};
  // Takes out the first few, which are at right angles to one another by then.
  const auto take_out = [&](std::size_t count, Image& image) {
    for (std::size_t n = 0; n < count; ++n) {
      const double share = dot(image, unwanted[n]) / sizes[n];
      image = plus(std::move(image), -share, unwanted[n]);
    }
  };
  for (std::size_t n = 0; n < unwanted.size(); ++n) {
    take_out(n, unwanted[n]);
    sizes[n] = squared_size(unwanted[n]);
  }
  for (Image& image : ends) {
    image = plus(std::move(image), -1, mean);
    take_out(unwanted.size(), image);
  }
  return ends;
}

double squared_distance(const Image& a, const Image& b) {
  return sum_over(a, [&](std::size_t i) { return (b[i] - a[i]) * (b[i] - a[i]); });
}

/// The squared sizes of the changes over the seam, and over one step and two on each side of it. Turning can look much
/// like drift, so each pair of views has its own drift taken out, as the seam's must.
struct Changes {
  double seam = 0, before = 0, after = 0, two_before = 0, two_after = 0;
  /// At sharp edges a little of a drift remains, and would pass for a step that is smaller still.
  double least_step = 0;

  Changes(const Ends& slopes, Index width) {
    const Index first = std::ssize(slopes) / 2, last = first - 1;
    const std::array<std::tuple<double&, Index, Index>, 5> pairs{{{seam, last, first},
                                                                  {before, last - 1, last},
                                                                  {after, first, first + 1},
                                                                  {two_before, last - 2, last},
                                                                  {two_after, first, first + 2}}};
    parallel_for(std::ssize(pairs), [&](Index n) {
      const auto& [size, from, to] = pairs[n];
      const Ends both = changes_in({slopes[from], slopes[to]}, width);
      size = squared_distance(both[0], both[1]);
    });
    least_step = 0.015 * (squared_distance(slopes[last], slopes[first]) - seam);
  }
};

/// What remains of a drift only adds to the change over the seam. So a view counts as lost only if the steps are this
/// many times `least_step`.
constexpr double margin_for_loss = 10;

/// For views far apart: the change over the seam is as large as that over so many steps beside it.
std::optional<int> steps_by_size(const Changes& changes, Index pixels) {
  // Five standard deviations of what noise alone does to the ratio of two sizes.
  const double clear = std::exp(-15 / std::sqrt(static_cast<double>(pixels)));
  const auto [least, most] = std::minmax(changes.before, changes.after);
  const double seam = changes.seam, one = (least + most) / 2, two = (changes.two_before + changes.two_after) / 2;
  if (seam < std::min(0.3, clear) * least) return 0;
  if (one < changes.least_step || one > std::min(0.7, clear) * two) return {};
  if (one - seam > (two - one) / 6) return {};  // Nearer to noise alone than to a step.
  const double steps = 1 + std::log(seam / one) / std::log(two / one);
  if (std::abs(steps - 1) < 0.35) return 1;
  const bool stands_out = most < std::min(0.5, clear) * seam && one > margin_for_loss * changes.least_step;
  return stands_out && std::abs(steps - 2) < 0.35 ? 2 : std::optional<int>();
}

/// A line through the inner views on each side of the seam. Both have one slope, and the second is `jump` higher.
struct Progress {
  static constexpr Index side = end_views - 1;
  using Values = std::array<double, 2 * side>;
  static constexpr double spread = 2 * side * (side * side - 1) / 12.0;  ///< Of the views about their side's middle.
  /// The variance of `jump`, for each unit of `misfit`.
  static constexpr double gain = (2.0 / side + side * side / spread) / (2 * side - 3);

  double slope = 0, jump = 0, misfit = 0;

  explicit Progress(const Values& values) {
    const auto offset = [](Index n) { return static_cast<double>(n % side) - middle(side); };
    std::array<double, 2> means{};
    for (Index n = 0; n < 2 * side; ++n) {
      means[n / side] += values[n] / side;
      slope += values[n] * offset(n) / spread;
    }
    for (Index n = 0; n < 2 * side; ++n) misfit += std::pow(values[n] - means[n / side] - slope * offset(n), 2);
    jump = means[1] - means[0] - side * slope;
  }
};

/// For views whose steps are lost in noise: the change between the outermost two is clearer, and shows which way the
/// images move. The others go that way by the same amount at each step.
std::optional<int> steps_by_progress(const Ends& ends, double least_step) {
  constexpr std::size_t run = 6;  // Pixels that share their noise.
  const Image motion = plus(ends.back(), -1, ends.front());
  Progress::Values total{}, part{};
  double noise = 0;
  for (std::size_t i = 0; i + run <= motion.size(); i += run) {
    for (std::size_t n = 0; n < part.size(); ++n)
      total[n] += part[n] = std::inner_product(&motion[i], &motion[i] + run, &ends[n + 1][i], 0.F);
    noise += Progress(part).misfit;
  }
  const Progress whole(total);
  const double least_slope = (2 * end_views - 1) * least_step;
  // The whole fits much worse than its parts where the motion is not steady.
  const double error = std::sqrt(Progress::gain * std::max(noise, whole.misfit / 2));
  for (const int steps : {0, 1, 2}) {
    const double evidence = steps == 1 ? whole.slope - std::abs(whole.jump) : std::abs(whole.jump);
    const double errors = std::array{5, 4, 6}[steps], margin = steps == 2 ? margin_for_loss : 1;
    if (evidence > errors * error && whole.slope >= margin * least_slope &&
        std::abs(whole.jump - (steps - 1) * whole.slope) < 0.4 * whole.slope)
      return steps;
  }
  return {};
}

}  // namespace

std::optional<int> steps_over_seam(const ViewStream& line_integrals, const Execution& execution) {
  const auto [views, rows, columns] = line_integrals.shape();
  if (views < 2 * end_views || columns < 16) return {};
  const bool steady = views >= least_steady_views;
  const Index each = steady ? end_views : fewer_end_views;
  std::vector<Index> chosen(2 * each);
  for (Index n = 0; n < std::ssize(chosen); ++n) chosen[n] = (views - each + n) % views;
  std::set<int> verdicts;
  for (const Level& level : pyramid_of(read_level(line_integrals, chosen, {48, 512}, {}, execution))) {
    const Index width = level.columns() - 1, pixels = level.rows() * width;
    Ends slopes = slopes_in(level);
    const Changes changes(slopes, width);
    const double rounding = 1e-11 * static_cast<double>(pixels);
    if (std::min(changes.before, changes.after) < rounding) continue;
    if (const auto steps = steps_by_size(changes, pixels)) verdicts.insert(*steps);
    if (!steady) continue;
    if (const auto steps = steps_by_progress(changes_in(std::move(slopes), width), changes.least_step))
      verdicts.insert(*steps);
  }
  return verdicts.size() == 1 ? std::optional(*verdicts.begin()) : std::nullopt;
}

}  // namespace voxray
