// The patch of an image that a block needs in shared memory. Sizes count chunks of 16 bytes.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "voxray/array.hpp"

namespace voxray::cuda {

inline constexpr int chunk_bytes = 16;

/// Images whose lines are whole chunks.
struct Packed {
  const uint4* data = nullptr;
  Index image_stride = 0;  ///< In chunks, as is `line_stride`.
  int line_stride = 0;
  int lines = 0, chunks = 0;

  __device__ const uint4* image(int index) const { return data + index * image_stride; }
};

/// A rectangle of an image. What lies outside the image is staged as zeros.
struct alignas(16) Patch {
  enum Flags : std::uint8_t { run_mask = 31, inside = 128, too_large = 32 };

  int first_line = 0, first_chunk = 0;
  unsigned reciprocal = 0;  ///< Divides by `chunks`.
  std::uint8_t lines = 0;   ///< Zero when there is nothing to stage.
  std::uint8_t chunks = 0;  ///< In each line.
  std::uint8_t width = 0;   ///< Which of the room's widths that is.
  std::uint8_t flags = 0;

  __host__ __device__ int total() const { return lines * chunks; }
  /// How the kernel is to gather from it, such as a `Run`.
  __device__ int run() const { return flags & run_mask; }
};

/// The room for one patch in shared memory. A line takes `narrowest + n * step` chunks, which puts neighbouring lines
/// in different banks.
struct Room {
  static constexpr int most_widths = 24, widest = 127;

  int narrowest = 3, step = 2, widths = widest;
  int line_multiple = 1;
  int chunks = UINT16_MAX;
};

/// Elements from `first` to `last`, both included.
struct Extent {
  int first, last;
};

/// Rounds down, and keeps what is far outside any image within the range of an int.
__host__ __device__ inline int whole_part(double value) {
  return static_cast<int>(floor(fmin(fmax(value, -4e6), 4e6)));
}

/// The patch that holds the given lines, and the given elements of each.
template <class Element>
__host__ __device__ Patch make_patch(const Packed& images, Extent lines, Extent elements, const Room& room, int run) {
  constexpr int shift = sizeof(Element) == 4 ? 2 : sizeof(Element) == 8 ? 1 : 0;
  const int first = elements.first >> shift, last = elements.last >> shift;
  if (lines.last < 0 || lines.first >= images.lines || last < 0 || first >= images.chunks) return {};
  const int width = last - first < room.narrowest ? 0 : (last - first - room.narrowest) / room.step + 1;
  const int chunks = room.narrowest + width * room.step;
  const int height = ((lines.last - lines.first) / room.line_multiple + 1) * room.line_multiple;
  if (width >= room.widths || chunks > Room::widest || height > UINT8_MAX || height * chunks > room.chunks)
    return {.flags = Patch::too_large};
  const bool inside = lines.first >= 0 && lines.last < images.lines && first >= 0 && first + chunks <= images.chunks;
  return {lines.first,
          first,
          UINT32_MAX / chunks + 1,
          static_cast<std::uint8_t>(height),
          static_cast<std::uint8_t>(chunks),
          static_cast<std::uint8_t>(width),
          static_cast<std::uint8_t>(run | (inside ? Patch::inside : 0))};
}

}  // namespace voxray::cuda
