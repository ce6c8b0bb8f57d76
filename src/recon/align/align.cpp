#include "recon/align/align.hpp"

#include <algorithm>
#include <optional>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/text.hpp"
#include "recon/align/fit.hpp"
#include "recon/align/tilt.hpp"
#include "recon/arguments.hpp"

namespace voxray {
namespace {

constexpr ImageShape finest_shape{48, 1024}, finest_mean_shape{192, 1024};
constexpr Index search_shape[2] = {7, 128}, least_columns = 16, least_rows_for_roll = 6, views_in_mean = 240;
constexpr Index most_searched_rays = 3600;
/// The search misses an axis within 6 of its pixels of a side. At four times its scale, that is this many.
constexpr Index side_columns = 24;
/// Beyond this tilt, opposite rays part too far to be compared.
constexpr double most_tilt_for_pairs_deg = 4;
/// The largest standard errors with which a value counts as found.
constexpr double column_tolerance = 0.3, roll_tolerance_deg = 0.15;
/// In pixels. It is not worth moving or resampling the images for less.
constexpr double negligible_shift = 0.04;

/// The views that were read, and which of them face each other. With no pairs, they are one mean image.
struct Evidence {
  std::vector<Level> levels;
  Pairing pairing;
};

class AxisFinder {
 public:
  AxisFinder(const Circular& scan, Evidence evidence, Freedom freedom, Index budget, bool at_sides)
      : scan_(scan),
        evidence_(std::move(evidence)),
        freedom_(freedom),
        nominal_{*scan.axis_column, radians(scan.axis_roll_deg)},
        lever_(std::hypot(static_cast<double>(scan.shape[0]) * scan.pixel[0] / scan.pixel[1], scan.shape[1] / 2) / 2),
        budget_(budget),
        at_sides_(at_sides) {
    while (evidence_.levels[coarse_].columns() > (at_sides ? 4 : 1) * search_shape[1]) ++coarse_;
  }

  bool has_pairs() const { return !evidence_.pairing.pairs.empty(); }
  double lever() const { return lever_; }

  /// The best axis at the scale of the search, for one sense of rotation.
  Fit start(double sense) const {
    std::vector<Fit> candidates{{nominal_}};
    if (freedom_.column) {
      Level flat = evidence_.levels[coarse_];
      while (flat.rows() > search_shape[0]) flat = halved(flat, 0);
      candidates = search_columns(mirror(flat, sense), nominal_.roll, std::min(budget_ / 16, most_searched_rays),
                                  at_sides_ ? side_columns : flat.columns());
    }
    const Mirror coarse = mirror(evidence_.levels[coarse_], sense);
    Fit best{nominal_};
    for (const Fit& candidate : candidates) {
      const Fit fit = fit_level(coarse, candidate.axis, budget_ / 4);
      if (fit.agreement.score() > best.agreement.score()) best = fit;
    }
    return best;
  }

  /// Both senses start from the same axis, so that they are judged on the same columns. A narrow fan shows the sense
  /// only in fine detail.
  Sense sense(Axis axis) const {
    std::array axes{axis, axis};
    for (Index level = coarse_; level >= 0; --level) {
      std::array<Matches, 2> matches;
      for (const int i : {0, 1}) {
        const Mirror each = mirror(evidence_.levels[level], 1 - 2 * i);
        axes[i] = fit_level(each, axes[i], budget_ / 4).axis;
        matches[i] = each.compare(axes[i], 4 * budget_);
      }
      if (const int verdict = clearly_better(matches[0], matches[1]))
        return verdict > 0 ? Sense::confirmed : Sense::reversed;
    }
    return Sense::assumed;
  }

  /// Goes from coarse to fine, and returns the surest fit: in noise or with few views, that is not the finest.
  std::optional<Fit> finish(Axis axis, double sense) const {
    std::optional<Fit> best;
    for (Index level = coarse_; level >= 0; --level) {
      const Fit fit = fit_level(mirror(evidence_.levels[level], sense), axis, level == 0 ? budget_ : budget_ / 2);
      if (!fit.agreement.is_real() || (best && doubt(fit) > 2.5 * doubt(*best))) continue;
      best = fit;
      axis = fit.axis;
    }
    return best;
  }

  /// In columns.
  double doubt(const Fit& fit) const {
    return std::hypot(freedom_.column ? fit.error.column : 0,
                      freedom_.roll ? std::min(fit.error.roll, radians(1)) * lever_ / 2 : 0);
  }

 private:
  Mirror mirror(const Level& level, double sense) const {
    return has_pairs() ? Mirror(level, scan_, evidence_.pairing, sense) : Mirror(level, scan_);
  }

  /// A ball, say, gives a column but no roll.
  Fit fit_level(const Mirror& mirror, Axis from, Index budget) const {
    const Fit fit = refine(mirror, from, freedom_, lever_, budget);
    const double clear = std::max(radians(0.1), std::abs(fit.axis.roll - nominal_.roll) / 3);
    if (!freedom_.roll || fit.error.roll < std::min(clear, radians(1))) return fit;
    return refine(mirror, {from.column, nominal_.roll}, {freedom_.column, false}, lever_, budget);
  }

  const Circular& scan_;
  Evidence evidence_;
  Freedom freedom_;
  Axis nominal_;
  double lever_;
  Index budget_, coarse_ = 0;
  bool at_sides_;
};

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
    return AxisFinder(scan, {pyramid_of(std::move(level)), std::move(pairing)}, question.freedom, budget,
                      effort.at_sides);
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
  std::optional<Fit> fit;
  Sense sense = Sense::assumed;

  double sign() const { return sense == Sense::reversed ? -1 : 1; }
};

Answer first_look(const AxisFinder& finder, const Question& question) {
  Answer answer;
  Fit start = finder.start(1);
  if (question.direction && finder.has_pairs()) {
    start = std::ranges::max(start, finder.start(-1), {}, [](const Fit& fit) { return fit.agreement.score(); });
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
  const bool cone = geometry.beam() == Beam::cone, direction = options.direction && cone;
  const auto rebuilt = [&] { return cone ? Geometry::cone(scan) : Geometry::parallel(scan); };
  const Freedom freedom{options.axis_column, options.axis_roll && geometry.rows() >= least_rows_for_roll};

  Alignment result{geometry};
  std::string_view obstacle = "the images have too little structure";
  if ((freedom.column || freedom.roll || direction) && geometry.columns() >= least_columns &&
      !find_axis({line_integrals, options, execution, freedom, direction}, scan, result))
    obstacle = "no views face each other";
  if (options.axis_tilt) {
    const std::optional<double> tilt = find_tilt(line_integrals, rebuilt(), options.shifts, execution);
    result.found_axis_tilt = tilt && adopt(scan.axis_tilt_deg, *tilt, 0, roll_tolerance_deg, 0.02);
  }
  result.geometry = rebuilt();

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
