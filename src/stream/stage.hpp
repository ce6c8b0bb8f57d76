#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "backend/backend.hpp"

namespace voxray {

/// A stage at work on one device, for one band of rows. It owns its tables and scratch.
class StageRun {
 public:
  virtual ~StageRun() = default;

  /// `in` holds the rows of `Stage::rows_needed` for the given views, and `out` gets the band. Both lie on the device
  /// with contiguous last axes, and do not overlap. `in` must not be changed. `out` is of the working type; so is `in`,
  /// unless the stage `takes_any_type`.
  virtual void run(Queue& queue, Range views, ConstArrayView in, ArrayView out) = 0;
};

/// A StageRun from a function with the arguments of `StageRun::run`.
template <class Function>
std::unique_ptr<StageRun> run_of(Function function) {
  struct Run final : StageRun {
    Function body;
    explicit Run(Function&& given) : body(std::move(given)) {}
    void run(Queue& queue, Range views, ConstArrayView in, ArrayView out) override { body(queue, views, in, out); }
  };
  return std::make_unique<Run>(std::move(function));
}

/// One step on the way from stored images to what is back-projected. It maps each view to one view. A stage that
/// depends on all views is built from a first pass over the stages before it. Any thread may use a stage.
class Stage {
 public:
  virtual ~Stage() = default;

  virtual ImageShape output_shape() const = 0;

  /// The stage's reach: the rows of its input that a band of its output depends on.
  virtual Range rows_needed(Range rows) const { return rows; }

  virtual bool takes_any_type() const { return false; }

  /// The device memory that `start` takes with the same arguments.
  virtual Index memory(Range /*rows*/, Index /*views*/, DType /*dtype*/) const { return 0; }

  /// Prepares to make the band `rows` of up to `views` views at a time, in the working type `dtype`.
  virtual std::unique_ptr<StageRun> start(Queue& queue, Range rows, Index views, DType dtype) const = 0;
};

using Stages = std::vector<std::shared_ptr<const Stage>>;

/// The band that each stage takes so that the last makes `rows`, and then `rows` itself.
std::vector<Range> bands_through(const Stages& stages, Range rows);

/// Turns images of any type and strides into contiguous ones of the working type.
std::shared_ptr<const Stage> conversion_stage(ImageShape shape);

}  // namespace voxray
