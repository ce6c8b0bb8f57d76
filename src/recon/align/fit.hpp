// The axis that makes opposite rays agree, and how sure that is.
#pragma once

#include <cmath>
#include <vector>

#include "recon/align/mirror.hpp"

namespace voxray {

/// How well the two sides agree.
struct Agreement {
  double correlation = 0;
  double samples = 0;   ///< How many matches that rests on.
  double distinct = 0;  ///< The same, if what stands still on the detector counts once.

  /// Ranks axes at which different parts of the detector overlap.
  double score() const { return std::atanh(std::clamp(correlation, -0.99, 0.99)) * std::pow(samples, 0.25); }
  /// Fisher's z, had there been this many independent matches.
  double significance(double count) const { return std::atanh(std::min(correlation, 0.9999)) * std::sqrt(count); }
  bool beats_noise() const { return correlation > 0.2 && significance(samples) > 9; }
  /// Whether flaws of the detector are ruled out too. The best of many axes mirrors them, but only weakly.
  bool is_real() const { return beats_noise() && significance(distinct) > 5 + 8 * (1 - correlation); }
};

struct AxisFit {
  Axis axis;
  Axis error{HUGE_VAL, HUGE_VAL};  ///< Standard errors; infinite for what was held fixed or is not determined.
  Agreement agreement{};
};

/// Which parts of the axis may move.
struct Freedom {
  bool column, roll;
};

/// The few columns, within `reach` of a side of the level, about which it best mirrors itself; the best first.
std::vector<AxisFit> search_columns(const Mirror& mirror, double roll, Index budget, Index reach);

/// Robust Newton steps from an axis that is right to a pixel or so of the level. `lever` is the number of detector
/// columns by which a radian of roll moves the corners.
AxisFit refine(const Mirror& mirror, Axis start, Freedom freedom, double lever, Index budget);

/// 1 if the first matches are clearly better than the second, -1 if they are clearly worse, and otherwise 0.
int clearly_better(const Matches& first, const Matches& second);

}  // namespace voxray
