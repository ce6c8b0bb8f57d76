#include "recon/solve/sample.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "backend/common/span.hpp"
#include "core/math.hpp"
#include "core/statistics.hpp"
#include "stream/source.hpp"

namespace voxray {
namespace {

constexpr Index most_rows_for_noise = 32;
/// A small detector needs more views to tell faint matter from noise.
constexpr Index least_views = 7, most_views = 32, enough_rays = 1 << 16;

void measure_values(Sample& sample) {
  const Span<const float> y(sample.images);
  std::vector<std::array<double, 2>> pixels;  // The value, and the size of the fourth difference.
  double sum = 0, sum_of_squares = 0, signed_squares = 0;
  for (Index k = 0; k < y.images; ++k)
    for (Index step = ceil_div(y.rows, most_rows_for_noise), j = step / 2; j < y.rows; j += step)
      for (Index i = 2; i + 2 < y.columns; ++i) {
        const float* at = &y(k, j, i);
        const double difference = at[-2] - 4.0 * at[-1] + 6.0 * at[0] - 4.0 * at[1] + at[2];
        if (!std::isfinite(difference)) continue;
        // 70 is the sum of the squares of 1, 4, 6, 4, 1.
        pixels.push_back({std::abs(*at), std::abs(difference) / std::sqrt(70.0)});
        sum += std::abs(*at);
        sum_of_squares += std::pow(*at, 2);
        signed_squares += std::copysign(std::pow(*at, 2), *at);
      }
  sample.is_attenuation = signed_squares > 0.4 * sum_of_squares;
  const double faint = 0.5 * sum / static_cast<double>(pixels.size());
  std::erase_if(pixels, [&](const auto& pixel) { return pixel[0] < faint; });
  if (pixels.empty()) return;
  std::vector<double> differences(pixels.size());
  std::ranges::transform(pixels, differences.begin(), [](const auto& pixel) { return pixel[1]; });
  sample.noise.deviation = robust_deviation(std::move(differences));
  // The limit keeps a few wild pixels from passing for edges.
  const double most = std::max(4 * sample.noise.deviation, 0.3 * faint);
  double squares = 0;
  for (const auto& pixel : pixels) squares += std::pow(std::min(pixel[1], most), 2);
  sample.noise.roughness = std::max(sample.noise.deviation, std::sqrt(squares / static_cast<double>(pixels.size())));
}

}  // namespace

Sample::Sample(const Scene& whole, ConstArrayView data, const std::optional<ConstArrayView>& weights)
    : scene(with_views(whole, {})) {
  // Of a helix, only some views see an end of the grid.
  std::set<Index> views;
  const Index all = whole.volume[0];
  const Index each =
      std::clamp(enough_rays / whole.rows / std::min(whole.columns, most_columns), least_views, most_views);
  for (const Range slices : {Range{0, 1}, {0, all}, {all - 1, all}})
    if (const Range seeing = views_reached(whole, slices); !seeing.empty())
      for (Index i = 0; i < each; ++i) views.insert(seeing.begin + (2 * i + 1) * seeing.size() / (2 * each));
  images = Array({std::ssize(views), whole.rows, whole.columns});
  const Array weight({1, whole.rows, whole.columns});
  for (const Index view : views) {
    const ArrayView image = images.part(0, {scene.views(), scene.views() + 1});
    copy_array(image, data.part(0, {view, view + 1}));
    scene.poses.push_back(whole.poses[view]);
    if (!weights) continue;
    copy_array(weight, weights->part(0, {view, view + 1}));
    for (Index i = 0; i < count(weight.shape); ++i)
      if (weight.as<float>()[i] == 0) static_cast<float*>(image.data)[i] = NAN;
  }
  measure_values(*this);
}

}  // namespace voxray
