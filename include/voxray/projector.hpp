#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "voxray/array.hpp"
#include "voxray/execution.hpp"
#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray {

enum class Model {
  joseph,        ///< A bilinear sample in each plane across the ray's largest component.
  interpolated,  ///< Trilinear samples at equal steps along the ray.
  nearest        ///< The nearest voxel, at the same steps.
};

enum class Adjoint {
  exact,  ///< The transpose of the forward projection.
  fast    ///< Voxel-driven back-projection, scaled to match.
};

struct ProjectorOptions {
  Model model = Model::joseph;
  Adjoint adjoint = Adjoint::exact;
  double step = 0.5;  ///< Between the samples of the last two models, in voxels.

  friend bool operator==(const ProjectorOptions&, const ProjectorOptions&) = default;
};

/// The linear map from a volume in 1/mm to its line integrals. It is a plan: a repeated call allocates nothing.
/// Calls may come from several threads at once, and give the same bits every time.
///
/// Arrays may have any type and strides, and lie on the host or on one GPU. The work is done in double when the
/// output is float64, and otherwise in float.
class Projector {
 public:
  Projector(Geometry geometry, Grid grid, ProjectorOptions options = {});

  const Geometry& geometry() const;
  const Grid& grid() const;
  const ProjectorOptions& options() const;

  /// An operator on one slice and one row also takes a stack of them: any number of slices, and as many rows.
  void apply(ConstArrayView volume, ArrayView projections, const Execution& execution = {}) const;
  void apply_adjoint(ConstArrayView projections, ArrayView volume, const Execution& execution = {}) const;

  /// Reasons to doubt the operator, such as angles that look like radians. Unless they have been asked for, the
  /// first call tells its monitor.
  const std::vector<std::string>& warnings() const;

  /// For 2-D parallel beam: a stack of `count` such problems as one 3-D scan, which has the fastest kernels and can be
  /// given to `fbp`. Empty for other geometries.
  std::optional<Projector> stacked(Index count) const;

  /// The largest singular value.
  double norm(const Execution& execution = {}) const;

  friend bool operator==(const Projector& a, const Projector& b);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace voxray
