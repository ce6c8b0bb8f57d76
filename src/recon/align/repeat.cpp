#include <cmath>

#include "recon/align/align.hpp"
#include "recon/align/pyramid.hpp"

namespace voxray {
namespace {

/// How much the slopes along the rows differ between two images. Their brightness does not matter.
double distance(const Level& level, Index first, Index second) {
  const Index pixels = level.rows() * level.columns();
  const float *a = level.images.as<float>() + first * pixels, *b = level.images.as<float>() + second * pixels;
  double sum = 0;
  for (Index i = 1; i < pixels; ++i) {
    const double step = (a[i] - b[i]) - (a[i - 1] - b[i - 1]);
    if (i % level.columns() != 0) sum += step * step;
  }
  return sum;
}

}  // namespace

bool last_view_repeats_first(const ViewStream& line_integrals, const Execution& execution) {
  const auto [views, rows, columns] = line_integrals.shape();
  if (views < 8 || columns < 16) return false;
  const auto repeats = [](const Level& level) {
    // Five standard deviations of what noise alone does to the ratio of two distances.
    const Index pixels = level.rows() * level.columns();
    const double clear = std::min(0.7, std::exp(-15 / std::sqrt(static_cast<double>(pixels))));
    const double step = std::min(distance(level, 0, 1), distance(level, 2, 3));
    return step > 1e-11 * static_cast<double>(pixels) && distance(level, 0, 3) < clear * step;
  };
  return std::ranges::any_of(
      pyramid_of(read_level(line_integrals, {0, 1, views - 2, views - 1}, {128, 1024}, {}, execution)), repeats);
}

bool last_view_repeats_first(ConstArrayView line_integrals, const Execution& execution) {
  return last_view_repeats_first({array_source(line_integrals), {}}, execution);
}

}  // namespace voxray
