// A projection and its transpose, in the terms of the back ends.
#pragma once

#include "backend/scene_traits.hpp"
#include "stream/pipeline.hpp"
#include "voxray/projector.hpp"

namespace voxray {

Sampling sampling_of(const ProjectorOptions& options);

struct Pair {
  Pair(Scene forward_scene, const ProjectorOptions& options);

  Shape projections() const { return {scene.views(), scene.rows, scene.columns}; }

  /// Through the planner, for arrays of any size and kind.
  void project(ConstArrayView volume, ArrayView views, const Execution& execution) const;
  void backproject(ConstArrayView views, ArrayView volume, const Execution& execution) const;

  Scene scene, back_scene;
  Sampling sampling, back_sampling;
  /// What the views go through before they are back-projected, if anything. It keeps their shape.
  std::shared_ptr<const Stage> weighting;
};

}  // namespace voxray
