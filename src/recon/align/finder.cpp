#include "recon/align/finder.hpp"

#include <algorithm>
#include <utility>

#include "core/math.hpp"

namespace voxray {
namespace {

constexpr ImageShape search_shape{7, 128};
constexpr Index most_searched_rays = 3600;
/// The search misses an axis within 6 of its pixels of a side. At four times its scale, that is this many.
constexpr Index side_columns = 24;

}  // namespace

AxisFinder::AxisFinder(const Circular& scan, Level finest, Pairing pairing, Freedom freedom, Index budget,
                       bool at_sides)
    : scan_(scan),
      levels_(pyramid_of(std::move(finest))),
      pairing_(std::move(pairing)),
      freedom_(freedom),
      nominal_{*scan.axis_column, radians(scan.axis_roll_deg)},
      lever_(std::hypot(static_cast<double>(scan.shape[0]) * scan.pixel[0] / scan.pixel[1], scan.shape[1] / 2) / 2),
      budget_(budget),
      at_sides_(at_sides) {
  while (levels_[coarse_].columns() > (at_sides ? 4 : 1) * search_shape[1]) ++coarse_;
}

AxisFit AxisFinder::start(double sense) const {
  std::vector<AxisFit> candidates{{nominal_}};
  if (freedom_.column) {
    Level flat = levels_[coarse_];
    while (flat.rows() > search_shape[0]) flat = halved(flat, 0);
    candidates = search_columns(mirror(flat, sense), nominal_.roll, std::min(budget_ / 16, most_searched_rays),
                                at_sides_ ? side_columns : flat.columns());
  }
  const Mirror coarse = mirror(levels_[coarse_], sense);
  AxisFit best{nominal_};
  for (const AxisFit& candidate : candidates) {
    const AxisFit fit = fit_level(coarse, candidate.axis, budget_ / 4);
    if (fit.agreement.score() > best.agreement.score()) best = fit;
  }
  return best;
}

Sense AxisFinder::sense(Axis axis) const {
  std::array axes{axis, axis};
  for (Index level = coarse_; level >= 0; --level) {
    std::array<Matches, 2> matches;
    for (const int i : {0, 1}) {
      const Mirror each = mirror(levels_[level], 1 - 2 * i);
      axes[i] = fit_level(each, axes[i], budget_ / 4).axis;
      matches[i] = each.compare(axes[i], 4 * budget_);
    }
    if (const int verdict = clearly_better(matches[0], matches[1]))
      return verdict > 0 ? Sense::confirmed : Sense::reversed;
  }
  return Sense::assumed;
}

std::optional<AxisFit> AxisFinder::finish(Axis axis, double sense) const {
  std::optional<AxisFit> best;
  for (Index level = coarse_; level >= 0; --level) {
    const AxisFit fit = fit_level(mirror(levels_[level], sense), axis, level == 0 ? budget_ : budget_ / 2);
    if (!fit.agreement.is_real() || (best && doubt(fit) > 2.5 * doubt(*best))) continue;
    best = fit;
    axis = fit.axis;
  }
  return best;
}

double AxisFinder::doubt(const AxisFit& fit) const {
  return std::hypot(freedom_.column ? fit.error.column : 0,
                    freedom_.roll ? std::min(fit.error.roll, radians(1)) * lever_ / 2 : 0);
}

Mirror AxisFinder::mirror(const Level& level, double sense) const {
  return has_pairs() ? Mirror(level, scan_, pairing_, sense) : Mirror(level, scan_);
}

/// A ball, say, gives a column but no roll.
AxisFit AxisFinder::fit_level(const Mirror& mirror, Axis from, Index budget) const {
  const AxisFit fit = refine(mirror, from, freedom_, lever_, budget);
  const double clear = std::max(radians(0.1), std::abs(fit.axis.roll - nominal_.roll) / 3);
  if (!freedom_.roll || fit.error.roll < std::min(clear, radians(1))) return fit;
  return refine(mirror, {from.column, nominal_.roll}, {freedom_.column, false}, lever_, budget);
}

}  // namespace voxray
