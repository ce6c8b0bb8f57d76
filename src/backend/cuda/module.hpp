// The door to the CUDA back end, which is a library of its own so that voxray starts without a driver or cuFFT.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.hpp"

namespace voxray::cuda {

/// How a block brings data into shared memory.
enum class Copies {
  plain,  ///< Through registers (sm_75).
  async,  ///< 16 bytes at a time, in the background (sm_80). These GPUs also have the m16n8k16 matrix product.
  bulk    ///< Whole boxes, by the copy engine (sm_90).
};

/// What kernels may use of a GPU. Tests lower these to reach the code for older ones.
struct Limits {
  Index shared_memory = 0;  ///< Per block, in bytes.
  Copies copies = Copies::plain;
  int multiprocessors = 1;  ///< Large tiles are for jobs that have enough of them to fill these.
};

class Gpu : public Device {
 public:
  virtual Limits limits() const = 0;
  /// Multiprocessors times their clock.
  virtual double strength() const = 0;
  /// The same GPU within lower limits.
  virtual std::unique_ptr<Gpu> restricted(Limits limits) const = 0;
};

struct Survey {
  std::vector<std::unique_ptr<Gpu>> gpus;  ///< Those that can be used. None has a context yet.
  std::string problem;                     ///< Why the others cannot.
};

inline constexpr const char* library_name = "libvoxray-cuda.so";

}  // namespace voxray::cuda

extern "C" void voxray_survey_gpus(voxray::cuda::Survey& survey);
