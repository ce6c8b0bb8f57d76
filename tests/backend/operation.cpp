#include "backend/operation.hpp"

#include <algorithm>

#include "backend/cuda/module.hpp"
#include "backend/plain_plans.hpp"
#include "support/arrays.hpp"

namespace voxray::testing {
namespace {

/// An array on a device, with a border of NaN or none.
struct Framed {
  Array whole;
  ArrayView inside;

  Framed(Queue& queue, ConstArrayView values, Index border)
      : whole(upload(
            queue, poisoned({values.shape[0] + 2 * border, values.shape[1] + 2 * border, values.shape[2] + 3 * border},
                            values.dtype))),
        inside(whole) {
    for (int axis = 0; axis < 3; ++axis) inside = inside.part(axis, {border, border + values.shape[axis]});
    queue.copy(inside, values);
  }
};

Index numbers_in(ConstArrayView array) {
  Index numbers = 0;
  for (Index k = 0; k < array.shape[0]; ++k)
    for (Index j = 0; j < array.shape[1]; ++j)
      for (Index i = 0; i < array.shape[2]; ++i) numbers += !std::isnan(at(array, k, j, i));
  return numbers;
}

}  // namespace

Array download(Queue& queue, ConstArrayView array) {
  Array result(array.shape, array.dtype);
  queue.copy(result, array);
  queue.finish();
  return result;
}

Array Operation::run(Device& device, const Scene& scene, ConstArrayView input, const Call& call) const {
  const auto queue = device.queue();
  const DType dtype = input.dtype;
  Shape shape = forward ? Shape{scene.views(), scene.rows, scene.columns} : scene.volume;
  if (call.stack > 0) shape[forward ? 1 : 0] = call.stack;
  const Framed from(*queue, input, call.strided);
  const Framed to(*queue, call.added_to ? *call.added_to : poisoned(shape, dtype), call.strided);
  const Index block = call.views_per_run > 0 ? call.views_per_run : scene.views();
  const ScratchNeed need = forward ? projection_scratch(scene.volume, dtype)
                                   : backprojection_scratch({block, scene.rows, scene.columns}, dtype);
  const Index scratch = call.least_scratch ? need.least : need.ample;
  const auto for_each_block = [&](const auto& body) {
    for (Index first = 0; first < scene.views(); first += block)
      body(Range{first, std::min(first + block, scene.views())},
           call.added_to || (first > 0 && !forward) ? Write::add : Write::replace);
  };
  if (forward) {
    const auto plan = call.plain ? plain_projection(*queue, scene, sampling, dtype, 0)
                                 : queue->projection(scene, sampling, dtype, scratch);
    const auto run = call.stack > 0 ? &Projection::run_stack : &Projection::run;
    for_each_block(
        [&](Range views, Write write) { (*plan.*run)(*queue, from.inside, views, to.inside.part(0, views), write); });
  } else {
    const auto plan = call.plain ? plain_backprojection(*queue, scene, sampling, dtype)
                                 : queue->backprojection(scene, sampling, dtype, block, scratch);
    const auto run = call.stack > 0 ? &Backprojection::run_stack : &Backprojection::run;
    for_each_block(
        [&](Range views, Write write) { (*plan.*run)(*queue, from.inside.part(0, views), views, to.inside, write); });
  }
  if (call.strided) {
    EXPECT_LE(numbers_in(download(*queue, to.whole)), count(shape)) << "written outside the array";
  }
  return download(*queue, to.inside);
}

Array Operation::reference(const Case& scene, ConstArrayView input) const {
  const Reference model{scene.geometry, scene.grid, sampling};
  return forward ? model.project(input) : model.backproject(input);
}

void for_each_variant(Device& device, const std::function<void(Device&)>& body) {
  body(device);
  if (device.place().is_host()) return;
  const auto& gpu = static_cast<const cuda::Gpu&>(device);
  for (const cuda::Limits limits :
       {cuda::Limits{64 << 10, cuda::Copies::plain}, {99 << 10, cuda::Copies::async}, {1 << 20, cuda::Copies::bulk}}) {
    if (limits.copies > gpu.limits().copies) continue;
    SCOPED_TRACE("restricted to " + std::to_string(limits.shared_memory >> 10) + " KB of shared memory");
    body(*gpu.restricted(limits));
  }
}

}  // namespace voxray::testing
