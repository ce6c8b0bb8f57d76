#pragma once

#include <memory>
#include <optional>

#include "voxray/fbp.hpp"

namespace voxray {

/// Filtered back-projection of a scan while it is taken. The volume stays on the first of the execution's devices, and
/// views are back-projected in bursts. Any thread may call any function. Arrays may have any type and strides, and lie
/// on the host or on that device; they must be ready, and are done with on return.
class StreamingReconstructor {
 public:
  /// There is no output to follow yet, so the automatic precision is float32.
  StreamingReconstructor(const Geometry& geometry, const Grid& grid, const FbpOptions& options = {},
                         const Execution& execution = {});

  const Geometry& geometry() const;
  const Grid& grid() const;

  /// Takes line integrals of one or more views, from `first_view` on; by default they follow the last one pushed.
  /// Views may come in any order, but each only once.
  void push(ConstArrayView line_integrals, std::optional<Index> first_view = {});

  /// The number of views pushed so far.
  Index received() const;

  /// The sum over the views so far.
  void read(ArrayView volume);

  /// The whole reconstruction. Throws InvalidArgument while views are missing; they may still be pushed afterwards.
  void finish(ArrayView volume);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace voxray
