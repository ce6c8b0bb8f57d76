// Staging: while a block works on one image's patch in shared memory, the next one is on its way.
#pragma once

#include <algorithm>
#include <span>

#include "backend/cuda/copies.cuh"
#include "backend/cuda/plans.hpp"

namespace voxray::cuda {

/// A bulk copy takes this many lines.
inline constexpr int box_lines = 8;

/// What a kernel stages from, and how.
struct Staging {
  Packed images;
  Room room;
  Copies copies = Copies::plain;

  __host__ __device__ Index shared_bytes() const { return Index{2} * room.chunks * chunk_bytes; }
};

/// For bulk copies: a box for each of a room's widths.
struct Boxes {
  CUtensorMap of_width[Room::most_widths]{};

  Boxes() = default;
  Boxes(const Staging& staging, Index images) {
    const Room& room = staging.room;
    for (int i = 0; i < room.widths && staging.copies == Copies::bulk; ++i)
      of_width[i] = box_of(staging.images, images, box_lines, room.narrowest + i * room.step);
  }
};

/// A room of no fixed size, in which to try out patches.
inline Room open_room(int narrowest, int step, const Card& card) {
  return {.narrowest = narrowest, .step = step, .line_multiple = card.limits.copies == Copies::bulk ? box_lines : 1};
}

/// A room for the patches that were tried out in `open`, and somewhat larger ones: all the space that is to spare at
/// the highest occupancy, within the given ones, that leaves enough. `fixed_bytes` is the kernel's other shared memory.
struct Fit {
  Room room;
  int blocks = 1;
  double held = 1;  ///< The fraction of the patches that it holds.
  double mean_chunks = 0;

  Fit(Room open, std::span<const Patch> patches, const Card& card, int most_blocks, Index fixed_bytes,
      int least_blocks = 1)
      : room(open) {
    int most = 0, last = 0;
    for (const Patch& patch : patches) most = std::max(most, patch.total()), last = std::max<int>(last, patch.width);
    last = std::min(last + last / 8 + 2, (Room::widest - room.narrowest) / room.step);
    room.widths = std::min(last + 1, Room::most_widths);
    room.narrowest += (last + 1 - room.widths) * room.step;
    constexpr Index for_alignment = 256;
    for (blocks = most_blocks;; --blocks) {
      const Index bytes = shared_memory_each(card, blocks) - fixed_bytes - for_alignment;
      room.chunks = static_cast<int>(std::max<Index>(bytes, 0) / (2 * chunk_bytes) / 8 * 8);
      if (room.chunks >= most + most / 20 || blocks <= least_blocks) break;
    }
    const auto fits = [&](const Patch& patch) { return patch.lines > 0 && patch.total() <= room.chunks; };
    for (const Patch& patch : patches) mean_chunks += 1.0 * patch.total() / patches.size();
    if (!patches.empty()) held = 1.0 * std::ranges::count_if(patches, fits) / patches.size();
  }
};

/// Every thread of a block of `Threads` makes one, and calls `advance` for each turn from -1 on. A turn stages the same
/// patch of `Images` images, which takes as many times `Staging::shared_bytes`.
template <int Threads, int Images = 1>
class Stager {
 public:
  /// The block must meet at a barrier before the first `advance`.
  __device__ Stager(const Staging& staging, const Boxes& boxes)
      : staging_(staging), boxes_(boxes), bulk_(is_bulk()), rooms_(dynamic_shared_memory()) {}

  /// Of one of a turn's images.
  __device__ unsigned room(int turn, int i = 0) const {
    return rooms_ + ((turn & 1) * Images + i) * staging_.room.chunks * chunk_bytes;
  }

  /// Returns when the block is done with the turn before, and this one's images are in their rooms. `next` is the
  /// patch of the turn after, if that is below `turns`.
  __device__ void advance(int turn, int turns, const Patch& next) const {
    if (is_bulk()) {
      __syncthreads();
      if (threadIdx.x % 32 == 0 && threadIdx.x < 32 * starters && turn + 1 < turns)
        start_boxes(turn + 1, next, threadIdx.x / 32);
      if (turn >= 0) bulk_.await(turn);
    } else {
      await_chunks();
      for (int i = 0; i < Images && turn + 1 < turns; ++i)
        start_chunks(Images * (turn + 1) + i, room(turn + 1, i), next);
    }
  }

 private:
  /// Starting a bulk copy holds a warp up, and the block with it. So a warp of each scheduler takes a share.
  static constexpr unsigned starters = 4;

  __device__ bool is_bulk() const {
#if __CUDA_ARCH__ >= 900
    return staging_.copies == Copies::bulk;
#else
    return false;
#endif
  }

  __device__ void start_boxes(int turn, const Patch patch, int share) const {
    if (share == 0) bulk_.expect(turn, Images * patch.total() * chunk_bytes);
#pragma unroll 1
    for (int line = share * box_lines; line < patch.lines; line += starters * box_lines)
#pragma unroll
      for (int i = 0; i < Images; ++i)
        bulk_.copy(turn, room(turn, i) + line * patch.chunks * chunk_bytes, boxes_.of_width[patch.width],
                   {patch.first_chunk, patch.first_line + line, Images * turn + i});
  }

  __device__ void start_chunks(int image, unsigned to, const Patch patch) const {
    const Packed& images = staging_.images;
    const uint4* from = images.image(image) + (Index{patch.first_line} * images.line_stride + patch.first_chunk);
    asm("" : "+l"(from));  // Keeps the sum above out of the loops.
    const unsigned total = patch.total(), skipped = images.line_stride - patch.chunks;
    const bool async = staging_.copies != Copies::plain;
    if (async && (patch.flags & Patch::inside) != 0) {
#pragma unroll 1
      for (unsigned i = threadIdx.x; i < total; i += Threads)
        copy_chunk(to + i * chunk_bytes, from + (i + __umulhi(i, patch.reciprocal) * skipped), true, true);
      return;
    }
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < total; i += Threads) {
      const unsigned line = __umulhi(i, patch.reciprocal), chunk = i - line * patch.chunks;
      const bool valid = line + patch.first_line < images.lines && chunk + patch.first_chunk < images.chunks;
      copy_chunk(to + i * chunk_bytes, from + (i + line * skipped), valid, async);
    }
  }

  const Staging& staging_;
  const Boxes& boxes_;
  BulkCopies bulk_;
  unsigned rooms_;
};

}  // namespace voxray::cuda
