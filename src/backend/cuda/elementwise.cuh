// Runs a functor over a box of indices. Neighbouring threads take neighbouring values of the last index.
#pragma once

#include <algorithm>
#include <bit>

#include "backend/cuda/launch.cuh"
#include "core/math.hpp"

namespace voxray::cuda {

inline constexpr int elementwise_threads = 256;

/// Visits this thread's share of the box, whatever the launch's shape.
template <class Body>
__device__ void for_each_index(const Shape& extent, const Body& body) {
  for (Index k = blockIdx.z; k < extent[0]; k += gridDim.z)
    for (Index j = Index{blockIdx.y} * blockDim.y + threadIdx.y; j < extent[1]; j += gridDim.y * blockDim.y)
      for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < extent[2]; i += gridDim.x * blockDim.x)
        body(k, j, i);
}

/// Covers the box with `most_blocks` blocks or fewer.
inline Launch cover(const Shape& extent, Index most_blocks) {
  const auto fit = [](Index n, Index most) { return std::bit_ceil(static_cast<unsigned>(std::min(n, most))); };
  const unsigned height = fit(extent[1], elementwise_threads / fit(extent[2], 64)),
                 width = elementwise_threads / height;
  // In a large box each thread takes several elements, which spreads the cost of its start.
  const Index each = count(extent) >= 1 << 22 ? 4 : 1;
  const Index x = std::min(ceil_div(extent[2], each * width), most_blocks);
  const Index y = std::min({ceil_div(extent[1], height), most_blocks / x, Index{65535}});
  const Index z = std::min({extent[0], most_blocks / x / y, Index{65535}});
  return {dim3(x, y, z), dim3(width, height)};
}

template <class Functor>
__global__ void __launch_bounds__(elementwise_threads)
    map_kernel(const Shape extent, const __grid_constant__ Functor functor) {
  for_each_index(extent, functor);
}

template <class Functor>
void map(CudaQueue& queue, const Shape& extent, const Functor& functor) {
  if (count(extent) > 0) launch(queue, map_kernel<Functor>, cover(extent, 1 << 22), extent, functor);
}

}  // namespace voxray::cuda
