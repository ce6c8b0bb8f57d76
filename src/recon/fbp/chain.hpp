// Stages that are set up once and run many times, for work that is too small or too scattered for the planner.
#pragma once

#include <memory>
#include <vector>

#include "stream/stage.hpp"

namespace voxray {

class Chain {
 public:
  /// Makes the band `rows` from images of `columns`.
  Chain(Stages stages, Index columns, Range rows, DType dtype);

  Range input_rows() const { return bands_.front(); }
  Range output_rows() const { return bands_.back(); }
  Shape output_shape(Index views) const { return shape_before(stages_.size(), views); }

  /// The device memory that `start` takes.
  Index memory(Index views) const;
  /// Prepares for up to `views` views at a time. The queue must outlive the chain.
  void start(Queue& queue, Index views);

  /// A buffer for the input, on the device.
  ArrayView input() const { return buffers_.front(); }
  /// The result lasts until the next run.
  ConstArrayView run(Queue& queue, Range views, ConstArrayView in);

 private:
  Shape shape_before(std::size_t stage, Index views) const;

  Stages stages_;
  Index columns_;
  std::vector<Range> bands_;
  DType dtype_;
  std::vector<Array> buffers_;  // The input of each stage, and then the output.
  std::vector<std::unique_ptr<StageRun>> runs_;
};

}  // namespace voxray
