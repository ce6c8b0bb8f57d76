// A pixel that reads wrongly in every view draws a ring. A first pass finds each pixel's error; the stage takes it
// away.
#include <algorithm>

#include "backend/common/ring_functors.hpp"
#include "recon/correct/sample.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

class RingStage final : public Stage {
 public:
  explicit RingStage(Array offsets) : offsets_(std::move(offsets)) {}

  ImageShape output_shape() const override { return {offsets_.shape[1], offsets_.shape[2]}; }
  Index memory(Range rows, Index /*views*/, DType /*dtype*/) const override { return offsets_.part(1, rows).bytes(); }

  std::unique_ptr<StageRun> start(Queue& queue, Range rows, Index /*views*/, DType dtype) const override {
    return with_real(dtype, [&]<class T>(T) {
      return run_of(
          [offsets = upload(queue, offsets_.part(1, rows))](Queue& on, Range, ConstArrayView in, ArrayView out) {
            on.map(runs_of(out), RemoveStripes<T>{in, offsets, out});
          });
    });
  }

 private:
  Array offsets_;
};

/// For a parabola. It needs a wider window than a line does, but objects on a small detector bend too soon for that.
Index margin_for(int reach, Index columns) { return std::min<Index>(3 * reach, reach * columns / 48); }

void find_offsets(const ViewStream& input, Range rows, Index groups, int reach, ArrayView offsets,
                  const Execution& execution) {
  const Index columns = offsets.shape[2];
  const auto owner = device_for(input, execution).queue();
  const Array stripes = owner->allocate({groups, rows.size(), columns}, DType::float32);
  const Array roughness = owner->allocate({groups, 1, rows.size()}, DType::float32);
  const Array even = owner->allocate({1, rows.size(), columns + 2 * margin_for(reach, columns)}, DType::float32);
  const Array settled = owner->allocate(offsets.shape, DType::float32);
  owner->finish();
  const auto of_group = [&](Index group) { return stripes.part(0, {group, group + 1}); };
  const auto keep = [&](Queue& queue, Index group, ConstArrayView mean) { queue.copy(of_group(group), mean); };
  for_each_mean(input, rows, groups, keep, execution);
  // A thread walks a whole row, so it takes the rows of all groups to keep a GPU busy.
  owner->map({groups, rows.size(), 1}, RowRoughness{stripes, roughness.as<float>()});
  for (Index group = 0; group < groups; ++group) {
    const float* of_rows = roughness.as<float>() + group * rows.size();
    const ArrayView mean = of_group(group);  // Its stripes take its place.
    owner->map(even.shape, RemoveSpikes{mean, of_rows, even, reach});
    owner->map(runs_of(settled), FindStripes{mean, even, of_rows, mean});
  }
  owner->map(offsets.shape, SettleStripes{stripes, roughness, settled});
  owner->copy(offsets, settled);
}

}  // namespace

std::shared_ptr<Stage> ring_stage(const ViewStream& input, double strength, const Execution& execution) {
  const auto [views, rows, columns] = input.shape();
  const Index groups = std::min<Index>(views, SettleStripes::most_groups);
  const int reach = static_cast<int>(std::clamp<double>(std::round(6 * strength), 1, RemoveSpikes::most_reach));
  Array offsets({1, rows, columns});
  const Index row_bytes = columns * bytes_per_mean_pixel +
                          ((groups + 2) * columns + 2 * margin_for(reach, columns)) * size_of(DType::float32);
  for_each_band(input, row_bytes, execution, [&](Range band, const Execution& rest) {
    find_offsets(input, band, groups, reach, offsets.part(1, band), rest);
  });
  return std::make_shared<RingStage>(std::move(offsets));
}

}  // namespace voxray
