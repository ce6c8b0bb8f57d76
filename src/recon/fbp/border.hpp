// Kernels read zero off the detector. The other border modes widen the images instead.
#pragma once

#include <memory>
#include <optional>

#include "backend/common/fbp_functors.hpp"
#include "stream/stage.hpp"
#include "voxray/fbp.hpp"

namespace voxray {

/// Images continued past their edges.
struct Widening {
  Continuation rows, columns;
  ImageShape shape{};  ///< Of the result.
};

/// Widens the scene's detector until it holds the shadow of the whole grid, and says how; the zero border needs
/// nothing. Throws InvalidArgument for a grid outside the field of view.
std::optional<Widening> widen(Scene& scene, Border border);

std::shared_ptr<Stage> widening_stage(const Widening& widening);

/// What must come before back-projection in `scene`, which is widened to match.
Stages border_stages(Scene& scene, Border border);

}  // namespace voxray
