#pragma once

#include <vector>

#include "voxray/geometry.hpp"

namespace voxray::testing {

/// The geometry as free vectors, after `change(view, index)` on each.
template <class Change>
Geometry changed(const Geometry& geometry, const Change& change) {
  std::vector<View> views(geometry.vectors().begin(), geometry.vectors().end());
  for (Index index = 0; index < geometry.views(); ++index) change(views[index], index);
  return Geometry::from_vectors(views, {geometry.rows(), geometry.columns()}, geometry.beam(), geometry.detector());
}

inline Geometry as_vectors(const Geometry& geometry) {
  return changed(geometry, [](View&, Index) {});
}

}  // namespace voxray::testing
