#include <cudaTypedefs.h>

#include <algorithm>

#include "backend/cuda/runtime.hpp"
#include "core/text.hpp"

namespace voxray::cuda {
namespace {

template <class Function>
Function driver_function(const char* name) {
  void* function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr);
  return reinterpret_cast<Function>(function);
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  const std::string message = std::string("the GPU failed while ") + doing + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message + "; lower device-memory, or use device cpu");
  throw Error(message);
}

// Restoring the context, and not the device number, keeps a thread that had none from starting GPU 0.
Current::Current(int ordinal) noexcept {
  static const auto get = driver_function<PFN_cuCtxGetCurrent_v4000>("cuCtxGetCurrent");
  get(&previous_);
  cudaSetDevice(ordinal);  // If this fails, so does the call that it prepares.
}

Current::~Current() {
  static const auto set = driver_function<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent");
  set(previous_);
}

CUtensorMap tensor_map(const void* data, const Shape& shape, const Shape& strides, const Shape& box) {
  static const auto encode = driver_function<PFN_cuTensorMapEncodeTiled_v12000>("cuTensorMapEncodeTiled");
  std::array<cuuint64_t, 3> sizes{}, stride_bytes{};
  std::array<cuuint32_t, 3> box_sizes{}, steps{1, 1, 1};
  for (int i = 0; i < 3; ++i) {
    sizes.at(i) = shape.at(2 - i);
    stride_bytes.at(i) = strides.at(2 - i) * sizeof(double);
    box_sizes.at(i) = box.at(2 - i);
  }
  CUtensorMap map{};
  if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT64, 3, const_cast<void*>(data), sizes.data(), &stride_bytes[1],
             box_sizes.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
    throw Error("internal error: the copy engine refused boxes of " + describe(box) + " in " + describe(shape));
  return map;
}

CudaGpu::~CudaGpu() {
  release();
  if (pool_) cudaMemPoolDestroy(pool_);
}

DeviceInfo CudaGpu::info() const { return {describe(place()), card_.name, card_.memory}; }

std::unique_ptr<Gpu> CudaGpu::restricted(Limits limits) const {
  Card lesser = card_;
  lesser.limits = {std::min(limits.shared_memory, card_.limits.shared_memory),
                   std::min(limits.copies, card_.limits.copies), limits.multiprocessors};
  return std::make_unique<CudaGpu>(lesser);
}

cudaMemPool_t CudaGpu::pool() const {
  const std::scoped_lock lock(pool_mutex_);
  if (pool_) return pool_;
  check(cudaInitDevice(card_.ordinal, 0, 0), "starting");
  const Current current(card_.ordinal);
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, card_.ordinal};
  check(cudaMemPoolCreate(&pool_, &properties), "making a memory pool");
  // Mapping memory is slow, so this much stays mapped between calls. The driver takes it back for other users in the
  // process when they run short.
  std::uint64_t kept = card_.memory / 4;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept), "making a memory pool");
  return pool_;
}

Index CudaGpu::free_memory() const {
  cudaMemPool_t ours = pool();
  const Current current(card_.ordinal);
  std::size_t free = 0, total = 0;
  std::uint64_t reserved = 0, used = 0;
  check(cudaMemGetInfo(&free, &total), "measuring its memory");
  check(cudaMemPoolGetAttribute(ours, cudaMemPoolAttrReservedMemCurrent, &reserved), "measuring its memory");
  check(cudaMemPoolGetAttribute(ours, cudaMemPoolAttrUsedMemCurrent, &used), "measuring its memory");
  constexpr Index for_the_driver = 256 << 20;  // Kernels load when first used, and the pool grows in steps.
  return std::max<Index>(static_cast<Index>(free + reserved - used) - for_the_driver, 0);
}

std::unique_ptr<Queue> CudaGpu::queue(std::optional<std::uintptr_t> stream) {
  pool();
  return std::make_unique<CudaQueue>(*this, stream);
}

std::shared_ptr<void> CudaGpu::staging(Index bytes) {
  const auto lend = [this](std::byte* block) {
    return std::shared_ptr<void>(block, [this](std::byte* returned) {
      const std::scoped_lock lock(pinned_mutex_);
      pinned_.at(returned).lent = false;
    });
  };
  std::unique_lock lock(pinned_mutex_);
  for (auto& [block, state] : pinned_) {
    if (state.lent || state.bytes < bytes || state.bytes > 2 * bytes) continue;
    state.lent = true;
    return lend(block);
  }
  lock.unlock();
  const Current current(card_.ordinal);
  void* block = nullptr;
  check(cudaHostAlloc(&block, bytes, cudaHostAllocPortable), "pinning host memory");
  lock.lock();
  pinned_[static_cast<std::byte*>(block)] = {bytes, true};
  return lend(static_cast<std::byte*>(block));
}

bool CudaGpu::is_staging(const void* memory) const {
  const auto* address = static_cast<const std::byte*>(memory);
  const std::scoped_lock lock(pinned_mutex_);
  auto after = pinned_.upper_bound(address);
  if (after == pinned_.begin()) return false;
  --after;
  return address < after->first + after->second.bytes;
}

void CudaGpu::release() {
  const std::scoped_lock lock(pool_mutex_, pinned_mutex_);
  if (!pool_ && pinned_.empty()) return;
  const Current current(card_.ordinal);
  ffts_.clear();
  std::erase_if(pinned_, [](const auto& block) { return !block.second.lent && cudaFreeHost(block.first) == 0; });
  if (!pool_) return;
  cudaDeviceSynchronize();  // Memory that is freed in stream order only counts once that has been seen to happen.
  cudaMemPoolTrimTo(pool_, 0);
}

}  // namespace voxray::cuda
