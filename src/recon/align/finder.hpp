// Finds the axis in the views that have been read, from coarse to fine.
#pragma once

#include <optional>
#include <vector>

#include "recon/align/fit.hpp"
#include "voxray/align.hpp"

namespace voxray {

class AxisFinder {
 public:
  /// With no pairs, `finest` is one mean image. `budget` is the number of rays to compare at a time. The scan must
  /// outlive the finder.
  AxisFinder(const Circular& scan, Level finest, Pairing pairing, Freedom freedom, Index budget, bool at_sides);

  bool has_pairs() const { return !pairing_.pairs.empty(); }
  /// As for `refine`.
  double lever() const { return lever_; }

  /// The best axis at the scale of the search, for one sense of rotation.
  AxisFit start(double sense) const;
  /// Both senses start from the same axis, so that they are judged on the same columns. A narrow fan shows the sense
  /// only in fine detail.
  Sense sense(Axis axis) const;
  /// Goes from coarse to fine, and returns the surest fit: in noise or with few views, that is not the finest.
  std::optional<AxisFit> finish(Axis axis, double sense) const;

  /// In columns.
  double doubt(const AxisFit& fit) const;

 private:
  Mirror mirror(const Level& level, double sense) const;
  AxisFit fit_level(const Mirror& mirror, Axis from, Index budget) const;

  const Circular& scan_;
  std::vector<Level> levels_;
  Pairing pairing_;
  Freedom freedom_;
  Axis nominal_;
  double lever_;
  Index budget_, coarse_ = 0;
  bool at_sides_;
};

}  // namespace voxray
