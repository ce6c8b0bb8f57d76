// Moving voxels between types, a few rows at a time.
#pragma once

#include <functional>
#include <vector>

#include "io/volumes/volume.hpp"
#include "voxray/execution.hpp"

namespace voxray {

/// Calls `body(image, worker)` on all threads, as `parallel_for_workers` does, and `monitor` on this one.
void for_each_image(Range images, const Monitor& monitor, std::string_view task,
                    const std::function<void(Index, int)>& body);

/// An image's rows in bands of a few megabytes, so that a thread's buffer stays small whatever the volume.
std::vector<Range> bands_of(const Shape& shape);

/// Reads one image band by band.
void for_each_band(const Source& source, Index image, const std::function<void(Range rows, ConstArrayView band)>& use);

/// to = from * scale + offset, between contiguous arrays of any types. Integers round and saturate.
void rescale(ArrayView to, ConstArrayView from, Mapping mapping = {});

/// Stored numbers as the values that they stand for, in order of rising z.
std::shared_ptr<Source> values_of(std::shared_ptr<Source> stored, std::optional<Mapping> mapping, bool reversed);

}  // namespace voxray
