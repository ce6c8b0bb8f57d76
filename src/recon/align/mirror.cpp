#include "recon/align/mirror.hpp"

#include <cmath>

#include "core/math.hpp"
#include "core/parallel.hpp"

namespace voxray {
namespace {

/// Blurring has made up the pixels this near to the side of an image.
constexpr float side_margin = 2;

/// The derivative from row to row of a grid, to the highest order that row `j` has neighbours for.
class Upward {
 public:
  Upward(Index j, Index rows, Index width, float scale)
      : above_(j > 0 ? -width : 0),
        below_(j + 1 < rows ? width : 0),
        twice_(j > 1 && j + 2 < rows ? 2 * width : 0),
        near_(scale * (twice_ != 0                  ? 2.F / 3
                       : above_ != 0 && below_ != 0 ? 0.5F
                                                    : 1)),
        far_(-scale / 12) {}

  float operator()(const float* p) const { return near_ * (p[below_] - p[above_]) + far_ * (p[twice_] - p[-twice_]); }

 private:
  Index above_, below_, twice_;
  float near_, far_;
};

/// The weights of the fifth divided difference of six samples along the angle, which vanishes on any quartic. It
/// compares the two triples whether they coincide, interleave or only adjoin. Each triple's weights sum to 1.
std::array<std::array<float, 3>, 2> comparing_weights(const std::array<double, 6>& angles) {
  std::array<double, 6> weights{1, 1, 1, 1, 1, 1};
  for (int i = 0; i < 6; ++i)
    for (int j = 0; j < i; ++j) {
      const double gap = std::abs(angles[i] - angles[j]) > 1e-7 ? angles[i] - angles[j] : 1e-7;
      weights[i] /= gap;
      weights[j] /= -gap;
    }
  const double sum = weights[0] + weights[1] + weights[2];
  std::array<std::array<float, 3>, 2> result{};
  for (int i = 0; i < 6; ++i) result[i / 3][i % 3] = static_cast<float>(weights[i] / (i < 3 ? sum : -sum));
  return result;
}

}  // namespace

/// On a grid of heights and sheets. NaN is off the detector.
struct Mirror::Samples {
  std::vector<float> sum, difference;
  std::vector<float> rate;  ///< The change with the angle of the scan, per radian.
};

Mirror::Mirror(Level level, const Circular& scan, const Pairing& pairing, double sense)
    : level_(std::move(level)), scan_(scan), curvature_(half_fan(scan) > 0 ? 1 / scan.source_to_detector : 0) {
  for (const ViewPair& pair : pairing.pairs) strips_.push_back(strip_of(pair, pairing.step, sense));
}

Mirror::Mirror(Level mean, const Circular& scan) : Mirror(std::move(mean), scan, {}, 1) {
  const float* image = level_.images.as<float>();
  Strip& strip = strips_.emplace_back(Strip{{{{image, image, image}, {image, image, image}}}, {0, 0}, -1, {}});
  for (Index distance = -1; distance < level_.columns() / 2; ++distance) strip.sheets.push_back(sheet_at(distance));
}

double Mirror::height(Index row) const {
  return (level_.to_detector(0, static_cast<double>(row)) - *scan_.central_row) * scan_.pixel[0];
}

Mirror::Sheet Mirror::sheet_at(Index distance) const {
  const double axis =
      curvature_ > 0 ? std::atan(scan_.axis_offset / scan_.source_to_axis) / curvature_ : scan_.axis_offset;
  Sheet sheet{{}, {1, 1}, {{{0, 1, 0}, {0, 1, 0}}}, 1};
  for (const int side : {0, 1}) {
    const double along_arc = axis + static_cast<double>(side == 0 ? distance : -distance) * pitch(1);
    const double angle = std::clamp(along_arc * curvature_, -1.57, 1.57);
    const bool flat_cone = curvature_ > 0 && scan_.detector == Detector::flat;
    sheet.across[side] = static_cast<float>(flat_cone ? std::tan(angle) / curvature_ : along_arc);
    if (flat_cone) sheet.stretch[side] = static_cast<float>(1 / std::cos(angle));
  }
  return sheet;
}

// The ray at fan angle g in the view at angle a runs along a - g.
Mirror::Strip Mirror::strip_of(const ViewPair& pair, double step, double sense) const {
  Strip strip;
  for (const int side : {0, 1}) {
    const Triple& triple = side == 0 ? pair.front : pair.back;
    for (int i = 0; i < 3; ++i)
      strip.images[side][i] = level_.images.as<float>() + triple.images[i] * level_.images.strides[0];
    strip.per_radian[side] = static_cast<float>(sense / 2 / (triple.angles[2] - triple.angles[0]));
  }
  const double fan_per_pixel = curvature_ * pitch(1), half = static_cast<double>(level_.columns()) / 2;
  const double best_fan = sense * (pair.front.angles[1] - pair.back.angles[1]) / 2;
  const double centre = curvature_ > 0 ? best_fan / fan_per_pixel : 0;
  const double reach = curvature_ > 0 ? std::max(step / fan_per_pixel, 2.0) + 2 : half;
  strip.first = std::lround(std::clamp(centre - reach, -half, half));
  for (Index distance = strip.first; distance <= std::lround(std::clamp(centre + reach, -half, half)); ++distance) {
    // A strip that a coarse level widens must not extrapolate.
    const double limit = std::max(step, std::abs(best_fan - centre * fan_per_pixel));
    const double fan = std::clamp(static_cast<double>(distance) * fan_per_pixel, best_fan - limit, best_fan + limit);
    std::array<double, 6> angles{};
    for (int i = 0; i < 3; ++i) {
      angles[i] = sense * pair.front.angles[i] - fan;
      angles[3 + i] = sense * pair.back.angles[i] + fan;
    }
    Sheet& sheet = strip.sheets.emplace_back(sheet_at(distance));
    sheet.weights = comparing_weights(angles);
    float gain = 0;
    for (int i = 0; i < 6; ++i) gain += sheet.weights[i / 3][i % 3] * sheet.weights[i / 3][i % 3];
    sheet.trust = 1 / gain;
  }
  return strip;
}

Range Mirror::visible(const Strip& strip, Axis axis) const {
  const double centre = level_.from_detector(1, axis.column), last = static_cast<double>(level_.columns() - 1);
  const auto on_detector = [&](const Sheet& sheet) {
    const auto [left, right] = std::minmax(sheet.across[0], sheet.across[1]);
    return centre + left / pitch(1) >= side_margin && centre + right / pitch(1) <= last - side_margin;
  };
  const auto first = std::ranges::find_if(strip.sheets, on_detector);
  return {first - strip.sheets.begin(),
          std::find_if_not(first, strip.sheets.end(), on_detector) - strip.sheets.begin()};
}

Mirror::Samples Mirror::sample(const Strip& strip, Range sheets, Axis axis) const {
  const Index rows = level_.rows(), size = rows * sheets.size();
  Samples samples{std::vector<float>(size), std::vector<float>(size), std::vector<float>(size)};
  const auto cos = static_cast<float>(std::cos(axis.roll)), sin = static_cast<float>(std::sin(axis.roll));
  const auto row0 = static_cast<float>(level_.from_detector(0, *scan_.central_row));
  const auto column0 = static_cast<float>(level_.from_detector(1, axis.column));
  const auto per_row = static_cast<float>(1 / pitch(0)), per_column = static_cast<float>(1 / pitch(1));
  const auto last_row = static_cast<float>(rows - 1), last_column = static_cast<float>(level_.columns() - 1);
  for (Index j = 0, at = 0; j < rows; ++j) {
    const auto up = static_cast<float>(height(j));
    for (Index k = sheets.begin; k < sheets.end; ++k, ++at) {
      const Sheet& sheet = strip.sheets[k];
      std::array<float, 2> values{NAN, NAN};
      for (const int side : {0, 1}) {
        const float x = sheet.across[side], y = up * sheet.stretch[side];
        const float row = row0 + (y * cos - x * sin) * per_row, column = column0 + (x * cos + y * sin) * per_column;
        const float inside_row = std::clamp(row, 0.F, last_row);
        if (rows > 4 && std::abs(row - inside_row) > 0.5F) break;
        if (column < side_margin - 0.5F || column > last_column - side_margin + 0.5F) break;
        const Taps taps(level_, inside_row, column);
        const auto& [images, weights] = std::tie(strip.images[side], sheet.weights[side]);
        const float before = taps(images[0]), after = taps(images[2]);
        values[side] = weights[0] * before + weights[1] * taps(images[1]) + weights[2] * after;
        samples.rate[at] += (after - before) * strip.per_radian[side];
      }
      samples.sum[at] = values[0] + values[1];
      samples.difference[at] = values[0] - values[1];
    }
  }
  return samples;
}

// Two known effects are taken out of the difference D between the sides.
// - Off the source's plane, opposite rays only cross: one rises at a slope t where the other falls. To first order,
//   John's equation gives the result from the data p themselves: dD/dx = -2 t d^2p / (dy d angle).
// - Blurring follows the detector's edges. Seen from a rolled axis it leans, in opposite senses on the two sides.
std::vector<Match> Mirror::match(const Strip& strip, Range sheets, Axis axis) const {
  const Samples samples = sample(strip, sheets, axis);
  const Index rows = level_.rows(), width = sheets.size(), margin = rows > 8 ? 1 : 0;
  const auto per_detector_column = static_cast<float>(1 / level_.bin[1]);
  const auto spread = [&](int i) { return level_.blur[i] * std::pow(scan_.pixel[i] / pitch(1), 2); };
  const auto lean = static_cast<float>(spread(0) - spread(1)), turn = static_cast<float>(std::sin(2 * axis.roll) / 2);
  const auto along = [](const float* p) { return (p[1] - p[-1]) / 2; };
  std::vector<Match> matches;
  matches.reserve(rows * width);
  for (Index j = margin; j < rows - margin; ++j) {
    const Upward upward(j, rows, width, static_cast<float>(pitch(1) / pitch(0)));
    const auto y = static_cast<float>(height(j) / pitch(1));
    const auto slope = static_cast<float>(height(j) * curvature_ + std::tan(radians(scan_.axis_tilt_deg)));
    for (Index k = 2; k + 2 < width; ++k) {
      const Index at = j * width + k;
      const auto x = static_cast<float>(strip.first + sheets.begin + k);
      const auto leaning = [&](const float* p) { return lean * (upward(p + 2) - 2 * upward(p) + upward(p - 2)) / 4; };
      const auto sensitivity = [&](const float* p) {
        const float bend = (along(p + 1) - along(p - 1)) / 2, twist = (upward(p + 1) - upward(p - 1)) / 2;
        return Sensitivity{bend * per_detector_column, y * bend - x * twist - upward(p) + leaning(p)};
      };
      const float *sum = &samples.sum[at], *difference = &samples.difference[at];
      const float crossing = 2 * slope * upward(&samples.rate[at]);

      const Match match{(along(sum) + along(difference)) / 2,
                        (along(sum) - along(difference)) / 2,
                        along(difference) + crossing + turn * leaning(sum),
                        strip.sheets[sheets.begin + k].trust,
                        sensitivity(sum),
                        sensitivity(difference),
                        static_cast<int>(j),
                        static_cast<int>(x)};
      if (std::isfinite(match.sum.roll + match.mismatch + match.trust)) matches.push_back(match);
    }
  }
  return matches;
}

Matches Mirror::compare(Axis axis, Index budget) const {
  std::vector<Range> parts;
  for (Index taken = 0; parts.size() < strips_.size() && taken < budget;)
    taken += parts.emplace_back(visible(strips_[parts.size()], axis)).size() * level_.rows();
  Matches matches(parts.size());
  parallel_for(std::ssize(parts), [&](Index i) { matches[i] = match(strips_[i], parts[i], axis); });
  return matches;
}

}  // namespace voxray
