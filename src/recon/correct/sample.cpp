#include "recon/correct/sample.hpp"

#include <algorithm>

#include "backend/common/correction_functors.hpp"
#include "backend/devices.hpp"
#include "core/ranges.hpp"
#include "recon/correct/stages.hpp"
#include "stream/budget.hpp"
#include "stream/selection.hpp"

namespace voxray {
namespace {

using Views = std::shared_ptr<const std::vector<Index>>;

/// Shows a stage the numbers that the views had before they were selected.
class RenumberedStage final : public Stage {
 public:
  RenumberedStage(std::shared_ptr<const Stage> stage, Views views)
      : stage_(std::move(stage)), views_(std::move(views)) {}

  ImageShape output_shape() const override { return stage_->output_shape(); }
  Range rows_needed(Range rows) const override { return stage_->rows_needed(rows); }
  bool takes_any_type() const override { return stage_->takes_any_type(); }
  Index memory(Range rows, Index /*views*/, DType dtype) const override { return stage_->memory(rows, 1, dtype); }

  std::unique_ptr<StageRun> start(Queue& queue, Range rows, Index /*views*/, DType dtype) const override {
    return run_of([run = stage_->start(queue, rows, 1, dtype), all = views_](Queue& on, Range views, ConstArrayView in,
                                                                             ArrayView out) {
      for (Index i = 0; i < views.size(); ++i) {
        const Index view = (*all)[views.begin + i];
        run->run(on, {view, view + 1}, in.part(0, {i, i + 1}), out.part(0, {i, i + 1}));
      }
    });
  }

 private:
  std::shared_ptr<const Stage> stage_;
  Views views_;
};

}  // namespace

ViewStream select_views(const ViewStream& stream, std::vector<Index> views) {
  ViewStream selected{select_images(stream.source, views), {}};
  const auto shared = std::make_shared<const std::vector<Index>>(std::move(views));
  for (const auto& stage : stream.stages) selected.stages.push_back(std::make_shared<RenumberedStage>(stage, shared));
  return selected;
}

std::vector<Index> spread_indices(Index count, Index wanted) {
  std::vector<Index> indices(std::min(count, wanted));
  const Index steps = std::max<Index>(std::ssize(indices) - 1, 1);
  for (Index i = 0; i < std::ssize(indices); ++i) indices[i] = (i * (count - 1) + steps / 2) / steps;
  return indices;
}

Array gather(const ViewStream& stream, Range rows, const Execution& execution) {
  Array all({stream.shape()[0], rows.size(), stream.shape()[2]});
  for_each_block(
      stream, rows, DType::float32,
      [&](Queue& queue, Range views, ConstArrayView block) { queue.copy(all.part(0, views), block); }, execution);
  return all;
}

Device& device_for(const ViewStream& stream, const Execution& execution) {
  const std::array places{stream.source->array().value_or(ConstArrayView{}).place};
  return *open_devices(execution, places).front();
}

std::shared_ptr<const Source> kept_on_gpu(std::shared_ptr<const Source> images, const Execution& execution) {
  Device& device = device_for({images}, execution);
  const Shape shape = images->shape();
  const DType dtype = images->dtype();
  // Work on the caller's stream would outlast the copy.
  if (device.place().is_host() || stack_of(*images).array == device.place() || execution.stream ||
      execution.device_memory > 0 || count(shape) * size_of(dtype) > device.free_memory() / 4)
    return images;
  const auto queue = device.queue();
  const Array copy = queue->allocate(shape, dtype);
  queue->finish();
  const DType exact = fits_float(dtype) ? DType::float32 : DType::float64;
  run_stages({std::move(images)}, {0, shape[1]}, exact, *array_sink(copy), execution);
  const auto owner = std::make_shared<std::pair<Array, std::shared_ptr<Source>>>(copy, array_source(copy));
  return {owner, owner->second.get()};
}

void for_each_mean(const ViewStream& stream, Range rows, Index groups, const MeanConsumer& consume,
                   const Execution& execution) {
  const Index count = stream.shape()[0];
  const Shape image{1, rows.size(), stream.shape()[2]};
  const auto owner = device_for(stream, execution).queue();
  const Array totals = owner->allocate({2, image[1], image[2]}, DType::float64);
  const Array mean = owner->allocate(image, DType::float32);
  fill(*owner, totals, 0);
  owner->finish();
  Index group = 0;
  const auto add = [&](Queue& queue, Range views, ConstArrayView block) {
    for (Index view = views.begin; view < views.end;) {
      const Index group_end = (group + 1) * count / groups, end = std::min(group_end, views.end);
      queue.map(runs_of(mean), AddImages{block.part(0, {view - views.begin, end - views.begin}), totals});
      view = end;
      if (end < group_end) break;
      queue.map(image, TakeMean{totals, mean});
      consume(queue, group++, mean);
    }
  };
  for_each_block(stream, rows, DType::float32, add, execution);
}

void for_each_band(const ViewStream& stream, Index row_bytes, const Execution& execution,
                   const std::function<void(Range band, const Execution& rest)>& body) {
  const Device& device = device_for(stream, execution);
  const Index rows = stream.shape()[1];
  Execution rest = execution;
  Index& cap = device.place().is_host() ? rest.memory : rest.device_memory;
  const Index free = free_memory(device, rows * row_bytes), memory = cap > 0 ? std::min(cap, free) : free;
  const Index band = std::clamp<Index>(memory / 4 / row_bytes, 1, rows);
  if (cap > 0) cap = std::max<Index>(cap - band * row_bytes, 1);
  for (const Range part : split({0, rows}, band)) body(part, rest);
}

}  // namespace voxray
