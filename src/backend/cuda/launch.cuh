#pragma once

#include <cuda_runtime.h>

#include "backend/cuda/runtime.hpp"

namespace voxray::cuda {

struct Launch {
  dim3 blocks, threads;
  Index shared_bytes = 0;  ///< Dynamic shared memory.
};

template <class... Parameters, class... Arguments>
void launch(CudaQueue& queue, void (*kernel)(Parameters...), const Launch& shape, const Arguments&... arguments) {
  const Current current(queue.card().ordinal);
  if (shape.shared_bytes > 0) {
    // Always the GPU's own limit, so that launches from several threads cannot lower it for one another.
    cudaFuncAttributes attributes{};
    int limit = 0;
    check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
    check(cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, queue.card().ordinal), "launching");
    limit -= static_cast<int>(attributes.sharedSizeBytes);
    if (attributes.maxDynamicSharedSizeBytes != limit)
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit), "launching");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = shape.blocks;
  config.blockDim = shape.threads;
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = queue.stream();
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

}  // namespace voxray::cuda
