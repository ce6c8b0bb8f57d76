#include "batch.hpp"

#include <utility>

#include "bindings.hpp"
#include "voxray/projector.hpp"

namespace voxray::python {
namespace {

constexpr Index most_stacked = 1 << 16;

}  // namespace

Batched::Batched(Geometry geometry, const Grid& grid, Planner planner)
    : geometry_(std::move(geometry)),
      grid_(grid),
      planner_(std::move(planner)),
      single_(std::make_shared<Pair>(planner_(geometry_, grid_))) {}

std::shared_ptr<const Pair> Batched::stacked(Index slices) {
  if (slices != stacked_slices_ && geometry_.beam() == Beam::parallel) {
    // A doubtful geometry stays as it was described, so that the complaint about it is not lost.
    const Projector single(geometry_, grid_);
    const auto stack = single.warnings().empty() ? single.stacked(slices) : std::nullopt;
    stacked_ = stack ? std::make_shared<Pair>(planner_(stack->geometry(), stack->grid())) : nullptr;
    stacked_slices_ = slices;
  }
  return stacked_ || !single_->takes_stacks ? stacked_ : single_;
}

void Batched::run(bool to_volume, Batch volumes, Batch projections, const Execution& execution) {
  const Index size = std::ssize(volumes);
  std::shared_ptr<const Pair> pair = single_;
  const bool stack = size > 1 && size <= most_stacked;
  const auto slices = stack ? joined(volumes, 0) : std::nullopt, rows = stack ? joined(projections, 1) : std::nullopt;
  if (const auto whole = slices && rows ? stacked(size) : nullptr) {
    pair = whole;
    volumes = {&*slices, 1};
    projections = {&*rows, 1};
  }
  const WithoutGil release;
  if (to_volume)
    pair->to_volume(projections, volumes, execution);
  else
    pair->to_projections(volumes, projections, execution);
}

}  // namespace voxray::python
