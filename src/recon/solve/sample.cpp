#include "recon/solve/sample.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "backend/common/span.hpp"
#include "core/math.hpp"
#include "stream/source.hpp"

namespace voxray {
namespace {

constexpr Index most_views = 7, most_columns = 64, most_rows_for_noise = 32;

/// The part of a ray between the grid's sides, at any height.
struct Chord {
  double length;     ///< In mm.
  double low, high;  ///< The heights of its ends, in slices.
};

std::optional<Chord> chord_of(const Scene& scene, const Ray& ray) {
  double enter = scene.optics == Optics::parallel ? -HUGE_VAL : 0, leave = HUGE_VAL;
  for (const int axis : {0, 1}) {
    const double first = (-0.5 - ray.from[axis]) / ray.along[axis];
    const double last = (static_cast<double>(scene.volume[2 - axis]) - 0.5 - ray.from[axis]) / ray.along[axis];
    enter = std::max(enter, std::min(first, last));
    leave = std::min(leave, std::max(first, last));
  }
  if (!(enter < leave) || !std::isfinite(leave - enter)) return {};
  const auto [low, high] = std::minmax({ray.from.z + enter * ray.along.z, ray.from.z + leave * ray.along.z});
  return Chord{(leave - enter) * norm(ray.along * scene.voxel), low, high};
}

/// How much of a chord the grid holds, from the depths of its ends in slices. The grid fades in from depth 0 to 1.
double part_inside(double shallow, double deep) {
  if (deep - shallow < 1e-6) return std::clamp(deep, 0.0, 1.0);
  const auto integral = [](double depth) { return depth <= 0 ? 0 : depth < 1 ? depth * depth / 2 : depth - 0.5; };
  return (integral(deep) - integral(shallow)) / (deep - shallow);
}

/// Sums over the rays near one end of the grid.
class EndRays {
 public:
  /// `inside` and `outside` are the ray's lengths on either side of the end.
  void add(double value, double inside, double outside) {
    const double weight = std::pow(outside / (inside + outside), 8);
    outer_value_ += weight * value;
    outer_length_ += weight * (inside + outside);
    outer_squares_ += weight * weight;
    ii_ += inside * inside, io_ += inside * outside, oo_ += outside * outside;
    iv_ += inside * value, ov_ += outside * value, vv_ += value * value;
  }

  /// Whether the rays that lie farthest out meet anything, next to the noise and a typical attenuation.
  bool meet_matter(double noise, double attenuation) const {
    return outer_value_ > std::max(0.01 * attenuation * outer_length_, 4 * noise * std::sqrt(outer_squares_));
  }

  /// Whether the values follow the length inside alone, as they do when the grid itself was projected, filled to its
  /// faces. That takes a close fit of value = a * inside + b * outside, with b near zero.
  bool end_with_grid(double independent_rays) const {
    const double determinant = ii_ * oo_ - io_ * io_;
    const double a = (oo_ * iv_ - io_ * ov_) / determinant, b = (ii_ * ov_ - io_ * iv_) / determinant;
    const double doubt = std::sqrt(std::max(0.0, vv_ - a * iv_ - b * ov_) / independent_rays * ii_ / determinant);
    return std::abs(b) < 0.15 * a + 3 * doubt && iv_ * iv_ > 0.93 * ii_ * vv_;
  }

 private:
  double outer_value_ = 0, outer_length_ = 0, outer_squares_ = 0;
  double ii_ = 0, io_ = 0, oo_ = 0, iv_ = 0, ov_ = 0, vv_ = 0;
};

/// In laminography every ray leaves through the grid's ends, and the sample lies between them.
bool is_laminography(const Scene& scene) {
  double rise = 0;
  for (const Pose& pose : scene.poses)
    rise += std::abs(
        unit(ray_through(pose, scene.optics, middle(scene.rows), middle(scene.columns)).along * scene.voxel).z);
  return rise > std::sin(radians(15)) * static_cast<double>(scene.views());
}

}  // namespace

Sample::Sample(const Scene& scene, ConstArrayView data, const std::optional<ConstArrayView>& weights)
    : some_(with_views(scene, {})) {
  // Of a helix, only some views see an end of the grid.
  std::set<Index> views;
  const Index all = scene.volume[0];
  for (const Range slices : {Range{0, 1}, {0, all}, {all - 1, all}})
    if (const Range seeing = views_reached(scene, slices); !seeing.empty())
      for (Index i = 0; i < most_views; ++i)
        views.insert(seeing.begin + (2 * i + 1) * seeing.size() / (2 * most_views));
  images_ = Array({std::ssize(views), scene.rows, scene.columns});
  const Array weight({1, scene.rows, scene.columns});
  for (const Index view : views) {
    const ArrayView image = images_.part(0, {some_.views(), some_.views() + 1});
    copy_array(image, data.part(0, {view, view + 1}));
    some_.poses.push_back(scene.poses[view]);
    if (!weights) continue;
    copy_array(weight, weights->part(0, {view, view + 1}));
    for (Index i = 0; i < count(weight.shape); ++i)
      if (weight.as<float>()[i] == 0) static_cast<float*>(image.data)[i] = NAN;
  }
  noise_ = estimate_noise();
}

double Sample::estimate_noise() const {
  const Span<const float> y(images_);
  std::vector<std::array<float, 2>> pixels;  // The value, and the size of the fourth difference.
  double sum = 0;
  for (Index k = 0; k < y.images; ++k)
    for (Index step = ceil_div(y.rows, most_rows_for_noise), j = step / 2; j < y.rows; j += step)
      for (Index i = 2; i + 2 < y.columns; ++i) {
        const float* at = &y(k, j, i);
        const float difference = at[-2] - 4 * at[-1] + 6 * at[0] - 4 * at[1] + at[2];
        if (!std::isfinite(difference)) continue;
        pixels.push_back({std::abs(*at), std::abs(difference)});
        sum += std::abs(*at);
      }
  const double faint = 0.5 * sum / static_cast<double>(pixels.size());
  std::erase_if(pixels, [&](const auto& pixel) { return pixel[0] < faint; });
  if (pixels.empty()) return 0;
  const auto median = pixels.begin() + std::ssize(pixels) / 2;
  std::ranges::nth_element(pixels, median, {}, [](const auto& pixel) { return pixel[1]; });
  // The median of |N(0, 1)|, and the sum of the squares of 1, 4, 6, 4, 1.
  return (*median)[1] / 0.6745 / std::sqrt(70.0);
}

bool Sample::passes(End end) const {
  if (is_laminography(some_)) return false;
  const Span<const float> y(images_);
  const auto slices = static_cast<double>(some_.volume[0]);
  EndRays rays;
  double total_value = 0, total_size = 0, total_length = 0;
  bool crossed = false;
  for (Index k = 0; k < y.images; ++k)
    for (Index j = 0; j < y.rows; ++j)
      for (Index step = ceil_div(y.columns, most_columns), i = k % step; i < y.columns; i += step) {
        const auto chord =
            chord_of(some_, ray_through(some_.poses[k], some_.optics, static_cast<double>(j), static_cast<double>(i)));
        if (!chord || !std::isfinite(y(k, j, i))) continue;
        total_value += y(k, j, i);
        total_size += std::abs(y(k, j, i));
        total_length += chord->length;
        const double shallow = end == End::first_slice ? chord->low + 1 : slices - chord->high;
        const double deep = shallow + chord->high - chord->low, inside = part_inside(shallow, deep);
        if (deep < -2 || shallow > 3) continue;
        rays.add(y(k, j, i), inside * chord->length, (1 - inside) * chord->length);
        crossed = crossed || (inside > 1e-3 && inside < 1 - 1e-3);
      }
  const bool is_attenuation = total_value > 0.3 * total_size;
  return crossed && is_attenuation && rays.meet_matter(noise_, total_value / total_length) &&
         !rays.end_with_grid(static_cast<double>(some_.volume[1] * some_.volume[2]) / 4);
}

}  // namespace voxray
