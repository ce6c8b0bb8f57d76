#pragma once

#include <mutex>
#include <vector>

#include "recon/projector/kernels.hpp"

namespace voxray {

enum class Direction { forward, adjoint };

/// Applies a pair to the caller's arrays: with kernels that are kept from call to call where it can, and otherwise
/// through the planner. Any thread may use it.
class Operator {
 public:
  explicit Operator(Pair pair) : pair_(std::move(pair)) {}

  const Pair& pair() const { return pair_; }

  /// For a pair of one slice and one row, the arrays may be a stack of such.
  void run(Direction direction, ConstArrayView in, ArrayView out, const Execution& execution);

 private:
  /// What kernels were planned for. Another call may use them if it asks for the same.
  struct Setting {
    Device* device;
    DType dtype;
    Index memory, device_memory;

    friend bool operator==(const Setting&, const Setting&) = default;
  };
  using Kept = std::pair<Setting, std::unique_ptr<Kernels>>;

  /// Null if `copies` bytes and the kernels do not fit.
  std::unique_ptr<Kernels> take_kernels(const Setting& setting, Index copies, const Execution& execution);
  std::unique_ptr<Kernels> take_kept(const Setting& setting);

  const Pair pair_;
  std::mutex mutex_;
  std::vector<Kept> kept_;  ///< Those that no call is using. There come to be as many as there are calls at once.
};

}  // namespace voxray
