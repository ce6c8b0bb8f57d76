// Scenes that between them reach every kernel, and every edge of one.
#pragma once

#include <string>
#include <vector>

#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray::testing {

struct Case {
  std::string name;
  Geometry geometry;
  Grid grid;
};

/// One for each class and optics.
std::vector<Case> typical_cases();
/// Those, and the odd ones. All are small enough for the reference to do whole.
std::vector<Case> small_cases();
/// Larger than a few of any kernel's bricks, tiles and tables of views.
std::vector<Case> large_cases();
Case random_case(unsigned seed);

}  // namespace voxray::testing
