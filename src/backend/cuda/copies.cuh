// The three ways from global to shared memory; see Copies.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include "backend/cuda/patch.cuh"
#include "backend/cuda/runtime.hpp"

namespace voxray::cuda {

/// Keeps the compiler from working a value out again, or in pieces, wherever it is used.
__device__ inline unsigned opaque(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

__device__ inline float opaque(float value) { return __uint_as_float(opaque(__float_as_uint(value))); }

/// A value that is the same in every lane. Said this way it goes in a uniform register, and is never worked out again.
template <class T>
__device__ T uniform(T value) {
  return __shfl_sync(~0U, value, 0);
}

/// Shared memory is addressed by number, so that address arithmetic may wrap.
__device__ inline unsigned address_of(const void* shared) {
  return opaque(static_cast<unsigned>(__cvta_generic_to_shared(shared)));
}

/// Aligned as bulk copies need it.
__device__ inline unsigned dynamic_shared_memory() {
  extern __shared__ __align__(128) uint4 memory[];
  return address_of(memory);
}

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

/// Waits for the chunks of the whole block.
__device__ inline void await_chunks() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

/// Describes to the copy engine a box of `lines` x `chunks` that may lie anywhere in, or around, `count` images.
inline CUtensorMap box_of(const Packed& images, Index count, int lines, int chunks) {
  constexpr int per_chunk = chunk_bytes / sizeof(double);
  return tensor_map(images.data, {count, images.lines, Index{images.chunks} * per_chunk},
                    {images.image_stride * per_chunk, Index{images.line_stride} * per_chunk, 1},
                    {1, lines, Index{chunks} * per_chunk});
}

#if __CUDA_ARCH__ >= 900
#define VOXRAY_BULK_ASM(...) asm volatile(__VA_ARGS__)
#else
#define VOXRAY_BULK_ASM(...) __builtin_unreachable()
#endif

/// Bulk copies in turns, of which two may be under way. Any threads start those of a turn, and all wait for them.
class BulkCopies {
 public:
  /// The block must meet at a barrier before the first turn.
  __device__ explicit BulkCopies(bool used) {
    __shared__ std::uint64_t barriers[2];
    barriers_ = address_of(barriers);
    if (used && threadIdx.x < 2) {
      VOXRAY_BULK_ASM("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async.shared::cta;" ::"r"(
          barrier(threadIdx.x)) : "memory");
    }
  }

  /// Once in every turn, even if it has no copies.
  __device__ void expect([[maybe_unused]] int turn, [[maybe_unused]] int bytes) const {
    VOXRAY_BULK_ASM("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier(turn)),
                    "r"(bytes) : "memory");
  }

  /// `corner` is (chunk, line, image).
  __device__ void copy([[maybe_unused]] int turn, [[maybe_unused]] unsigned to, [[maybe_unused]] const CUtensorMap& box,
                       [[maybe_unused]] int3 corner) const {
    VOXRAY_BULK_ASM(
        "cp.async.bulk.tensor.3d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(
            to),
        "l"(&box), "r"(2 * corner.x), "r"(corner.y), "r"(corner.z), "r"(barrier(turn)) : "memory");
  }

  __device__ void await([[maybe_unused]] int turn) const {
    VOXRAY_BULK_ASM(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(
            barrier(turn)),
        "r"(turn >> 1 & 1) : "memory");
  }

 private:
  __device__ unsigned barrier(int turn) const { return barriers_ + (turn & 1) * sizeof(std::uint64_t); }

  unsigned barriers_;
};

}  // namespace voxray::cuda
