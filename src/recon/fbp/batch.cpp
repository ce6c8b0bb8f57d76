#include "recon/fbp/batch.hpp"

#include <algorithm>
#include <utility>

#include "backend/devices.hpp"
#include "core/parallel.hpp"
#include "core/ranges.hpp"
#include "recon/arguments.hpp"
#include "recon/fbp/border.hpp"
#include "recon/fbp/chain.hpp"
#include "recon/fbp/gradients.hpp"
#include "recon/fbp/steps.hpp"
#include "stream/budget.hpp"
#include "stream/link.hpp"
#include "stream/pace.hpp"
#include "stream/transfer.hpp"

namespace voxray {
namespace {

/// Voxels times views. Planning is a small part of a larger job.
constexpr double most_updates = 2e9;

/// Scans and their volumes, which one device takes whole and in turn. In a stack, each row of a scan is a scan of its
/// own, and belongs to the slice of the same number.
struct Items {
  Device& device;
  Batch scans, volumes;
  bool stacked = false;

  Index rows(const Scene& scene) const { return stacked ? scans[0].shape[1] : scene.rows; }
};

/// Offers a batch of small scans to `whole(items)`: in stacks if they are 2-D, or else as they are. False if it
/// declines, and the scans must go through the planner.
template <class Whole>
bool run_whole(Batch scans, const Geometry& geometry, const Grid& grid, Batch volumes, Precision precision,
               const Execution& execution, const Whole& whole) {
  const double updates = static_cast<double>(count(grid.shape())) * geometry.views();
  if (scans.size() < 2 || updates > most_updates) return false;
  require_projections("the projections", scans[0], geometry);
  require_volume("the volume", volumes[0], grid);
  const std::vector<Device*> devices = open_devices(execution, std::array{scans[0].place, volumes[0].place});
  if (devices.size() != 1) return false;
  Device& device = *devices[0];
  const bool at_hand = scans[0].place == device.place() && volumes[0].place == device.place();

  const auto rows = joined(scans, 1), slices = joined(volumes, 0);
  const auto stack = [&](Range some) {
    const ArrayView scan = rows->part(1, some), volume = slices->part(0, some);
    return whole(Items{device, {&scan, 1}, {&volume, 1}, true});
  };
  // A stack is short enough to be cancelled soon, and is halved until it fits.
  const Pace pace =
      pace_at(device.place(), thread_count(), slowness_of({}, reals_of(precision, volumes[0].dtype).arithmetic));
  if (rows && slices && (at_hand || !execution.stream))
    for (auto depth = static_cast<Index>(std::min<double>(pace.longest_run / pace.update / updates, scans.size()));
         depth > 1; depth /= 2)
      if (std::ranges::all_of(split({0, std::ssize(scans)}, depth), stack)) return true;
  return at_hand && whole(Items{device, scans, volumes});
}

/// Calls `step(in, out)` for each item, and waits for the queue unless it is the caller's.
template <class Step>
void for_each_item(Batch in, Batch out, Queue& queue, const Execution& execution, const Step& step) {
  const FinishOnError settle(execution.stream ? nullptr : &queue);
  Watch watch(execution.monitor, "");
  for (std::size_t item = 0; item < in.size(); ++item) {
    watch.check();
    require_apart(out[item], "the input", in[item]);
    step(in[item], out[item]);
  }
  if (!execution.stream) queue.finish();
}

/// Whether the device has room for a chain, a dense volume and a kernel's scratch. `kernel_input` is what a stack's
/// kernel repacks.
bool fits(const Items& items, const Chain& chain, Index scratch, const Shape& kernel_input, Reals reals,
          const Execution& execution) {
  const Index volume = count(items.volumes[0].shape) * (size_of(reals.sums) + reals.burst_bytes());
  const Index repacked = items.stacked ? 4 * count(kernel_input) * size_of(reals.arithmetic) : 0;
  return chain.memory(items.scans[0].shape[0]) + volume + repacked + scratch <= memory_at(execution, items.device);
}

/// Takes each scan through the stages and back-projects it. False, with nothing done, if that does not fit.
bool backproject_whole(const Items& items, const Stages& stages, const Scene& scene, Precision precision,
                       const Execution& execution) {
  const Reals reals = reals_of(precision, items.volumes[0].dtype);
  const DType dtype = reals.arithmetic;
  const Range views{0, scene.views()};
  const auto queue = items.device.queue(execution.stream);
  Chain chain(stages, items.scans[0].shape[2], {0, items.rows(scene)}, dtype);
  const Index scratch = backprojection_scratch({views.size(), scene.rows, scene.columns}, dtype).ample;
  if (!fits(items, chain, scratch, chain.output_shape(views.size()), reals, execution)) return false;

  chain.start(*queue, views.size());
  const Array dense_volume = queue->allocate(items.volumes[0].shape, reals.sums);
  const auto kernel = plan_summing(*queue, scene, {}, reals, dense_volume.shape, views.size(), scratch);
  const auto run = items.stacked ? &Backprojection::run_stack : &Backprojection::run;
  const bool read_directly = stack_of(items.scans[0]).usable_at(items.device.place(), dtype);
  const bool write_directly = stack_of(items.volumes[0]).usable_at(items.device.place(), reals.sums);
  for_each_item(items.scans, items.volumes, *queue, execution, [&](ArrayView scan, ArrayView volume) {
    scan = scan.part(1, chain.input_rows());
    if (!read_directly) transfer(*queue, chain.input(), scan, dtype, execution);
    (*kernel.*run)(*queue, chain.run(*queue, views, read_directly ? scan : chain.input()), views,
                   write_directly ? volume : ArrayView(dense_volume), Write::replace);
    if (!write_directly) transfer(*queue, volume, dense_volume, reals.sums, execution);
  });
  return true;
}

/// The transpose of that.
bool project_whole(const Items& items, const AdjointPlan& plan, const Execution& execution) {
  const DType dtype = plan.dtype_for(items.scans[0].dtype);
  const Scene& scene = plan.scene;
  const Range views{0, scene.views()};
  const auto queue = items.device.queue(execution.stream);
  Chain chain(plan.stages, scene.columns, {0, items.scans[0].shape[1]}, dtype);
  const Index scratch = projection_scratch(scene.volume, dtype).ample;
  if (!fits(items, chain, scratch, items.volumes[0].shape, dtype, execution)) return false;

  chain.start(*queue, views.size());
  const Array dense_volume = queue->allocate(items.volumes[0].shape, dtype);
  const auto kernel = queue->projection(scene, {}, dtype, scratch);
  const auto run = items.stacked ? &Projection::run_stack : &Projection::run;
  for_each_item(items.volumes, items.scans, *queue, execution, [&](ArrayView volume, ArrayView scan) {
    transfer(*queue, dense_volume, volume, dtype, execution);
    (*kernel.*run)(*queue, dense_volume, views, chain.input(), Write::replace);
    transfer(*queue, scan, chain.run(*queue, views, chain.input()), dtype, execution);
  });
  return true;
}

template <class Options>
void adjoint_each(Batch volumes, const Geometry& geometry, const Grid& grid, Batch scans, const Options& options,
                  const Execution& execution) {
  if (volumes.empty()) return;
  const AdjointPlan plan = plan_adjoint(geometry, grid, options);
  const auto whole = [&](const Items& items) {
    return (plan.takes_stacks || !items.stacked) && project_whole(items, plan, execution);
  };
  if (run_whole(scans, geometry, grid, volumes, options.precision, execution, whole)) return;
  for (std::size_t item = 0; item < volumes.size(); ++item)
    run_adjoint(volumes[item], geometry, grid, plan, scans[item], execution);
}

}  // namespace

std::optional<ArrayView> joined(Batch items, int axis) {
  const auto gap = [&](Index i) { return static_cast<char*>(items[i].data) - static_cast<char*>(items[i - 1].data); };
  ArrayView whole = items.front();
  if (whole.shape[axis] != 1) return {};
  for (Index i = 2; i < std::ssize(items); ++i)
    if (gap(i) != gap(1)) return {};
  whole.shape[axis] = std::ssize(items);
  whole.strides[axis] = gap(1) / size_of(whole.dtype);
  return whole;
}

void fbp_each(Batch line_integrals, const Geometry& geometry, const Grid& grid, Batch volumes,
              const FbpOptions& options, const Execution& execution) {
  const bool counting = counts_repairs(execution);
  bool warned = false;
  const auto whole = [&](const Items& items) {
    if (counting && !items.stacked) return false;  // A stage counts the repairs of one scan only.
    const FbpPlan plan = plan_fbp(geometry, grid, options, counting, items.volumes[0].shape[0]);
    if ((items.stacked && !plan.takes_stacks) ||
        !backproject_whole(items, plan.stages, plan.scene, options.precision, execution))
      return false;
    if (!std::exchange(warned, true)) tell_warnings(plan.weighting, execution.monitor);
    tell_repairs(plan, execution.monitor);
    return true;
  };
  if (run_whole(line_integrals, geometry, grid, volumes, options.precision, execution, whole)) return;
  for (std::size_t item = 0; item < volumes.size(); ++item)
    fbp(line_integrals[item], geometry, grid, volumes[item], options, execution);
}

void backproject_each(Batch filtered, const Geometry& geometry, const Grid& grid, Batch volumes,
                      const BackprojectOptions& options, const Execution& execution) {
  const auto whole = [&](const Items& items) {
    if (items.stacked && options.border != Border::zero) return false;
    Scene scene = make_scene(geometry, grid);
    const Stages stages = border_stages(scene, options.border);
    return backproject_whole(items, stages, scene, options.precision, execution);
  };
  if (run_whole(filtered, geometry, grid, volumes, options.precision, execution, whole)) return;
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
