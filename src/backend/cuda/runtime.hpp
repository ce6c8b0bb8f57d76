// The CUDA back end's device and queue.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <map>
#include <mutex>

#include "backend/cuda/fft_plans.hpp"
#include "backend/cuda/module.hpp"
#include "voxray/error.hpp"

namespace voxray::cuda {

/// Throws unless a call succeeded. `doing` completes "failed while ...".
void check(cudaError_t status, const char* doing);

/// Makes a GPU the thread's current one, and leaves the thread as it found it.
class Current {
 public:
  explicit Current(int ordinal) noexcept;
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();

 private:
  CUcontext previous_ = nullptr;
};

/// Describes boxes of an array of 8-byte elements to the copy engine. Outside the array they read zeros.
CUtensorMap tensor_map(const void* data, const Shape& shape, const Shape& strides, const Shape& box);

/// What is known of a GPU without starting it.
struct Card {
  int ordinal = 0;
  std::string name;
  Index memory = 0;
  int clock_khz = 0;
  Limits limits;
};

class CudaGpu final : public Gpu {
 public:
  explicit CudaGpu(Card card) : card_(std::move(card)), ffts_(card_.ordinal) {}
  ~CudaGpu() override;

  DeviceInfo info() const override;
  Place place() const override { return {card_.ordinal}; }
  Index free_memory() const override;
  std::unique_ptr<Queue> queue(std::optional<std::uintptr_t> stream) override;
  std::shared_ptr<void> staging(Index bytes) override;
  void release() override;

  Limits limits() const override { return card_.limits; }
  double strength() const override { return 1.0 * card_.limits.multiprocessors * card_.clock_khz; }
  std::unique_ptr<Gpu> restricted(Limits limits) const override;

  const Card& card() const { return card_; }
  FftPlans& ffts() { return ffts_; }
  /// Starts the GPU if need be.
  cudaMemPool_t pool() const;
  bool is_staging(const void* memory) const;

 private:
  struct Pinned {
    Index bytes;
    bool lent;
  };

  Card card_;
  FftPlans ffts_;
  mutable std::mutex pool_mutex_, pinned_mutex_;
  mutable cudaMemPool_t pool_ = nullptr;
  std::map<std::byte*, Pinned, std::less<>> pinned_;
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(CudaGpu& gpu, std::optional<std::uintptr_t> stream);

  CudaGpu& device() const override { return gpu_; }
  Array allocate(const Shape& shape, DType dtype) override;
  void copy(ArrayView to, ConstArrayView from) override;
  void clear(ArrayView array) override;
  std::unique_ptr<Convolution> convolution(const Shape& shape, DType dtype, std::span<const double> response) override;
  std::unique_ptr<Projection> projection(const Scene& scene, Sampling sampling, DType dtype,
                                         Index scratch_bytes) override;
  std::unique_ptr<Backprojection> backprojection(const Scene& scene, Sampling sampling, DType dtype, Index views,
                                                 Index scratch_bytes) override;
  std::shared_ptr<Event> record() override;
  void wait(const Event& event) override;
  void finish() override;

  const Card& card() const { return gpu_.card(); }
  cudaStream_t stream() const { return stream_.get(); }
  Array allocate_bytes(Index bytes) { return allocate({1, 1, bytes}, DType::uint8); }

 private:
  void run_map(const Shape& extent, const std::type_info& type, const void* functor) override;
  PendingTally run_reduction(const Shape& extent, const std::type_info& type, const void* functor) override;

  CudaGpu& gpu_;
  std::shared_ptr<CUstream_st> stream_;  // Shared with the arrays that are freed on it.
  std::shared_ptr<Tally> tallies_;       // On the host, where the blocks of a reduction write them.
};

inline CudaQueue& native(Queue& queue) { return dynamic_cast<CudaQueue&>(queue); }

}  // namespace voxray::cuda
