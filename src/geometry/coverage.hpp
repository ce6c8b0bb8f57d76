// Which lines a scan measures, and how often. Every figure is a continuous function of the geometry.
#pragma once

#include <vector>

#include "geometry/orbit.hpp"
#include "geometry/pose.hpp"
#include "geometry/redundancy.hpp"

namespace voxray {

/// The source angles that one view stands for, in radians. Cells never overlap, and fill the turn but for its holes.
struct Cell {
  double begin = 0, size = 0;
  bool beside_gap = false;  ///< Shares change within such a cell.

  friend bool operator==(const Cell&, const Cell&) = default;
};

struct Coverage {
  Orbit orbit;
  Geometry detector;        ///< `levelled`
  std::vector<Pose> poses;  ///< Of that detector, in mm.
  std::vector<Cell> cells;
  Redundancy redundancy;

  double step = 0;         ///< The usual angle between neighbouring views, in radians.
  double covered = 0;      ///< The sum of the cells.
  double short_side = 0;   ///< The detector's mean reach from the axis, as an offset; negative if it misses the axis.
  double axis_column = 0;  ///< The mean over the views.
  /// The mean size at the axis of a pixel, in mm.
  double row_pitch = 0, column_pitch = 0;

  /// The height of the field of view at the axis, in mm.
  double field_height() const { return static_cast<double>(detector.rows()) * row_pitch; }
  /// How far the axis is from the middle of the detector, in columns.
  double shift() const { return std::abs(axis_column - middle(detector.columns())); }
};

Coverage coverage_of(const Geometry& geometry);

}  // namespace voxray
