#include "batch.hpp"

#include <algorithm>
#include <utility>

#include "bindings.hpp"
#include "voxray/error.hpp"

namespace voxray::python {
namespace {

constexpr Index most_stacked = 1 << 16;

/// Whether every ray is parallel to the others of its view, and lies in the middle plane of the grid's only slice.
bool can_stack(const Geometry& geometry, const Grid& grid) {
  const auto is_level = [&](const View& view) {
    return view.source.z == 0 && view.column_step.z == 0 && view.row_step.x == 0 && view.row_step.y == 0 &&
           view.center.z == grid.center()[0];
  };
  return geometry.beam() == Beam::parallel && geometry.rows() == 1 && grid.shape()[0] == 1 &&
         grid.axes().z == Axes{}.z && std::ranges::all_of(geometry.vectors(), is_level);
}

Geometry with_rows(const Geometry& geometry, Index rows, double pitch) {
  std::vector<View> views(geometry.vectors().begin(), geometry.vectors().end());
  for (View& view : views) view.row_step = {0, 0, pitch};
  return Geometry::from_vectors(std::move(views), {rows, geometry.columns()}, Beam::parallel);
}

/// The items as one array, if they are evenly spaced and have one element along `axis`.
std::optional<ArrayView> joined(std::span<const ArrayView> items, int axis) {
  const auto gap = [&](Index i) { return static_cast<char*>(items[i].data) - static_cast<char*>(items[i - 1].data); };
  ArrayView whole = items.front();
  if (whole.shape[axis] != 1) return {};
  for (Index i = 2; i < std::ssize(items); ++i)
    if (gap(i) != gap(1)) return {};
  whole.shape[axis] = std::ssize(items);
  whole.strides[axis] = gap(1) / size_of(whole.dtype);
  return whole;
}

}  // namespace

Batched::Batched(Geometry geometry, const Grid& grid, Planner planner)
    : geometry_(std::move(geometry)),
      grid_(grid),
      planner_(std::move(planner)),
      single_(std::make_shared<Pair>(planner_(geometry_, grid_))) {}

std::shared_ptr<const Pair> Batched::stacked(Index slices) {
  if (slices != stacked_slices_) {
    const Grid stack({slices, grid_.shape()[1], grid_.shape()[2]}, grid_.voxel(), grid_.center(), grid_.axes());
    stacked_ = std::make_shared<Pair>(planner_(with_rows(geometry_, slices, grid_.voxel()[0]), stack));
    stacked_slices_ = slices;
  }
  return stacked_;
}

void Batched::run(bool to_volume, std::span<const ArrayView> volumes, std::span<const ArrayView> projections,
                  const Execution& execution) {
  const Index size = std::ssize(volumes);
  std::shared_ptr<const Pair> pair = single_;
  const bool stack = size > 1 && size <= most_stacked && can_stack(geometry_, grid_);
  const auto slices = stack ? joined(volumes, 0) : std::nullopt, rows = stack ? joined(projections, 1) : std::nullopt;
  if (slices && rows) {
    pair = stacked(size);
    volumes = {&*slices, 1};
    projections = {&*rows, 1};
  }
  const nb::gil_scoped_release release;
  for (std::size_t i = 0; i < volumes.size(); ++i) {
    if (execution.monitor.cancelled()) throw Cancelled();
    if (to_volume)
      pair->to_volume(projections[i], volumes[i], execution);
    else
      pair->to_projections(volumes[i], projections[i], execution);
  }
}

}  // namespace voxray::python
