#pragma once

#include <optional>

#include "backend/common/vector_functors.hpp"
#include "recon/projector/kernels.hpp"

namespace voxray {

/// to += factor * other, in the working type.
void add_to(Queue& queue, ArrayView to, double factor, ConstArrayView other);

/// Where an iterative method keeps its vectors, and how it projects them. If they fit on the first GPU, they stay
/// there. Otherwise they lie on the host, and each projection goes through the planner, over all the devices.
class Workspace {
 public:
  /// How many arrays of each kind are alive at once.
  struct Needs {
    Index volumes, projections;
  };

  /// `places` are those of the caller's arrays. The watch advances by one for each view that is projected either way.
  Workspace(Scene scene, const ProjectorOptions& options, DType dtype, Needs needs, const Execution& execution,
            std::span<const Place> places, Watch& watch);

  const Scene& scene() const { return pair_.scene; }
  const ProjectorOptions& options() const { return options_; }
  Range all_views() const { return {0, scene().views()}; }
  /// For other work while the vectors are alive: within the memory that they leave, and quiet.
  const Execution& execution() const { return execution_; }
  Queue& queue() const { return kernels_ ? kernels_->queue() : *host_queue_; }

  /// Uninitialised, unless a value is given.
  Array volume(std::optional<double> value = {}) const { return allocate(scene().volume, value); }
  Array projections(std::optional<double> value = {}) const { return allocate(pair_.projections(), value); }

  /// The array, or ones in the place of an empty one. They take a single row, and spare functors a test that would
  /// turn into masked loads from a null pointer, which stall a CPU.
  ConstArrayView or_ones(const Array& array = {}) const;
  /// The weighted sum and sum of squares of a vector. Without weights, its range too.
  Tally moments(ConstArrayView vector, const Array& weights = {}) const;

  /// `projections` has room for all the views; only the given ones are touched.
  void project(ConstArrayView volume, Range views, ArrayView projections);
  void backproject(ConstArrayView projections, Range views, ArrayView volume);

  /// Between these vectors and the caller's arrays.
  void copy(ArrayView to, ConstArrayView from) const;

 private:
  void place_vectors(Needs needs, const Execution& execution, Device& first);
  Array allocate(const Shape& shape, std::optional<double> value) const;

  ProjectorOptions options_;
  Pair pair_;
  DType dtype_;
  Watch& watch_;
  Execution execution_;
  std::optional<Kernels> kernels_;
  std::unique_ptr<Queue> host_queue_;
  Array ones_;
};

}  // namespace voxray
