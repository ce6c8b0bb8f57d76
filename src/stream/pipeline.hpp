// Every job runs through here, as slabs and view blocks that the planner has cut to fit.
#pragma once

#include <functional>
#include <string>

#include "stream/planner.hpp"
#include "stream/source.hpp"
#include "stream/stage.hpp"

namespace voxray {

/// Views as they come out of some stages.
struct ViewStream {
  std::shared_ptr<const Source> source;
  Stages stages;

  Shape shape() const;
};

ViewStream followed_by(ViewStream views, const Stages& stages);

/// Seconds by the clock, summed over devices. The steps overlap. A GPU does not time its stages apart, so there they
/// count as projecting.
struct Timings {
  double reading = 0, preparing = 0, projecting = 0, writing = 0;
};

/// Which parts of the output a run makes, for a job that is resumed or shared among processes. The parts are slabs of
/// slices, or in a projection blocks of views.
struct Schedule {
  /// Among how many processes the parts are shared.
  Index processes = 1;
  /// When not zero, the slab's thickness. Processes agree on the least `Plan::slab` that any of them planned.
  Index slab = 0;
  /// Asked once about each part, in order, when a device is ready for it. False skips the part. Any thread may ask,
  /// but only one at a time.
  std::function<bool(Range images)> claim;
  /// For the monitor's progress. Empty means "back-projecting" or "projecting".
  std::string task;
  /// When not empty, the devices that work, in place of those that the execution names.
  std::vector<Device*> devices;
};

struct RunReport {
  Plan plan;
  Timings timings;
};

/// What `run_backprojection` would do, with a sink that is not in memory and has this alignment. It reads nothing.
Plan plan_backprojection(const ViewStream& views, const Scene& scene, Reals reals, Index alignment,
                         const Execution& execution, const Schedule& schedule = {});

/// Back-projects `views` into `volume`. `scene` is that of the whole grid and the stages' output.
RunReport run_backprojection(const ViewStream& views, const Scene& scene, Sampling sampling, Reals reals, Sink& volume,
                             const Execution& execution, const Schedule& schedule = {});

/// Projects `volume` into `views`, working in `dtype`.
RunReport run_projection(const Source& volume, const Scene& scene, Sampling sampling, DType dtype, Sink& views,
                         const Execution& execution, const Schedule& schedule = {});

/// Writes a band of rows of every view to `sink`, working in `dtype` on the first device. With no stages, this copies
/// any stack of images between any types and places.
void run_stages(const ViewStream& views, Range rows, DType dtype, Sink& sink, const Execution& execution);

/// Takes a block of views, on the queue's device.
using BlockConsumer = std::function<void(Queue& queue, Range views, ConstArrayView block)>;

/// Hands `consume` a band of rows of every view, block by block in order, on one queue of the first device, and waits
/// for that queue. This is how first passes and alignment read a scan. The queue is gone when the call returns.
void for_each_block(const ViewStream& views, Range rows, DType dtype, const BlockConsumer& consume,
                    const Execution& execution);

}  // namespace voxray
