// Every job runs through here, as slabs and view blocks that the planner has cut to fit.
#pragma once

#include <functional>

#include "stream/source.hpp"
#include "stream/stage.hpp"

namespace voxray {

/// Views as they come out of some stages.
struct ViewStream {
  std::shared_ptr<const Source> source;
  Stages stages;

  Shape shape() const;
};

/// An array of any type, strides and place, which must outlive the result.
std::shared_ptr<Source> array_source(ConstArrayView array);
std::shared_ptr<Sink> array_sink(ArrayView array);

/// Back-projects `views` into `volume`, working in `dtype`. `scene` is that of the whole grid and the stages' output.
void run_backprojection(const ViewStream& views, const Scene& scene, Sampling sampling, DType dtype, Sink& volume,
                        const Execution& execution);

/// Projects `volume` into `views`, working in `dtype`.
void run_projection(const Source& volume, const Scene& scene, Sampling sampling, DType dtype, Sink& views,
                    const Execution& execution);

/// Takes a block of views, on the queue's device.
using BlockConsumer = std::function<void(Queue& queue, Range views, ConstArrayView block)>;

/// Hands `consume` a band of rows of every view, block by block in order, on one queue of the first device, and waits
/// for that queue. This is how first passes and alignment read a scan.
void for_each_block(const ViewStream& views, Range rows, DType dtype, const BlockConsumer& consume,
                    const Execution& execution);

}  // namespace voxray
