// Finding the rotation axis from the projections. docs/alignment.md explains how.
#pragma once

#include <array>
#include <vector>

#include "voxray/array.hpp"
#include "voxray/execution.hpp"
#include "voxray/geometry.hpp"

namespace voxray {

/// What to look for. The geometry's values for these are only starting guesses; its other values are obeyed.
struct AlignOptions {
  bool axis_column = true;
  bool axis_roll = true;
  bool direction = true;  ///< The sense of rotation, which only a cone beam shows.
  bool axis_tilt = false;
  /// Known drift: how far each view's image has moved towards higher rows and columns, in pixels. May be empty.
  std::vector<std::array<double, 2>> shifts;
};

enum class Sense {
  assumed,    ///< It was not looked for, or the data does not show it.
  confirmed,  ///< The data clearly fits the angles as given.
  reversed    ///< The data clearly fits the negated angles.
};

struct Alignment {
  Geometry geometry;  ///< With what was found, and the nominal values for the rest.
  bool found_axis_column = false, found_axis_roll = false, found_axis_tilt = false;
  Sense sense = Sense::assumed;
};

/// `geometry` must come from `Geometry::cone` or `Geometry::parallel`. The monitor is told what was found, and what
/// could not be. The array may have any type and strides, and lie on the host or on a GPU.
Alignment align(ConstArrayView line_integrals, const Geometry& geometry, const AlignOptions& options = {},
                const Execution& execution = {});

}  // namespace voxray
