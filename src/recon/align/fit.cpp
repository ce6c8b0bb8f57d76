#include "recon/align/fit.hpp"

#include <algorithm>
#include <ranges>

#include "core/parallel.hpp"

namespace voxray {
namespace {

constexpr Index candidates = 3;
constexpr int most_steps = 8;
/// Matches this close, in a level's pixels, share their noise.
constexpr int noise_length = 4;
/// A squared mismatch of this many times the usual one has half the weight.
constexpr double outlier = 6;
/// In a level's pixels.
constexpr double interpolation_error = 0.004;

double squared(double value) { return value * value; }

Agreement agreement_of(const Matches& matches) {
  double energy = 0, energy_squared = 0, product = 0;
  for (const Match& match : std::views::join(matches)) {
    const double both = match.trust * (squared(match.front) + squared(match.back));
    energy += both;
    energy_squared += both * both;
    product += 2.0 * match.trust * match.front * match.back;
  }
  return energy_squared > 0 ? Agreement{product / energy, energy * energy / energy_squared} : Agreement{};
}

/// A flaw of the detector is in every view, and a stripe in every row too, so each counts once however often it is
/// compared. With `rows` of 1 this gives the number of matches that remain if stripes do, and otherwise if pixels do.
double distinct_samples(const Matches& matches, Index rows, Index columns) {
  struct Cell {
    float trust = 0, front = 0, back = 0;
  };
  const Index width = columns + 3;
  std::vector<Cell> cells(rows * width);
  double energy = 0, fixed_squared = 0;
  for (const Match& match : std::views::join(matches)) {
    Cell& cell = cells[(rows > 1 ? match.row : 0) * width + width / 2 + match.distance];
    cell = {cell.trust + match.trust, cell.front + match.trust * match.front, cell.back + match.trust * match.back};
    energy += match.trust * (squared(match.front) + squared(match.back));
  }
  for (const Cell& cell : cells)
    if (cell.trust > 0) fixed_squared += squared((squared(cell.front) + squared(cell.back)) / cell.trust);
  return fixed_squared > 0 ? squared(energy) / fixed_squared : HUGE_VAL;
}

/// Cauchy's weight: a mismatch well above the usual one is a bad pixel or a flaw of the model, and counts for little.
float weight_of(const Match& match, float inverse_scale) {
  return match.trust / (1 + match.trust * match.mismatch * match.mismatch * inverse_scale);
}

/// The usual mismatch is taken where the images have structure, because air may be free of noise.
float inverse_scale_of(const Matches& matches) {
  float inverse_scale = 0;
  for (int round = 0; round < 2; ++round) {
    double mismatch = 0, structure = 0;
    for (const Match& match : std::views::join(matches)) {
      const double weight = weight_of(match, inverse_scale) * std::abs(match.sum.column);
      mismatch += weight * match.trust * squared(match.mismatch);
      structure += weight;
    }
    inverse_scale = mismatch > 1e-30 * structure ? static_cast<float>(structure / (outlier * mismatch)) : 0;
  }
  return inverse_scale;
}

using Vector = std::array<double, 2>;  // column, roll

struct Matrix {
  Vector column{}, roll{};

  void add(double weight, const Sensitivity& s) {
    column = {column[0] + weight * s.column * s.column, column[1] + weight * s.column * s.roll};
    roll = {roll[0] + weight * s.roll * s.column, roll[1] + weight * s.roll * s.roll};
  }

  Matrix less(double share, const Matrix& other) const {
    return {{column[0] - share * other.column[0], column[1] - share * other.column[1]},
            {roll[0] - share * other.roll[0], roll[1] - share * other.roll[1]}};
  }

  /// The inverse, for the free parts alone; nothing where the misfit has no minimum.
  std::optional<Matrix> inverse(Freedom freedom) const {
    if ((freedom.column && column[0] <= 0) || (freedom.roll && roll[1] <= 0)) return {};
    if (!freedom.roll) return Matrix{{freedom.column ? 1 / column[0] : 0, 0}, {}};
    if (!freedom.column) return Matrix{{}, {0, 1 / roll[1]}};
    const double determinant = column[0] * roll[1] - column[1] * roll[0];
    if (determinant <= 0) return {};
    return Matrix{{roll[1] / determinant, -column[1] / determinant}, {-roll[0] / determinant, column[0] / determinant}};
  }

  Vector times(Vector v) const { return {column[0] * v[0] + column[1] * v[1], roll[0] * v[0] + roll[1] * v[1]}; }
};

/// The normal equations. Their right side is kept by distance from the axis, because a stripe's error is the same in
/// every row and view, and must count once in the standard error.
struct Equations {
  Matrix sum, noise;
  std::vector<Vector> pulls;
  double misfit = 0;  ///< The mean weighted square of the mismatch.

  Equations(const Matches& matches, Index columns) : pulls(columns / noise_length + 1) {
    const float inverse_scale = inverse_scale_of(matches);
    misfit = inverse_scale > 0 ? 1 / (outlier * inverse_scale) : 0;
    for (const Match& match : std::views::join(matches)) {
      const double weight = weight_of(match, inverse_scale);
      sum.add(weight, match.sum);
      noise.add(weight, match.noise);
      Vector& pull = pulls[std::abs(match.distance) / noise_length];
      pull[0] += weight * match.mismatch * match.sum.column;
      pull[1] += weight * match.mismatch * match.sum.roll;
    }
  }

  /// Noise stiffens the equations, and would shorten the step. Most of it is taken out; all would be unstable.
  Vector step(Freedom freedom) const {
    Vector total{};
    for (const Vector& pull : pulls) total = {total[0] - pull[0], total[1] - pull[1]};
    auto inverse = sum.less(0.85, noise).inverse(freedom);
    if (!inverse) inverse = sum.inverse(freedom);
    return inverse.value_or(Matrix{}).times(total);
  }

  Axis error(Freedom freedom, double pixel) const {
    const auto inverse = sum.less(1.2, noise).inverse(freedom);
    if (!inverse) return AxisFit{}.error;
    Vector variance{};
    for (const Vector& pull : pulls)
      for (const int part : {0, 1}) variance[part] += squared(inverse->times(pull)[part]);
    // With few distances, as in a half-fan scan, their scatter says too little: take at least what white noise gives.
    // Nor does any amount of data beat the error of interpolation, which swamps the roll of a nearly round object.
    const double least = noise_length * misfit + squared(interpolation_error * pixel) * sum.column[0];
    variance = {std::max(variance[0], least * inverse->column[0]), std::max(variance[1], least * inverse->roll[1])};
    return {freedom.column ? std::sqrt(variance[0]) : HUGE_VAL, freedom.roll ? std::sqrt(variance[1]) : HUGE_VAL};
  }
};

double mean_mismatch(const std::vector<Match>& matches) {
  double sum = 0;
  for (const Match& match : matches) sum += match.trust * squared(match.mismatch);
  return sum / static_cast<double>(matches.size());
}

}  // namespace

std::vector<AxisFit> search_columns(const Mirror& mirror, double roll, Index budget, Index reach) {
  std::vector<AxisFit> all(mirror.level().columns()), peaks;
  parallel_for(std::ssize(all), [&](Index column) {
    if (column >= reach && column + reach < std::ssize(all)) return;
    all[column].axis = {mirror.level().to_detector(1, static_cast<double>(column)), roll};
    all[column].agreement = agreement_of(mirror.compare(all[column].axis, budget));
  });
  const auto score = [](const AxisFit& fit) { return fit.agreement.score(); };
  for (Index i = 1; i + 1 < std::ssize(all); ++i)
    if (score(all[i]) > std::max(0.0, score(all[i - 1])) && score(all[i]) >= score(all[i + 1])) peaks.push_back(all[i]);
  std::ranges::sort(peaks, std::greater{}, score);
  while (std::ssize(peaks) > candidates || (!peaks.empty() && score(peaks.back()) < 0.4 * score(peaks.front())))
    peaks.pop_back();
  return peaks;
}

AxisFit refine(const Mirror& mirror, Axis start, Freedom freedom, double lever, Index budget) {
  const double pixel = mirror.level().bin[1];
  AxisFit fit{start};
  Matches matches;
  for (int count = 0; count < most_steps; ++count) {
    matches = mirror.compare(fit.axis, budget);
    const Equations equations(matches, mirror.level().columns());
    const Vector step = equations.step(freedom);
    const double length = std::max(std::abs(step[0]), std::abs(step[1]) * lever / 2) / pixel;
    const double share = length > 1 ? 1 / length : 1;
    fit = {{fit.axis.column + share * step[0], fit.axis.roll + share * step[1]}, equations.error(freedom, pixel)};
    if (length < 0.005) break;
  }
  fit.agreement = agreement_of(matches);
  fit.agreement.distinct = fit.agreement.samples;
  for (const Index rows : {Index{1}, mirror.level().rows()})
    fit.agreement.distinct =
        std::min(fit.agreement.distinct, distinct_samples(matches, rows, mirror.level().columns()));
  return fit;
}

// A pair looks at the same columns in either sense, so stripes cancel. In a sparse object only a few pairs can tell, so
// chance is judged from the noise and from the pairs that vote against the rest.
int clearly_better(const Matches& first, const Matches& second) {
  double pairs = 0, gain = 0, total = 0, noise = 0;
  std::array<double, 2> votes{};
  for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    const auto samples = static_cast<double>(std::min(first[i].size(), second[i].size()));
    if (samples == 0) continue;
    const double a = samples * mean_mismatch(first[i]), b = samples * mean_mismatch(second[i]);
    pairs += 1;
    gain += b - a;
    total += a + b;
    noise += 2 * noise_length * squared(std::min(a, b)) / samples;
    votes[b > a ? 1 : 0] += squared(b - a);
  }
  const double chance = std::sqrt(noise + 2 * std::min(votes[0], votes[1]));
  if (pairs < 4 || std::abs(gain) <= std::max(0.01 * total, 5 * chance)) return 0;
  return gain > 0 ? 1 : -1;
}

}  // namespace voxray
