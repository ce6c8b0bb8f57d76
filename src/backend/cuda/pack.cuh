// Repacks images into the layouts that kernels stage from.
#pragma once

#include "backend/cuda/launch.cuh"
#include "backend/cuda/patch.cuh"
#include "backend/cuda/plans.hpp"
#include "core/math.hpp"

namespace voxray::cuda {

/// The layout of packed images of `lines` x `elements`, not yet given any memory.
template <class Element>
Packed packed_layout(Index lines, Index elements) {
  const Index chunks = ceil_div(elements * Index{sizeof(Element)}, chunk_bytes);
  return {nullptr, lines * chunks, static_cast<int>(chunks), static_cast<int>(lines), static_cast<int>(chunks)};
}

/// The same memory as `count` images, with the image and the line changing places.
inline Packed crosswise(const Packed& images, Index count) {
  return {images.data, images.line_stride, static_cast<int>(images.image_stride), static_cast<int>(count),
          images.chunks};
}

/// Below this, offsets within a patch fit in 32 bits.
inline constexpr int most_line_stride = 1 << 23;

inline bool is_addressable(const Packed& images) { return images.line_stride < most_line_stride; }

/// A block turns over a tile of 32 x 32 elements, so that reads run across the lines and writes along them.
template <class Element, class Make>
__global__ void __launch_bounds__(256)
    pack_kernel(const Packed to, int first_image, const __grid_constant__ Make make) {
  __shared__ Element tile[32][33];
  const int elements = to.chunks * (chunk_bytes / sizeof(Element));
  const int image = first_image + blockIdx.z, line = blockIdx.x * 32, element = blockIdx.y * 32;
#pragma unroll
  for (int j = threadIdx.y; j < 32; j += 8)
    if (line + threadIdx.x < to.lines && element + j < elements)
      tile[j][threadIdx.x] = make(image, line + threadIdx.x, element + j);
  __syncthreads();
#pragma unroll
  for (int j = threadIdx.y; j < 32; j += 8) {
    auto* out = reinterpret_cast<Element*>(const_cast<uint4*>(to.image(image)) + Index{line + j} * to.line_stride);
    if (line + j < to.lines && element + threadIdx.x < elements) out[element + threadIdx.x] = tile[threadIdx.x][j];
  }
}

/// Fills `images` images with `make(image, line, element)`, whose input should be contiguous in `line`. It is also
/// asked for the elements that complete a line's last chunk.
template <class Element, class Make>
void pack(CudaQueue& queue, const Packed& to, Index images, const Make& make) {
  const Index elements = to.chunks * (chunk_bytes / sizeof(Element));
  for (const Range part : equal_parts(images, UINT16_MAX)) {
    const dim3 blocks(ceil_div(to.lines, 32), ceil_div(elements, 32), part.size());
    launch(queue, pack_kernel<Element, Make>, {blocks, dim3(32, 8)}, to, static_cast<int>(part.begin), make);
  }
}

}  // namespace voxray::cuda
