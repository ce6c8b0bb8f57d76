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

/// Blurs each row with a binomial kernel, and transposes the image.
std::vector<double> blur_and_transpose(const std::vector<double>& image, Index rows, Index columns) {
  constexpr std::array<double, 7> kernel{1, 6, 15, 20, 15, 6, 1};
  std::vector<double> result(image.size());
  for (Index row = 0; row < rows; ++row)
    for (Index column = 0; column < columns; ++column) {
      double sum = 0;
      for (Index n = 0; n < std::ssize(kernel); ++n)
        sum += kernel[n] * image[row * columns + std::clamp<Index>(column + n - 3, 0, columns - 1)];
      result[column * rows + row] = sum;
    }
  return result;
}

/// The length of the gradient at each pixel near the middle of one image.
std::vector<double> gradients(ConstArrayView images, Index n) {
  const Index rows = images.shape[1], columns = images.shape[2];
  std::vector<double> image(rows * columns);
  for (Index row = 0; row < rows; ++row)
    for (Index column = 0; column < columns; ++column)
      image[row * columns + column] = load<double>(images, n, row, column);
  // Interpolation smooths noise by an amount that depends on the parameter, and the blur hides that.
  image = blur_and_transpose(blur_and_transpose(image, rows, columns), columns, rows);

  std::vector<double> lengths;
  for (Index row = 1; row < rows; ++row)
    for (Index column = 1; column < columns; ++column) {
      // The rim of the field of view is an edge too, and moves with the parameter.
      const double y = (row - 0.5 - middle(rows)) / rows, x = (column - 0.5 - middle(columns)) / columns;
      if (x * x + y * y > 0.46 * 0.46) continue;
      const double* here = &image[row * columns + column];
      const double one = here[0] - here[-columns - 1], other = here[-1] - here[-columns];
      lengths.push_back(std::sqrt(one * one + other * other));
    }
  return lengths;
}

double mean(const std::vector<double>& values) {
  return values.empty() ? 0 : std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// Gradients well below `floor` count alike, so that an image does not win by having less noise.
double sparsity(std::vector<double> lengths, double floor) {
  for (double& length : lengths) length = std::sqrt(length * length + floor * floor);
  const double mean_length = mean(lengths);
  for (double& length : lengths) length = std::sqrt(length);
  return mean_length > 0 ? mean_length / std::pow(mean(lengths), 2) : 0;
}

}  // namespace

SweepScores score_sharpness(ConstArrayView images) {
  require(images.place.is_host() && count(images.shape) > 0, "sharpness needs images on the host, got {} on {}",
          describe(images.shape), describe(images.place));
  SweepScores scores{std::vector<double>(images.shape[0])};
  std::vector<double> means(images.shape[0]);
  parallel_for(images.shape[0], [&](Index n) { means[n] = mean(gradients(images, n)); });
  const double floor = mean(means);
  parallel_for(images.shape[0], [&](Index n) { scores.sharpness[n] = sparsity(gradients(images, n), floor); });
  scores.best = std::ranges::max_element(scores.sharpness) - scores.sharpness.begin();
  return scores;
}

}  // namespace voxray
