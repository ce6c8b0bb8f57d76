// Reading image by image from storage that cuts across images.
#pragma once

#include "stream/budget.hpp"

namespace voxray {

/// `source`, read several images at a time, which are kept until each has been asked for. It holds up to `bytes`.
std::shared_ptr<const Source> with_chunk_cache(std::shared_ptr<const Source> source, Index bytes);

/// Gives a cache to each of these sources whose chunks span images, and takes its size off the cap in `execution`.
/// They are read one after another, so one share serves all. Null sources are passed over.
void cache_chunks(std::initializer_list<std::shared_ptr<const Source>*> sources, Execution& execution);

/// About how often each chunk is then decoded, in one pass over so many rows of every image.
Index times_decoded(const Stack& source, Index rows, const Budget& budget);

}  // namespace voxray
