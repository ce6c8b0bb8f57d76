#include "voxray/projector.hpp"

#include <atomic>
#include <utility>

#include "core/fail.hpp"
#include "recon/arguments.hpp"
#include "recon/projector/norm.hpp"
#include "recon/projector/operator.hpp"

namespace voxray {
namespace {

constexpr double least_step = 0.01, most_step = 100;

/// Two arrays as the operator's shapes are checked against them: of a stack, the first slice and the first row.
std::pair<ConstArrayView, ConstArrayView> first_of_stack(const Scene& scene, ConstArrayView volume,
                                                         ConstArrayView projections) {
  if (scene.volume[0] == 1 && scene.rows == 1 && volume.shape[0] > 1 && volume.shape[0] == projections.shape[1])
    volume.shape[0] = projections.shape[1] = 1;
  return {volume, projections};
}

}  // namespace

struct Projector::State {
  State(Geometry geometry, const Grid& grid, const ProjectorOptions& options)
      : geometry(std::move(geometry)), grid(grid), options(options), map({make_scene(this->geometry, grid), options}) {}

  const Scene& scene() const { return map.pair().scene; }

  void run(Direction direction, ConstArrayView in, ArrayView out, const Execution& execution) {
    if (execution.monitor.warn && !warned.test_and_set())
      for (const std::string& warning : warnings) execution.monitor.warn(warning);
    map.run(direction, in, out, execution);
  }

  const Geometry geometry;
  const Grid grid;
  const ProjectorOptions options;
  Operator map;
  std::vector<std::string> warnings;
  std::atomic_flag warned;
  std::atomic<double> norm = 0;
};

Projector::Projector(Geometry geometry, Grid grid, ProjectorOptions options)
    : state_(std::make_shared<State>(std::move(geometry), grid, options)) {
  require(options.step >= least_step && options.step <= most_step, "step must be from {} to {} voxels, got {}",
          least_step, most_step, options.step);
  require_in_view(state_->scene());
  if (auto complaint = radians_complaint(state_->geometry)) state_->warnings.push_back(std::move(*complaint));
}

const Geometry& Projector::geometry() const { return state_->geometry; }
const Grid& Projector::grid() const { return state_->grid; }
const ProjectorOptions& Projector::options() const { return state_->options; }
const std::vector<std::string>& Projector::warnings() const {
  state_->warned.test_and_set();
  return state_->warnings;
}

void Projector::apply(ConstArrayView volume, ArrayView projections, const Execution& execution) const {
  const auto [slices, rows] = first_of_stack(state_->scene(), volume, projections);
  require_volume("the volume", slices, grid());
  require_projections("out", rows, geometry());
  require_apart(projections, "the volume", volume);
  state_->run(Direction::forward, volume, projections, execution);
}

void Projector::apply_adjoint(ConstArrayView projections, ArrayView volume, const Execution& execution) const {
  const auto [slices, rows] = first_of_stack(state_->scene(), volume, projections);
  require_projections("the projections", rows, geometry());
  require_volume("out", slices, grid());
  require_apart(volume, "the projections", projections);
  state_->run(Direction::adjoint, projections, volume, execution);
}

std::optional<Projector> Projector::stacked(Index count) const {
  if (geometry().beam() != Beam::parallel || grid().axes() != Axes{} || !is_planar(state_->scene())) return {};
  std::vector<View> views(geometry().vectors().begin(), geometry().vectors().end());
  for (View& view : views) {
    view.source.z = view.center.z = view.column_step.z = 0;
    view.row_step = {0, 0, 1};
  }
  const Grid& one = grid();
  return Projector(Geometry::from_vectors(std::move(views), {count, geometry().columns()}, Beam::parallel),
                   Grid({count, one.shape()[1], one.shape()[2]}, {1.0, one.voxel()[1], one.voxel()[2]},
                        {0.0, one.center()[1], one.center()[2]}),
                   options());
}

double Projector::norm(const Execution& execution) const {
  if (state_->norm == 0) state_->norm = largest_singular_value(state_->scene(), options(), execution);
  return state_->norm;
}

bool operator==(const Projector& a, const Projector& b) {
  return a.geometry() == b.geometry() && a.grid() == b.grid() && a.options() == b.options();
}

}  // namespace voxray
