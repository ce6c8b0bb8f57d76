#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "voxray/array.hpp"

namespace voxray {

/// How a job talks to its caller. Each function may be empty. They are called on the thread that started the job,
/// and an exception that they throw ends the job and reaches the caller.
struct Monitor {
  /// The task in hand and how much of it is done, from 0 to 1.
  std::function<void(std::string_view task, double fraction)> progress;
  /// Something that was found or decided.
  std::function<void(std::string_view message)> note;
  /// A reason to doubt the result.
  std::function<void(std::string_view message)> warn;
  /// Asked several times a second; true ends the job with Cancelled.
  std::function<bool()> cancelled;
};

/// Where a job runs, and within what limits. None of it changes the result beyond rounding.
struct Execution {
  /// "auto", or a list such as "cuda:0,cuda:1" or "cpu". Arrays on a GPU are worked on there.
  std::string device = "auto";
  /// Caps in bytes on the working memory of the host and of each GPU. Zero means what is free.
  Index memory = 0, device_memory = 0;
  /// With arrays on a GPU: the `cudaStream_t` to queue the work on, without waiting for it. When there is none, the
  /// arrays must be ready, and the call returns once the result is.
  std::optional<std::uintptr_t> stream;
  Monitor monitor;
};

struct DeviceInfo {
  std::string id;    ///< "cpu" or "cuda:N"
  std::string name;  ///< The model, or the number of threads and the instruction set.
  Index memory = 0;  ///< In bytes.
};

struct DeviceList {
  std::vector<DeviceInfo> devices;  ///< The strongest GPU first, the CPU last.
  std::string gpu_problem;          ///< Why a GPU that is present cannot be used; otherwise empty.
};

DeviceList devices();

/// Gives back the device memory, pinned memory and plans that are kept from one call to the next.
void release_memory();

}  // namespace voxray
