#include <vector>

#include "backend/common/functors.hpp"
#include "backend/cuda/elementwise.cuh"

namespace voxray::cuda {
namespace {

/// Each block leaves one tally.
template <class Functor>
__global__ void __launch_bounds__(elementwise_threads)
    reduce_kernel(const Shape extent, const __grid_constant__ Functor functor, Tally* tallies) {
  __shared__ double memory[elementwise_threads * sizeof(Tally) / sizeof(double)];
  auto* shared = reinterpret_cast<Tally*>(memory);
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  Tally mine;
  for_each_index(extent, [&](Index k, Index j, Index i) { mine.add(functor(k, j, i)); });
  for (unsigned half = elementwise_threads / 2; half > 0; half /= 2) {
    if (thread >= half && thread < 2 * half) shared[thread] = mine;
    __syncthreads();
    if (thread < half) mine.add(shared[thread + half]);
  }
  if (thread == 0) tallies[(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = mine;
}

}  // namespace

void CudaQueue::run_map(const Shape& extent, const std::type_info& type, const void* functor) {
  // Clearing an array is so common, and so little work for a thread, that it is left to the runtime.
  if (const auto* fill = static_cast<const Fill*>(functor);
      type == typeid(Fill) && fill->value == 0 && fill->to.is_contiguous()) {
    const Current current(card().ordinal);
    return check(cudaMemsetAsync(fill->to.data, 0, count(extent) * size_of(fill->to.dtype), stream()),
                 "clearing memory");
  }
  Maps::dispatch(type, functor, [&](const auto& typed) { cuda::map(*this, extent, typed); });
}

Tally CudaQueue::run_reduction(const Shape& extent, const std::type_info& type, const void* functor) {
  if (count(extent) == 0) return {};
  const Launch shape = cover(extent, 2048);
  std::vector<Tally> tallies(shape.blocks.x * shape.blocks.y * shape.blocks.z);
  const Array partial = allocate_bytes(static_cast<Index>(tallies.size() * sizeof(Tally)));
  Reductions::dispatch(type, functor, [&]<class Functor>(const Functor& typed) {
    launch(*this, reduce_kernel<Functor>, shape, extent, typed, static_cast<Tally*>(partial.data));
  });
  copy({tallies.data(), partial.dtype, partial.shape}, partial);
  Tally total;
  for (const Tally& tally : tallies) total.add(tally);
  return total;
}

}  // namespace voxray::cuda
