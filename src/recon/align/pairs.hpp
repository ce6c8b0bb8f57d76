// Choosing the few views that alignment reads.
#pragma once

#include <array>
#include <vector>

#include "voxray/geometry.hpp"

namespace voxray {

/// Three neighbouring views.
struct Triple {
  std::array<Index, 3> images;   ///< Indices into `Pairing::views`.
  std::array<double, 3> angles;  ///< In radians, rising.
};

/// Views that see some of the same rays from opposite sides. The angles of `back` have half a turn taken off.
struct ViewPair {
  Triple front, back;
};

struct Pairing {
  std::vector<Index> views;
  std::vector<ViewPair> pairs;  ///< Any leading part of them is spread over the scan and over the fan.
  double step = 0;              ///< The usual angle between the views of a triple.
};

/// How hard to look.
struct Effort {
  Index times = 1;        ///< The usual number of views and rays.
  double overlap = 1;     ///< The part of the detector whose opposite rays are on it too.
  bool at_sides = false;  ///< The axis is sought only near the sides of the detector, at a finer scale.
};

/// The angle, in radians, from the middle of the detector to its side; zero in a parallel beam.
double half_fan(const Circular& scan);

/// Pairs that hold opposite rays in about `wanted_widths` times the detector's columns, or as many as there are. They
/// serve both senses of rotation. Features move by a pixel or two between the views of a triple, on a detector binned
/// to `columns`.
Pairing pair_views(const Circular& scan, Index columns, double wanted_widths, Effort effort);

/// The views nearest to at most `wanted` even steps round a full turn; none if the scan leaves out a part of the turn.
std::vector<Index> even_turn(const Circular& scan, Index wanted);

}  // namespace voxray
