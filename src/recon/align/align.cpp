#include "recon/align/align.hpp"

#include <algorithm>
#include <optional>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/text.hpp"
#include "geometry/circular.hpp"
#include "recon/align/finder.hpp"
#include "recon/align/tilt.hpp"
#include "recon/arguments.hpp"

namespace voxray {
namespace {

constexpr ImageShape finest_shape{48, 1024}, finest_mean_shape{192, 1024};
constexpr Index least_columns = 16, least_rows_for_roll = 6, views_in_mean = 240;
/// Beyond this tilt, opposite rays part too far to be compared.
constexpr double most_tilt_for_pairs_deg = 4;
/// The largest standard errors with which a value counts as found.
constexpr double column_tolerance = 0.3, roll_tolerance_deg = 0.15;
/// In pixels. It is not worth moving or resampling the images for less.
constexpr double negligible_shift = 0.04;

/// The number of rays to compare at a time, in proportion to the work of reconstructing the scan.
Index budget_for(const Shape& shape) {
  return static_cast<Index>(
      std::clamp(static_cast<double>(count(shape)) * static_cast<double>(shape[2]) / 4e4, 2e4, 1e5));
}

/// The views, and what is asked of them.
struct Question {
  const ViewStream& stream;
  const AlignOptions& options;
  const Execution& execution;
  Freedom freedom;
  bool direction;
};

std::optional<AxisFinder> read_views(const Question& question, const Circular& scan, Effort effort) {
  const auto& [stream, options, execution, freedom, direction] = question;
  const Index budget = budget_for(stream.shape()) * effort.times;
  const auto finder = [&](Level level, Pairing pairing) {
    return AxisFinder(scan, std::move(level), std::move(pairing), question.freedom, budget, effort.at_sides);
  };
  const bool tilted = std::abs(scan.axis_tilt_deg) > most_tilt_for_pairs_deg;
  const std::vector<Index> turn = tilted || options.axis_tilt ? even_turn(scan, views_in_mean) : std::vector<Index>{};
  if (!turn.empty()) return finder(read_mean(stream, turn, finest_mean_shape, options.shifts, execution), {});
  if (tilted) return {};
  const Index rows = std::min(scan.shape[0], finest_shape[0]), columns = std::min(scan.shape[1], finest_shape[1]);
  const Pairing pairing =
      pair_views(scan, columns, static_cast<double>(budget) / static_cast<double>(rows * columns), effort);
  if (pairing.pairs.empty()) return {};
  return finder(read_level(stream, pairing.views, finest_shape, options.shifts, execution), pairing);
}

struct Answer {
  std::optional<AxisFit> fit;
  Sense sense = Sense::assumed;

  double sign() const { return sense == Sense::reversed ? -1 : 1; }
};

Answer first_look(const AxisFinder& finder, const Question& question) {
  Answer answer;
  AxisFit start = finder.start(1);
  if (question.direction && finder.has_pairs()) {
    start = std::ranges::max(start, finder.start(-1), {}, [](const AxisFit& fit) { return fit.agreement.score(); });
    if (start.agreement.beats_noise()) answer.sense = finder.sense(start.axis);
  }
  if (question.freedom.column || question.freedom.roll) answer.fit = finder.finish(start.axis, answer.sign());
  return answer;
}

/// Noise or a narrow overlap leaves doubt, which more views can settle. Now that the axis is known, they can be chosen
/// for the rays that both sides of the detector see.
Answer second_look(Answer answer, const Question& question, const Circular& scan) {
  const auto [axis, error, agreement] = *answer.fit;
  const double half = middle(scan.shape[1]), overlap = std::clamp(1 - std::abs(axis.column - half) / half, 0.05, 1.0);
  const bool sense_open = question.direction && answer.sense == Sense::assumed && overlap < 0.7;
  const bool axis_open = (question.freedom.column && error.column > column_tolerance / 4) ||
                         (question.freedom.roll && error.roll > radians(roll_tolerance_deg / 4));
  const auto finder = sense_open || axis_open ? read_views(question, scan, {3, overlap}) : std::nullopt;
  if (!finder) return answer;
  if (sense_open) answer.sense = finder->sense(axis);
  const auto fit = finder->finish(axis, answer.sign());
  if (fit && finder->doubt(*fit) < 1.3 * finder->doubt(*answer.fit)) answer.fit = fit;
  return answer;
}

/// Takes a found value if it is sure, or surely differs from the nominal one. A difference that is too small to tell
/// or to matter leaves the nominal value exactly as it is.
bool adopt(double& value, double found, double error, double tolerance, double negligible) {
  const double change = std::abs(found - value);
  if (error > std::max(tolerance, change / 3)) return false;
  if (change > std::max(std::min(3 * error, 1.5 * tolerance), negligible)) value = found;
  return true;
}

/// Updates `scan`, and says in `result` what was found. False if no views face each other.
bool find_axis(const Question& question, Circular& scan, Alignment& result) {
  auto finder = read_views(question, scan, {});
  if (!finder) return false;
  Answer answer = first_look(*finder, question);
  const double negligible_roll = std::min(degrees(negligible_shift / finder->lever()), roll_tolerance_deg / 2);
  const bool paired = finder->has_pairs();
  finder.reset();
  // Perhaps the sides overlap only in a narrow strip, which most of those views did not show.
  Effort effort;
  for (const Effort& more : {Effort{3, 0.3}, Effort{3, 0.1, true}})
    if (!answer.fit && paired && question.freedom.column)
      if (const auto closer = read_views(question, scan, effort = more)) answer = first_look(*closer, question);
  if (answer.fit && paired && !effort.at_sides) answer = second_look(answer, question, scan);
  if (const auto& fit = answer.fit) {
    result.found_axis_column =
        adopt(*scan.axis_column, fit->axis.column, fit->error.column, column_tolerance, negligible_shift);
    result.found_axis_roll = adopt(scan.axis_roll_deg, degrees(fit->axis.roll), degrees(fit->error.roll),
                                   roll_tolerance_deg, negligible_roll);
  }
  // Without an axis, the sense was judged on the wrong columns.
  if (result.found_axis_column || !question.freedom.column) result.sense = answer.sense;
  if (result.sense == Sense::reversed)
    for (double& angle : scan.angles_deg) angle = 0 - angle;
  return true;
}

void check(const Shape& shape, const Geometry& geometry, const AlignOptions& options) {
  require(geometry.circular().has_value(), "alignment needs a cone or parallel scan about one axis, not free vectors");
  require(shape == geometry.shape(), "the geometry describes projections of {}, but the line integrals are {}",
          describe(geometry.shape()), describe(shape));
  require(options.shifts.empty() || std::ssize(options.shifts) == shape[0], "there are {} shifts for {} views",
          options.shifts.size(), shape[0]);
  for (const auto& [rows, columns] : options.shifts)
    require(std::hypot(rows, columns) < 1e6, "shifts must be finite, got {} rows and {} columns", rows, columns);
}

}  // namespace

Alignment align(const ViewStream& line_integrals, const Geometry& geometry, const AlignOptions& options,
                const Execution& execution) {
  check(line_integrals.shape(), geometry, options);
  Circular scan = *geometry.circular();
  const Beam beam = geometry.beam();
  const bool direction = options.direction && beam == Beam::cone;
  const Freedom freedom{options.axis_column, options.axis_roll && geometry.rows() >= least_rows_for_roll};

  Alignment result{geometry};
  std::string_view obstacle = "the images have too little structure";
  if ((freedom.column || freedom.roll || direction) && geometry.columns() >= least_columns &&
      !find_axis({line_integrals, options, execution, freedom, direction}, scan, result))
    obstacle = "no views face each other";
  if (options.axis_tilt) {
    const std::optional<double> tilt =
        find_tilt(line_integrals, circular_geometry(scan, beam), options.shifts, execution);
    result.found_axis_tilt = tilt && adopt(scan.axis_tilt_deg, *tilt, 0, roll_tolerance_deg, 0.02);
  }
  result.geometry = circular_geometry(scan, beam);

  const auto tell = [](const auto& listener, std::string_view what, std::string_view why) {
    if (listener) listener(fmt::format("could not find the {}, as {}: keeping the nominal value", what, why));
  };
  const Monitor& monitor = execution.monitor;
  if (options.axis_column && !result.found_axis_column) tell(monitor.warn, "axis column", obstacle);
  if (options.axis_roll && !result.found_axis_roll)
    tell(monitor.note, "axis roll", freedom.roll ? obstacle : "there are too few rows");
  if (options.axis_tilt && !result.found_axis_tilt)
    tell(monitor.warn, "axis tilt", "the images have too little structure");
  return result;
}

Alignment align(ConstArrayView line_integrals, const Geometry& geometry, const AlignOptions& options,
                const Execution& execution) {
  return align({array_source(line_integrals), {}}, geometry, options, execution);
}

}  // namespace voxray
