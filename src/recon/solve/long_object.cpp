#include "recon/solve/long_object.hpp"

#include <algorithm>

#include "core/math.hpp"
#include "geometry/footprint.hpp"

namespace voxray {
namespace {

// A seed needs the coarse structure only.
constexpr Index most_seed_views = 180, seed_iterations = 10;

/// One row of every `step`-th view.
ConstArrayView sinogram(ConstArrayView views, Index row, Index step) {
  ConstArrayView some = views.part(1, {row, row + 1});
  some.shape[0] = ceil_div(some.shape[0], step);
  some.strides[0] *= step;
  return some;
}

/// The rays of that sinogram, through a single slice that is so thick that they never leave its middle.
Projector through_thick_slice(const Projector& projector, Index row, Index step) {
  const Geometry& geometry = projector.geometry();
  const Grid& grid = projector.grid();
  const double stretch = 1e3 * static_cast<double>(grid.shape()[0] + geometry.rows());
  std::vector<View> views;
  for (Index i = 0; i < geometry.views(); i += step) {
    View view = geometry.vectors()[i];
    view.center = view.center + (static_cast<double>(row) - middle(geometry.rows())) * view.row_step;
    view.row_step = stretch * view.row_step;
    views.push_back(view);
  }
  const auto [z, y, x] = grid.voxel();
  return {Geometry::from_vectors(std::move(views), {1, geometry.columns()}, geometry.beam(), geometry.detector()),
          Grid({1, grid.shape()[1], grid.shape()[2]}, {stretch * z, y, x}, grid.center(), grid.axes())};
}

/// A quick 2-D solution of one detector row.
void solve_row(const Projector& projector, ConstArrayView data, const std::optional<ConstArrayView>& weights, Index row,
               ArrayView slice, const Execution& execution) {
  const Index step = ceil_div(data.shape[0], most_seed_views);
  SolveOptions options{.iterations = seed_iterations, .extend = Extend::never};
  if (weights) options.weights = sinogram(*weights, row, step);
  solve(through_thick_slice(projector, row, step), sinogram(data, row, step), slice, options, execution);
}

/// The row on which the middle of a slice lands, or the nearest. A helix has none.
std::optional<Index> row_of(const Scene& scene, double slice) {
  Interval rows;
  for (const Pose& pose : scene.poses)
    rows.include(spot_of(pose, scene.optics, {scene.anchor.x, scene.anchor.y, slice}).row);
  if (rows.high - rows.low > 0.1 * static_cast<double>(scene.rows)) return {};
  return std::lround(std::clamp((rows.low + rows.high) / 2, 0.0, static_cast<double>(scene.rows - 1)));
}

}  // namespace

bool goes_on(Sample::End end, const Sample& sample, const Projector& projector, ConstArrayView data,
             const SolveOptions& options, Execution execution) {
  if (options.extend != Extend::automatic) return options.extend == Extend::always;
  execution.monitor = {.cancelled = execution.monitor.cancelled};
  return sample.passes(end, [&](Index row) -> std::optional<Array> {
    Array section({1, projector.grid().shape()[1], projector.grid().shape()[2]});
    try {
      solve_row(projector, data, options.weights, row, section, execution);
    } catch (const InvalidArgument&) {
      return {};  // The whole problem will name the bad value, with its true indices.
    }
    return section;
  });
}

void extend(Layout& layout, const Scene& scene, bool below, bool above) {
  const Range own = layout.slices;
  layout.views = views_reached(scene, own);
  layout.rows = rows_reached(scene, own, layout.views);
  // Rays that run along z, or start within the grid, would have no limit.
  const Index most = std::max({scene.volume[0], scene.volume[1], scene.volume[2]});
  const Range crossed =
      slices_reached(part_of(scene, {-most, own.end + most}, {0, scene.rows}), layout.rows, layout.views);
  if (below) layout.slices.begin = std::min(own.begin, crossed.begin - most);
  if (above) layout.slices.end = std::max(own.end, crossed.end - most);
}

Range seed_ends(const Workspace& space, const Layout& layout, const Projector& projector, ConstArrayView data,
                const std::optional<ConstArrayView>& weights, ArrayView x) {
  const Index slices = projector.grid().shape()[0];
  Range between{0, x.shape[0]};
  for (const bool last : {false, true}) {
    const Index added = last ? layout.slices.end - slices : -layout.slices.begin;
    const auto row = row_of(space.scene(), static_cast<double>(last ? x.shape[0] - 1 - added : added));
    if (added == 0 || !row) continue;
    const Array seed = space.queue().allocate({1, x.shape[1], x.shape[2]}, x.dtype);
    space.queue().finish();
    solve_row(projector, data, weights, layout.rows.begin + *row, seed, space.execution());
    // The rays that cross the added slices reach about as far into the grid. Past there the seed fades out; in the
    // middle of a thin grid, into the other end's.
    const double half_way = static_cast<double>(2 * added + std::min(4 * added, slices)) / 2;
    const auto fade = static_cast<double>(std::min(2 * added, ceil_div(slices, 5)));
    for (Index depth = 0; depth < x.shape[0]; ++depth) {
      const double part = std::min(1.0, 0.5 + (half_way - static_cast<double>(depth) - 0.5) / fade);
      if (part <= 0) break;
      const Index z = last ? x.shape[0] - 1 - depth : depth;
      add_to(space.queue(), x.part(0, {z, z + 1}), part, seed);
    }
    (last ? between.end : between.begin) += std::lround(last ? -half_way : half_way);
  }
  return between.empty() ? Range{} : between;
}

}  // namespace voxray
