// Reading a part of a stream, for first passes and alignment.
#pragma once

#include <functional>
#include <vector>

#include "stream/pipeline.hpp"

namespace voxray {

/// The given views of a stream, in the given order. The others are never read.
ViewStream select_views(const ViewStream& stream, std::vector<Index> views);

/// Up to `wanted` indices, spread evenly from 0 to `count` - 1, both included.
std::vector<Index> spread_indices(Index count, Index wanted);

/// A band of rows of every view, as float32 on the host.
Array gather(const ViewStream& stream, Range rows, const Execution& execution);

/// The device that `for_each_block` works on.
Device& device_for(const ViewStream& stream, const Execution& execution);

/// A copy of the images on the GPU, if that is where the work is done and it has memory to spare; or else `images`.
std::shared_ptr<const Source> kept_on_gpu(std::shared_ptr<const Source> images, const Execution& execution);

/// Takes the mean of a group of views, as one float32 image on the queue's device.
using MeanConsumer = std::function<void(Queue& queue, Index group, ConstArrayView mean)>;

/// Cuts the views into `groups` runs of equal length, and averages a band of rows over each, leaving out what is not
/// finite. This takes `bytes_per_mean_pixel` of device memory beyond the stream's.
void for_each_mean(const ViewStream& stream, Range rows, Index groups, const MeanConsumer& consume,
                   const Execution& execution);
inline constexpr Index bytes_per_mean_pixel = 20;

/// Calls `body` for bands of the stream's rows whose tables, at `row_bytes` for each row, fit in a quarter of the
/// memory. It also gets an Execution with the memory that is left.
void for_each_band(const ViewStream& stream, Index row_bytes, const Execution& execution,
                   const std::function<void(Range band, const Execution& rest)>& body);

}  // namespace voxray
