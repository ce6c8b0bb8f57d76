// Runs a device's plans on host arrays.
#pragma once

#include <functional>
#include <optional>

#include "backend/backend.hpp"
#include "backend/cases.hpp"
#include "support/reference.hpp"

namespace voxray::testing {

Array download(Queue& queue, ConstArrayView array);

/// How a plan is called. None of it should change the result.
struct Call {
  Index views_per_run = 0;  ///< Zero means all.
  bool least_scratch = false;
  bool strided = false;           ///< Both arrays lie within larger ones that are full of NaN.
  std::optional<Array> added_to;  ///< With Write::add.
  bool plain = false;             ///< Through plain_plans.hpp.
  Index stack = 0;                ///< If not zero, through `run_stack` with so many slices.
};

struct Operation {
  const char* name;
  Sampling sampling;
  bool forward;

  Shape input_shape(const Case& scene) const { return forward ? scene.grid.shape() : scene.geometry.shape(); }
  Shape output_shape(const Case& scene) const { return forward ? scene.geometry.shape() : scene.grid.shape(); }

  /// In the input's type.
  Array run(Device& device, const Scene& scene, ConstArrayView input, const Call& call = {}) const;
  Array reference(const Case& scene, ConstArrayView input) const;
};

inline constexpr Operation voxel_driven{"voxel_driven", {Sampling::Kind::voxel_driven}, false};
inline constexpr Operation joseph{"joseph", {Sampling::Kind::joseph}, true};
inline constexpr Operation joseph_adjoint{"joseph_adjoint", {Sampling::Kind::joseph}, false};
inline constexpr Operation interpolated{"interpolated", {Sampling::Kind::interpolated, 0.7}, true};
inline constexpr Operation interpolated_adjoint{"interpolated_adjoint", {Sampling::Kind::interpolated, 0.7}, false};
inline constexpr Operation nearest{"nearest", {Sampling::Kind::nearest, 1.5}, true};
inline constexpr Operation nearest_adjoint{"nearest_adjoint", {Sampling::Kind::nearest, 1.5}, false};

/// Calls `body` with the device and, for a GPU, with the same one within the limits of older models.
void for_each_variant(Device& device, const std::function<void(Device&)>& body);

/// Relative L2 error on white noise. A float coordinate within a brick is good to about 4e-6 of a pixel, and a double
/// one within the scene to 1e-12.
inline double tolerance(DType dtype) { return dtype == DType::float32 ? 2e-5 : 1e-11; }

}  // namespace voxray::testing
