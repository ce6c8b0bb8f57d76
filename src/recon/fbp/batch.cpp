#include "recon/fbp/batch.hpp"

#include "backend/devices.hpp"
#include "recon/arguments.hpp"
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

/// Takes each scan through the stages and back-projects it, whole. False, with nothing done, if that does not fit.
bool run_whole(Device& device, Batch scans, const Stages& stages, const Scene& scene, Batch volumes,
               const Execution& execution) {
  const DType dtype = working_type(volumes[0].dtype);
  const Range views{0, scene.views()};
  const std::vector<Range> bands = bands_through(stages, {0, scene.rows});
  std::vector<Shape> shapes{{views.size(), bands[0].size(), scans[0].shape[2]}};
  Index bytes = (count(shapes[0]) + count(scene.volume)) * size_of(dtype);
  for (std::size_t n = 0; n < stages.size(); ++n) {
    shapes.push_back({views.size(), bands[n + 1].size(), stages[n]->output_shape()[1]});
    bytes += count(shapes.back()) * size_of(dtype) + stages[n]->memory(bands[n + 1], views.size(), dtype);
  }
  const Index scratch = backprojection_scratch(shapes.back(), dtype).ample;
  if (bytes + scratch > memory_at(execution, device)) return false;

  const auto queue = device.queue(execution.stream);
  std::vector<Array> buffers;  // The input of each stage, and then of the kernel.
  std::vector<std::unique_ptr<StageRun>> runs;
  for (std::size_t n = 0; n < shapes.size(); ++n) {
    buffers.push_back(queue->allocate(shapes[n], dtype));
    if (n > 0) runs.push_back(stages[n - 1]->start(*queue, bands[n], views.size(), dtype));
  }
  const Array dense_volume = queue->allocate(scene.volume, dtype);
  const auto kernel = queue->backprojection(scene, {}, dtype, views.size(), scratch);
  const FinishOnError settle(execution.stream ? nullptr : queue.get());
  const bool read_directly = stack_of(scans[0]).usable_at(device.place(), dtype);
  const bool write_directly = stack_of(volumes[0]).usable_at(device.place(), dtype);
  Watch watch(execution.monitor, "");
  for (std::size_t item = 0; item < scans.size(); ++item) {
    watch.check();
    const ConstArrayView scan = scans[item].part(1, bands[0]);
    if (!read_directly) convert(*queue, buffers[0], scan);
    const auto input_of = [&](std::size_t n) { return n == 0 && read_directly ? scan : ConstArrayView(buffers[n]); };
    for (std::size_t n = 0; n < runs.size(); ++n) runs[n]->run(*queue, views, input_of(n), buffers[n + 1]);
    kernel->run(*queue, input_of(runs.size()), views, write_directly ? volumes[item] : dense_volume, Write::replace);
    if (!write_directly) convert(*queue, volumes[item], dense_volume);
  }
  if (!execution.stream) queue->finish();
  return true;
}

}  // namespace

void fbp_each(Batch line_integrals, const Geometry& geometry, const Grid& grid, Batch volumes,
              const FbpOptions& options, const Execution& execution) {
  // Off the caller's stream, `fbp` counts each scan's repairs, and a shared plan cannot.
  if (Device* device = execution.stream ? device_for(line_integrals, geometry, grid, volumes, execution) : nullptr) {
    const FbpPlan plan = plan_fbp(geometry, grid, options, false);
    if (run_whole(*device, line_integrals, plan.stages, plan.scene, volumes, execution))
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
    if (run_whole(*device, filtered, stages, scene, volumes, execution)) return;
  }
  for (std::size_t item = 0; item < volumes.size(); ++item)
    backproject(filtered[item], geometry, grid, volumes[item], options, execution);
}

}  // namespace voxray
