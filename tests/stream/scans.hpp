#pragma once

#include <string>
#include <vector>

#include "geometry/scene.hpp"
#include "support/phantoms.hpp"

namespace voxray::testing {

/// The speed table's cone, with n voxels and n pixels each way.
inline Geometry cone_of(Index n, Index views, double tilt_deg = 0) {
  const auto size = static_cast<double>(n);
  return Geometry::cone({.angles_deg = spread(0, 360, views),
                         .shape = {n, n},
                         .pixel = 2.0,
                         .source_to_axis = 2.5 * size,
                         .source_to_detector = 5 * size,
                         .axis_tilt_deg = tilt_deg});
}

/// Small scenes of odd sizes, in which slabs and rows have to do with one another in every way.
inline std::vector<std::pair<std::string, Scene>> awkward_scenes() {
  const Grid grid({23, 14, 17}, 1.0);
  Circular scan{.angles_deg = spread(0, 360, 19),
                .shape = {27, 21},
                .pixel = 2.0,
                .source_to_axis = 22,
                .source_to_detector = 44};
  const Geometry wide = Geometry::cone(scan);
  std::vector<View> helix(wide.vectors().begin(), wide.vectors().end());
  for (std::size_t i = 0; i < helix.size(); ++i)
    for (Vec3* point : {&helix[i].source, &helix[i].center}) point->z += 2.0 * static_cast<double>(i) - 18;
  scan.axis_tilt_deg = 50;
  return {
      {"wide cone", make_scene(wide, grid)},
      {"laminography", make_scene(Geometry::cone(scan), grid)},
      {"helix", make_scene(Geometry::from_vectors(helix, {5, 21}, Beam::cone), grid)},
      {"short detector", make_scene(Geometry::parallel({.angles_deg = spread(0, 180, 19), .shape = {9, 21}}), grid)}};
}

}  // namespace voxray::testing
