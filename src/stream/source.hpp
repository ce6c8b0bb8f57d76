// The two ends of every job.
#pragma once

#include <optional>

#include "voxray/array.hpp"

namespace voxray {

/// A stack of images (views, or the slices of a volume) that is read piece by piece.
class Source {
 public:
  virtual ~Source() = default;
  virtual Shape shape() const = 0;
  virtual DType dtype() const = 0;

  /// Reads some rows of one image into contiguous host memory of the source's type. Many threads call this at once.
  virtual void read(Index image, Range rows, void* to) const = 0;

  /// The whole stack, where it is in memory already.
  virtual std::optional<ConstArrayView> array() const { return {}; }
};

/// A stack of images that is written piece by piece, in any order.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Takes whole images from `first` on, as contiguous float32 or float64 on the host. Many threads call this at once,
  /// each with other images.
  virtual void write(Index first, ConstArrayView images) = 0;

  /// `first` is a multiple of this, and so is the number of images, except at the end of the stack.
  virtual Index alignment() const { return 1; }

  /// The whole stack, where it is in memory and may be written directly.
  virtual std::optional<ArrayView> array() { return {}; }
};

}  // namespace voxray
