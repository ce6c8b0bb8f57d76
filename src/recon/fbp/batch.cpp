#include "recon/fbp/batch.hpp"

#include "backend/devices.hpp"
#include "recon/arguments.hpp"
#include "recon/fbp/chain.hpp"
#include "recon/fbp/gradients.hpp"
#include "recon/fbp/steps.hpp"
#include "stream/budget.hpp"
#include "stream/link.hpp"

namespace voxray {
namespace {

/// Voxels times views. Planning is a small part of a larger job.
constexpr double most_updates = 2e9;

/// The device that holds a batch of small scans and is to work on them; otherwise null.
Device* device_for(Batch scans, const Geometry& geometry, const Grid& grid, Batch volumes, const Execution& execution) {
  if (scans.size() < 2 || static_cast<double>(count(grid.shape())) * geometry.views() > most_updates) return nullptr;
  require_projections("the input", scans[0], geometry);
  require_volume("out", volumes[0], grid);
  const Place place = scans[0].place;
  const std::vector<Device*> devices = open_devices(execution, std::array{place, volumes[0].place});
  return devices.size() == 1 && devices[0]->place() == place && volumes[0].place == place ? devices[0] : nullptr;
}

/// Calls `step(item)` for each item, and waits for the queue unless it is the caller's.
template <class Step>
void for_each_item(std::size_t items, Queue& queue, const Execution& execution, const Step& step) {
  const FinishOnError settle(execution.stream ? nullptr : &queue);
  Watch watch(execution.monitor, "");
  for (std::size_t item = 0; item < items; ++item) {
    watch.check();
    step(item);
  }
  if (!execution.stream) queue.finish();
}

/// Takes each scan through the stages and back-projects it, whole. False, with nothing done, if that does not fit.
bool backproject_whole(Device& device, Batch scans, const Stages& stages, const Scene& scene, Batch volumes,
                       const Execution& execution) {
  const DType dtype = working_type(volumes[0].dtype);
  const Range views{0, scene.views()};
  const auto queue = device.queue(execution.stream);
  Chain chain(stages, scans[0].shape[2], {0, scene.rows}, dtype);
  const Index scratch = backprojection_scratch(chain.output_shape(views.size()), dtype).ample;
  if (chain.memory(views.size()) + count(scene.volume) * size_of(dtype) + scratch > memory_at(execution, device))
    return false;

  chain.start(*queue, views.size());
  const Array dense_volume = queue->allocate(scene.volume, dtype);
  const auto kernel = queue->backprojection(scene, {}, dtype, views.size(), scratch);
  const bool read_directly = stack_of(scans[0]).usable_at(device.place(), dtype);
  const bool write_directly = stack_of(volumes[0]).usable_at(device.place(), dtype);
  for_each_item(scans.size(), *queue, execution, [&](std::size_t item) {
    const ArrayView scan = scans[item].part(1, chain.input_rows());
    if (!read_directly) convert(*queue, chain.input(), scan);
    kernel->run(*queue, chain.run(*queue, views, read_directly ? scan : chain.input()), views,
                write_directly ? volumes[item] : dense_volume, Write::replace);
    if (!write_directly) convert(*queue, volumes[item], dense_volume);
  });
  return true;
}

/// The transpose of that.
bool project_whole(Device& device, Batch volumes, const AdjointPlan& plan, Batch scans, const Execution& execution) {
  const DType dtype = working_type(scans[0].dtype);
  const Scene& scene = plan.scene;
  const Range views{0, scene.views()};
  const auto queue = device.queue(execution.stream);
  Chain chain(plan.stages, scene.columns, {0, scans[0].shape[1]}, dtype);
  const Index scratch = projection_scratch(scene.volume, dtype).ample;
  if (chain.memory(views.size()) + count(scene.volume) * size_of(dtype) + scratch > memory_at(execution, device))
    return false;

  chain.start(*queue, views.size());
  const Array dense_volume = queue->allocate(scene.volume, dtype);
  const auto kernel = queue->projection(scene, {}, dtype, scratch);
  for_each_item(scans.size(), *queue, execution, [&](std::size_t item) {
    convert(*queue, dense_volume, volumes[item]);
    kernel->run(*queue, dense_volume, views, chain.input(), Write::replace);
    convert(*queue, scans[item], chain.run(*queue, views, chain.input()));
  });
  return true;
}

template <class Options>
void adjoint_each(Batch volumes, const Geometry& geometry, const Grid& grid, Batch scans, const Options& options,
                  const Execution& execution) {
  if (volumes.empty()) return;
  const AdjointPlan plan = plan_adjoint(geometry, grid, options);
  Device* device = device_for(scans, geometry, grid, volumes, execution);
  if (device && project_whole(*device, volumes, plan, scans, execution)) return;
  for (std::size_t item = 0; item < volumes.size(); ++item)
    run_adjoint(volumes[item], geometry, grid, plan, scans[item], execution);
}

}  // namespace

void fbp_each(Batch line_integrals, const Geometry& geometry, const Grid& grid, Batch volumes,
              const FbpOptions& options, const Execution& execution) {
  // Off the caller's stream, `fbp` counts each scan's repairs, and a shared plan cannot.
  if (Device* device = execution.stream ? device_for(line_integrals, geometry, grid, volumes, execution) : nullptr) {
    const FbpPlan plan = plan_fbp(geometry, grid, options, false);
    if (backproject_whole(*device, line_integrals, plan.stages, plan.scene, volumes, execution))
      return tell_warnings(plan.weighting, execution.monitor);
  }
  for (std::size_t item = 0; item < volumes.size(); ++item)
    fbp(line_integrals[item], geometry, grid, volumes[item], options, execution);
}

void backproject_each(Batch filtered, const Geometry& geometry, const Grid& grid, Batch volumes,
                      const BackprojectOptions& options, const Execution& execution) {
  if (Device* device = device_for(filtered, geometry, grid, volumes, execution)) {
    Scene scene = make_scene(geometry, grid);
    const Stages stages = border_stages(scene, options.border);
    if (backproject_whole(*device, filtered, stages, scene, volumes, execution)) return;
  }
  for (std::size_t item = 0; item < volumes.size(); ++item)
    backproject(filtered[item], geometry, grid, volumes[item], options, execution);
}

void fbp_adjoint_each(Batch volumes, const Geometry& geometry, const Grid& grid, Batch projections,
                      const FbpOptions& options, const Execution& execution) {
  adjoint_each(volumes, geometry, grid, projections, options, execution);
}

void backproject_adjoint_each(Batch volumes, const Geometry& geometry, const Grid& grid, Batch projections,
                              const BackprojectOptions& options, const Execution& execution) {
  adjoint_each(volumes, geometry, grid, projections, options, execution);
}

}  // namespace voxray
