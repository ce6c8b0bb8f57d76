// Kernels read zero off the detector. The other border modes widen the images instead.
#pragma once

#include <memory>

#include "backend/common/fbp_functors.hpp"
#include "stream/stage.hpp"
#include "voxray/fbp.hpp"

namespace voxray {

/// Images continued past their edges.
struct Widening {
  Continuation rows, columns;
  ImageShape shape{};  ///< Of the result.
};

/// Widens the scene's detector until it holds the shadow of the whole grid, and says how. `border` must not be zero.
Widening widen(Scene& scene, Border border);

std::shared_ptr<Stage> widening_stage(const Widening& widening);

}  // namespace voxray
