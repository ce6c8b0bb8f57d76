#pragma once

#include <algorithm>
#include <utility>

#include "recon/solve/methods.hpp"

namespace voxray {

/// What every method needs at hand, in its working type.
template <class T>
class MethodBase : public Solver {
 protected:
  explicit MethodBase(Problem& problem)
      : problem(problem),
        space(problem.space),
        queue(space.queue()),
        x(problem.x),
        projected(problem.projected),
        bounds(problem.bounds<T>()) {}

  Span<const T> mask() const { return space.or_ones(problem.mask); }
  Span<const T> weights(Range views) const { return space.or_ones(problem.weights).part(0, views); }
  Fit<T> fit(Range views) const { return {projected.part(0, views), problem.data.part(0, views), weights(views)}; }
  Shape shape_of(Range views) const { return projected.part(0, views).shape; }

  /// Of an iterate: the first may be known to be zero.
  void project(ConstArrayView volume, Range views) {
    if (std::exchange(problem.starts_at_zero, false))
      fill(queue, projected.part(0, views), 0);
    else
      space.project(volume, views, projected);
  }

  /// Leaves the length of each ray within the mask in `to`. Spoils `spare`, a volume.
  void measure_rays(ArrayView to, ArrayView spare) {
    if (!problem.mask.data) fill(queue, spare, 1);
    space.project(problem.mask.data ? problem.mask : spare, space.all_views(), to);
  }

  /// The shortest side of a voxel, of those that count.
  double side() const {
    const Vec3 voxel = space.scene().voxel;
    return std::min({voxel.x, voxel.y, x.shape[0] > 1 ? voxel.z : HUGE_VAL});
  }

  double voxels() const {
    return problem.mask.data ? problem.space.moments(problem.mask).sum : static_cast<double>(count(x.shape));
  }

  Problem& problem;
  Workspace& space;
  Queue& queue;
  const Array &x, &projected;
  Bounds<T> bounds;
};

}  // namespace voxray
