// The two ends of every job.
#pragma once

#include <memory>
#include <optional>

#include "voxray/array.hpp"
#include "voxray/execution.hpp"

namespace voxray {

/// A stack of images (views, or the slices of a volume) that is read piece by piece.
class Source {
 public:
  virtual ~Source() = default;
  virtual Shape shape() const = 0;
  virtual DType dtype() const = 0;

  /// Reads some rows of one image into contiguous host memory of the source's type. Many threads call this at once.
  virtual void read(Index image, Range rows, void* to) const = 0;

  /// How many images and rows are stored together, so that reading a part of them costs as much as reading all.
  virtual std::array<Index, 2> chunk() const { return {1, shape()[1]}; }

  /// Whether a chunk must be decoded, which takes far longer than reading it.
  virtual bool is_compressed() const { return false; }

  /// Like `read` for the images from `first` on, into `to`, whose images are contiguous. Each chunk is decoded once.
  virtual void read_images(Index first, Range rows, ArrayView to) const {
    for (Index i = 0; i < to.shape[0]; ++i) read(first + i, rows, to.part(0, {i, i + 1}).data);
  }

  /// The whole stack, where it is in memory already.
  virtual std::optional<ConstArrayView> array() const { return {}; }

  /// The host memory in which the source keeps what it has read. It counts against the cap.
  virtual Index memory() const { return 0; }
};

/// A stack of images that is written piece by piece, in any order.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Takes whole images from `first` on, as contiguous float32 or float64 on the host. Many threads call this at once,
  /// each with other images.
  virtual void write(Index first, ConstArrayView images) = 0;

  /// The parts that a job is cut into, and that it resumes by, start at multiples of this. Single writes need not.
  virtual Index alignment() const { return 1; }

  /// The whole stack, where it is in memory and may be written directly.
  virtual std::optional<ArrayView> array() { return {}; }
};

/// An array of any type, strides and place, which must outlive the result.
std::shared_ptr<Source> array_source(ConstArrayView array);
std::shared_ptr<Sink> array_sink(ArrayView array);

/// to = from, between any types, strides and places, done on return. Large arrays reach a GPU faster by `run_stages`.
void copy_array(ArrayView to, ConstArrayView from);

/// A source that starts to read `rows` of every image now, on threads of its own, and keeps them, so that each is
/// decoded once however many passes follow.
std::shared_ptr<const Source> keep_in_memory(std::shared_ptr<const Source> source, Range rows, Index readers);

/// `keep_in_memory` if the rows fit, and otherwise `source` itself. This opens no device, so reading can go on while
/// CUDA starts.
std::shared_ptr<const Source> read_ahead(std::shared_ptr<const Source> source, Range rows, const Execution& execution);

}  // namespace voxray
