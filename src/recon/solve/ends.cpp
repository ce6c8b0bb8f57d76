#include "recon/solve/ends.hpp"

#include <algorithm>
#include <vector>

#include "backend/common/plain_projection.hpp"
#include "core/math.hpp"

namespace voxray {
namespace {

constexpr Index most_prism_rays = 1 << 13, most_points = 128;

/// The part of a ray between the grid's sides, at any height.
struct Chord {
  double length;  ///< In mm.
  Vec3 in, out;   ///< Its ends, in voxels.
};

/// How far a point lies within one end of the grid, in slices. The grid fades in from depth 0 to 1.
double depth_of(const Scene& scene, End end, Vec3 point) {
  return end == End::first ? point.z + 1 : static_cast<double>(scene.volume[0]) - point.z;
}

std::optional<Chord> chord_of(const Scene& scene, const Ray& ray) {
  double enter = scene.optics == Optics::parallel ? -HUGE_VAL : 0, leave = HUGE_VAL;
  for (const int axis : {0, 1}) {
    const double first = (-0.5 - ray.from[axis]) / ray.along[axis];
    const double last = (static_cast<double>(scene.volume[2 - axis]) - 0.5 - ray.from[axis]) / ray.along[axis];
    enter = std::max(enter, std::min(first, last));
    leave = std::min(leave, std::max(first, last));
  }
  if (!(enter < leave) || !std::isfinite(leave - enter)) return {};
  return Chord{(leave - enter) * norm(ray.along * scene.voxel), ray.from + enter * ray.along,
               ray.from + leave * ray.along};
}

/// A finite pixel whose ray passes between the grid's sides.
struct Reading {
  double value;
  Chord chord;
  double shallow, deep;  ///< The depths of the chord's ends.
};

/// What the sample's rays tell about one end of the grid.
struct Survey {
  Survey(const Scene& scene, const Span<const float>& y, End end);

  /// The row nearest to the end whose rays never leave through it. A helix has none.
  std::optional<Index> last_row_within() const {
    std::optional<Index> best;
    for (Index row = 0; row < std::ssize(row_depths); ++row)
      if (row_depths[row] >= 1 && row_depths[row] < (best ? row_depths[*best] : HUGE_VAL)) best = row;
    return best;
  }

  std::vector<Reading> near_end;
  std::vector<double> row_depths;  ///< Of each row's shallowest ray.
  double value = 0, length = 0;    ///< Sums over all rays, of their values and their chords.
};

Survey::Survey(const Scene& scene, const Span<const float>& y, End end) : row_depths(y.rows, HUGE_VAL) {
  for (Index k = 0; k < y.images; ++k)
    for (Index j = 0; j < y.rows; ++j)
      for (Index step = ceil_div(y.columns, Sample::most_columns), i = k % step; i < y.columns; i += step) {
        const auto chord =
            chord_of(scene, ray_through(scene.poses[k], scene.optics, static_cast<double>(j), static_cast<double>(i)));
        if (!chord || !std::isfinite(y(k, j, i))) continue;
        const auto [shallow, deep] = std::minmax({depth_of(scene, end, chord->in), depth_of(scene, end, chord->out)});
        value += y(k, j, i);
        length += chord->length;
        row_depths[j] = std::min(row_depths[j], shallow);
        if (deep >= -2 && shallow <= 3) near_end.push_back({y(k, j, i), *chord, shallow, deep});
      }
}

/// How much of a chord the grid holds, from the depths of its ends.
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

/// The rays that leave through one end, set against a prism with the object's section just before it.
class Prism {
 public:
  Prism(const Scene& scene, const std::vector<Reading>& rays, End end, const Span<const float>& section) {
    const Index points = std::min(2 * std::max(section.rows, section.columns), most_points);
    const Index step = std::ssize(rays) / most_prism_rays | 1;  // Odd, so that it falls on every column.
    for (Index i = 0; i < std::ssize(rays); i += step) {
      const Reading& ray = rays[i];
      const double weight = 1 - part_inside(ray.shallow, ray.deep);
      if (weight <= 0) continue;
      double excess = ray.value, outside = 0;
      for (Index n = 0; n < points; ++n) {
        const double part = (static_cast<double>(n) + 0.5) / static_cast<double>(points);
        const Vec3 at = ray.chord.in + part * (ray.chord.out - ray.chord.in);
        const double matter = plain::bilinear(section, 0, at.y, at.x) * ray.chord.length / static_cast<double>(points);
        const double held = std::clamp(depth_of(scene, end, at), 0.0, 1.0);
        excess -= held * matter;
        outside += (1 - held) * matter;
      }
      weights_ += weight;
      at_stake_ += weight * outside * outside;
      met_ += weight * outside * excess;
      misfit_ += weight * excess * excess;
    }
  }

  /// Whether the rays clearly meet some of what lies outside.
  bool goes_on(double noise) const { return met_ > 0.2 * at_stake_ + 2 * noise * std::sqrt(at_stake_); }

  /// Whether they meet just what lies inside. A body that tapers may meet as little, but its outline does not fit.
  bool ends_with_grid(double noise) const {
    return std::abs(met_) < 0.1 * at_stake_ && misfit_ - weights_ * noise * noise < 0.015 * at_stake_;
  }

 private:
  double weights_ = 0, at_stake_ = 0, met_ = 0, misfit_ = 0;
};

}  // namespace

bool object_passes(const Sample& sample, End end, const std::function<Array(Index row)>& solve_row) {
  const Index area = sample.scene.volume[1] * sample.scene.volume[2];
  const Survey survey(sample.scene, sample.images, end);
  EndRays rays;
  bool crossed = false;
  for (const Reading& ray : survey.near_end) {
    const double inside = part_inside(ray.shallow, ray.deep);
    rays.add(ray.value, inside * ray.chord.length, (1 - inside) * ray.chord.length);
    crossed = crossed || (inside > 1e-3 && inside < 1 - 1e-3);
  }
  if (!crossed || rays.end_with_grid(static_cast<double>(area) / 4)) return false;
  const bool meet_matter = rays.meet_matter(sample.noise.deviation, survey.value / survey.length);
  const auto row = survey.last_row_within();
  if (!row) return meet_matter;
  // The outermost rays may all pass beside a narrow object, or cross one that is cut off where the grid ends.
  const Prism prism(sample.scene, survey.near_end, end, solve_row(*row));
  return meet_matter ? !prism.ends_with_grid(sample.noise.deviation) : prism.goes_on(sample.noise.roughness);
}

}  // namespace voxray
