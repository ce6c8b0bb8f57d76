#include <algorithm>
#include <string>

#include "backend/cuda/runtime.hpp"

namespace voxray::cuda {
namespace {

/// The architecture of the code that would run on a GPU of the given one, or zero if this build has none.
int code_for(int architecture) {
  int best = 0;
  for (const int built : std::initializer_list<int>{VOXRAY_MACHINE_CODE})
    if (built / 10 == architecture / 10 && built <= architecture) best = std::max(best, built);
  if (best > 0) return best;
  for (const int built : std::initializer_list<int>{VOXRAY_PORTABLE_CODE})
    if (built <= architecture) best = std::max(best, built);
  return best;
}

Card inspect(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "reading a GPU's properties");
  const int architecture = properties.major * 10 + properties.minor, code = code_for(architecture);
  const Copies copies = code >= 90 ? Copies::bulk : code >= 80 ? Copies::async : Copies::plain;
  Card card{.ordinal = ordinal,
            .name = properties.name,
            .memory = static_cast<Index>(properties.totalGlobalMem),
            .limits = {static_cast<Index>(properties.sharedMemPerBlockOptin), copies, properties.multiProcessorCount}};
  check(cudaDeviceGetAttribute(&card.clock_khz, cudaDevAttrClockRate, ordinal), "reading a GPU's clock rate");
  const std::string called = "cuda:" + std::to_string(ordinal) + " (" + card.name + ")";
  if (code == 0) throw Error("this build has no code for " + called + ", which is sm_" + std::to_string(architecture));
  if (properties.memoryPoolsSupported == 0) throw Error(called + " does not offer CUDA's memory pools");
  return card;
}

}  // namespace
}  // namespace voxray::cuda

extern "C" void voxray_survey_gpus(voxray::cuda::Survey& survey) {
  using namespace voxray::cuda;
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    survey.problem = std::string(cudaGetErrorString(status)) + "; this build needs an NVIDIA driver for CUDA " +
                     std::to_string(CUDART_VERSION / 1000);
    return;
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    try {
      survey.gpus.push_back(std::make_unique<CudaGpu>(inspect(ordinal)));
    } catch (const voxray::Error& problem) {
      survey.problem += (survey.problem.empty() ? "" : "; ") + std::string(problem.what());
    }
  }
}
