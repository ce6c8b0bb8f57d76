#include "recon/fbp/chain.hpp"

#include <utility>

namespace voxray {

Chain::Chain(Stages stages, Index columns, Range rows, DType dtype)
    : stages_(std::move(stages)), columns_(columns), bands_(bands_through(stages_, rows)), dtype_(dtype) {}

Shape Chain::shape_before(std::size_t stage, Index views) const {
  return {views, bands_[stage].size(), stage == 0 ? columns_ : stages_[stage - 1]->output_shape()[1]};
}

Index Chain::memory(Index views) const {
  Index bytes = 0;
  for (std::size_t n = 0; n < bands_.size(); ++n) bytes += count(shape_before(n, views)) * size_of(dtype_);
  for (std::size_t n = 0; n < stages_.size(); ++n) bytes += stages_[n]->memory(bands_[n + 1], views, dtype_);
  return bytes;
}

void Chain::start(Queue& queue, Index views) {
  for (std::size_t n = 0; n < bands_.size(); ++n) buffers_.push_back(queue.allocate(shape_before(n, views), dtype_));
  for (std::size_t n = 0; n < stages_.size(); ++n)
    runs_.push_back(stages_[n]->start(queue, bands_[n + 1], views, dtype_));
}

ConstArrayView Chain::run(Queue& queue, Range views, ConstArrayView in) {
  for (std::size_t n = 0; n < runs_.size(); ++n) {
    const ArrayView out = buffers_[n + 1].part(0, {0, views.size()});
    runs_[n]->run(queue, views, in, out);
    in = out;
  }
  return in;
}

}  // namespace voxray
