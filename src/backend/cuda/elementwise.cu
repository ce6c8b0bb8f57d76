#include <span>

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
  Maps::dispatch(type, functor, [&](const auto& typed) { cuda::map(*this, extent, typed); });
}

PendingTally CudaQueue::run_reduction(const Shape& extent, const std::type_info& type, const void* functor) {
  if (count(extent) == 0) return [] { return Tally{}; };
  constexpr Index most_blocks = 2048;
  if (!tallies_) {
    const std::shared_ptr<void> block = gpu_.staging(most_blocks * sizeof(Tally));
    // A reduction whose result was never asked for may still be writing.
    tallies_ = {static_cast<Tally*>(block.get()), [block, stream = stream_, ordinal = card().ordinal](Tally*) {
                  const Current current(ordinal);
                  cudaStreamSynchronize(stream.get());
                }};
  }
  const Launch shape = cover(extent, most_blocks);
  Reductions::dispatch(type, functor, [&]<class Functor>(const Functor& typed) {
    launch(*this, reduce_kernel<Functor>, shape, extent, typed, tallies_.get());
  });
  return [done = record(), tallies = std::span(tallies_.get(), shape.blocks.x * shape.blocks.y * shape.blocks.z)] {
    done->wait();
    Tally total;
    for (const Tally& tally : tallies) total.add(tally);
    return total;
  };
}

}  // namespace voxray::cuda
