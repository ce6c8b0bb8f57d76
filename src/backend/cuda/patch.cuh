// Staging: a block copies the patch of an image that it needs into shared memory, in chunks of 16 bytes.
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
  enum Flags : std::uint8_t { run_mask = 15, inside = 16, too_large = 32 };

  int first_line = 0, first_chunk = 0;
  unsigned reciprocal = 0;  ///< Divides by `chunks`.
  std::uint16_t total = 0;  ///< The chunks in all lines; zero when there is nothing to stage.
  std::uint8_t chunks = 0;
  std::uint8_t flags = 0;

  /// How many samples of a column may share their rows; see column.cuh.
  __device__ int run() const { return flags & run_mask; }
};

/// The room for one patch in shared memory.
struct Room {
  int chunks = 0;
  int pitch = 0;  ///< Chunks from line to line; zero packs the lines closely.
};

/// Elements from `first` to `last`, both included.
struct Extent {
  int first, last;
};

/// The patch that holds the given lines, and the given elements of each.
template <class Element>
__host__ __device__ Patch make_patch(const Packed& images, Extent lines, Extent elements, Room room, int run) {
  constexpr int shift = sizeof(Element) == 4 ? 2 : sizeof(Element) == 8 ? 1 : 0;
  const int first = elements.first >> shift, last = elements.last >> shift;
  if (lines.last < 0 || lines.first >= images.lines || last < 0 || first >= images.chunks) return {};
  // With an odd number of chunks, neighbouring lines start in different banks.
  const int least = last - first < 2 ? 3 : last - first + 1, chunks = room.pitch > 0 ? least : least | 1;
  const int height = lines.last - lines.first + 1, pitch = room.pitch > 0 ? room.pitch : chunks;
  if (chunks > UINT8_MAX || height > UINT8_MAX || chunks > pitch || height * pitch > room.chunks)
    return {.flags = Patch::too_large};
  const bool inside = lines.first >= 0 && lines.last < images.lines && first >= 0 && first + chunks <= images.chunks;
  return {lines.first,
          first,
          UINT32_MAX / chunks + 1,
          static_cast<std::uint16_t>(height * chunks),
          static_cast<std::uint8_t>(chunks),
          static_cast<std::uint8_t>(run | (inside ? Patch::inside : 0))};
}

/// Keeps the compiler from working a value out again, or in pieces, wherever it is used.
__device__ inline unsigned opaque(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// Shared memory is addressed by number, so that address arithmetic may wrap.
__device__ inline unsigned address_of(const void* shared) { return opaque(__cvta_generic_to_shared(shared)); }

template <class T>
__device__ T read_shared(unsigned address) {
  return *static_cast<const T*>(__cvta_shared_to_generic(address));
}

/// Starts to copy one chunk, or zeros if it is not `valid`. Without `async` the copy is done on return.
__device__ inline void copy_chunk(unsigned to, const uint4* from, bool valid, [[maybe_unused]] bool async) {
#if __CUDA_ARCH__ >= 800
  if (async) {
    asm volatile("{ .reg .pred skip; setp.eq.u32 skip, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, skip; }"
                 :
                 : "r"(to), "l"(from), "r"(unsigned{valid}));
    return;
  }
#endif
  *static_cast<uint4*>(__cvta_shared_to_generic(to)) = valid ? *from : uint4{};
}

/// Waits for the whole block's copies.
__device__ inline void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

/// Every thread of a block of `Threads` calls this. `Pitch` is the room's.
template <int Threads, int Pitch = 0>
__device__ void stage(unsigned to, const Packed& images, int image, const Patch& patch, bool async) {
  const uint4* from = images.image(image) + (Index{patch.first_line} * images.line_stride + patch.first_chunk);
  asm("" : "+l"(from));  // Keeps the sum above out of the loops.
  const unsigned chunks = patch.chunks, skipped = images.line_stride - chunks;
  const auto place = [&](unsigned i, unsigned line) {
    return to + chunk_bytes * (Pitch > 0 ? i + line * (Pitch - chunks) : i);
  };
  if (async && (patch.flags & Patch::inside) != 0) {
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < patch.total; i += Threads) {
      const unsigned line = __umulhi(i, patch.reciprocal);
      copy_chunk(place(i, line), from + (i + line * skipped), true, true);
    }
    return;
  }
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < patch.total; i += Threads) {
    const unsigned line = __umulhi(i, patch.reciprocal), chunk = i - line * chunks;
    const bool valid = line + patch.first_line < images.lines && chunk + patch.first_chunk < images.chunks;
    copy_chunk(place(i, line), from + (i + line * skipped), valid, async);
  }
}

}  // namespace voxray::cuda
