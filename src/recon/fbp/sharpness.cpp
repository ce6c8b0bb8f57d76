// A wrong geometry blurs edges, or on a half turn adds false ones and leaves their energy as it is. Either way the
// gradient spreads over more pixels, so the score is its sparsity: its mean over the square of its mean root. Higher
// powers would follow the few brightest details, such as a ring that a wrong axis draws together.
#include <algorithm>
#include <array>
#include <numeric>

#include "backend/common/convert.hpp"
#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "voxray/sweep.hpp"

namespace voxray {
namespace {

/// An image's rows from the top down, blurred with a binomial kernel. Interpolation smooths noise by an amount that
/// depends on the parameter, and the blur hides that.
class BlurredRows {
 public:
  explicit BlurredRows(ConstArrayView image)
      : image_(image), columns_(image.shape[2]), window_(taps * columns_), padded_(columns_ + 2 * reach) {}

  void next(std::vector<double>& blurred) {
    const Index last = image_.shape[1] - 1;
    for (; loaded_ <= std::min(row_ + reach, last); ++loaded_)
      for (Index i = 0; i < columns_; ++i) line(loaded_)[i] = load<double>(image_, 0, loaded_, i);
    blur(&padded_[reach], [&](Index tap) { return line(std::clamp<Index>(row_ + tap - reach, 0, last)); });
    std::fill_n(padded_.begin(), reach, padded_[reach]);
    std::fill_n(padded_.rbegin(), reach, padded_[reach + columns_ - 1]);
    blur(blurred.data(), [&](Index tap) { return &padded_[tap]; });
    ++row_;
  }

 private:
  static constexpr Index reach = 3, taps = 2 * reach + 1;

  double* line(Index row) { return &window_[row % taps * columns_]; }

  void blur(double* __restrict to, const auto& line_at) const {
    std::array<const double*, taps> in{};
    for (Index tap = 0; tap < taps; ++tap) in[tap] = line_at(tap);
    for (Index i = 0; i < columns_; ++i)
      to[i] = in[0][i] + in[6][i] + 6 * (in[1][i] + in[5][i]) + 15 * (in[2][i] + in[4][i]) + 20 * in[3][i];
  }

  ConstArrayView image_;
  Index columns_, row_ = 0, loaded_ = 0;
  std::vector<double> window_, padded_;
};

/// Of the gradient's length, near the middle of an image.
struct Means {
  double length = 0, root = 0;
};

/// Gradients well below `floor` count alike, so that an image does not win by having less noise.
Means gradient_means(ConstArrayView image, double floor) {
  const auto [one, rows, columns] = image.shape;
  BlurredRows blurred(image);
  std::vector<double> above(columns), here(columns);
  Means sums;
  Index pixels = 0;
  blurred.next(above);
  for (Index row = 1; row < rows; ++row, above.swap(here)) {
    blurred.next(here);
    // The rim of the field of view is an edge too, and moves with the parameter.
    const double y = (row - 0.5 - middle(rows)) / rows, x_squared = 0.46 * 0.46 - y * y;
    if (x_squared < 0) continue;
    const auto first = std::max<Index>(1, std::ceil((0.5 - std::sqrt(x_squared)) * columns));
    for (Index i = first; i <= columns - first; ++i, ++pixels) {
      const double falling = here[i] - above[i - 1], rising = here[i - 1] - above[i];
      const double length = std::sqrt(falling * falling + rising * rising + floor * floor);
      sums = {sums.length + length, sums.root + std::sqrt(length)};
    }
  }
  return pixels > 0 ? Means{sums.length / pixels, sums.root / pixels} : Means{};
}

}  // namespace

SweepScores score_sharpness(ConstArrayView images) {
  require(images.place.is_host() && count(images.shape) > 0, "sharpness needs images on the host, got {} on {}",
          describe(images.shape), describe(images.place));
  const Index n = images.shape[0];
  std::vector<double> lengths(n);
  parallel_for(n, [&](Index k) { lengths[k] = gradient_means(images.part(0, {k, k + 1}), 0).length; });
  const double floor = std::reduce(lengths.begin(), lengths.end()) / n;
  SweepScores scores{std::vector<double>(n)};
  parallel_for(n, [&](Index k) {
    const auto [length, root] = gradient_means(images.part(0, {k, k + 1}), floor);
    scores.sharpness[k] = length > 0 ? length / (root * root) : 0;
  });
  scores.best = std::ranges::max_element(scores.sharpness) - scores.sharpness.begin();
  return scores;
}

}  // namespace voxray
