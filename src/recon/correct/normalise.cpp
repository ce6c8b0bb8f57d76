#include <algorithm>

#include "backend/common/normalise_functor.hpp"
#include "core/math.hpp"
#include "recon/correct/layout.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

using AnyNormalise = Normalise<float, float, Normalised::stored>;

constexpr Index halo = AnyNormalise::row_reach;
constexpr Index columns_per_gpu_thread = 4;

/// A region of a calibration table, on the device.
Array upload_region(Queue& queue, ConstArrayView table, const Region& region) {
  const bool one_row = table.strides[1] == 0;
  Array copy = upload(queue, table.part(1, one_row ? Range{0, 1} : region.rows).part(2, region.columns));
  if (one_row) copy.strides[1] = 0;
  return copy;
}

class NormaliseRun final : public StageRun {
 public:
  /// `held` is the region that the input holds, and `rows` are those of the band, counted from `top`.
  NormaliseRun(Queue& queue, const Calibration& calibration, Normalised result, const Layout& layout, Region held,
               Index top, Range rows, std::shared_ptr<RepairCount> count)
      : layout_(layout),
        held_(held),
        rows_(rows),
        first_row_(top + rows.begin - held.rows.begin),
        result_(result),
        dark_(upload_region(queue, calibration.dark, held)),
        open_(upload_region(queue, calibration.open, held)),
        open_change_(upload_region(queue, calibration.open_change, held)),
        blend_(upload<float>(queue, calibration.blend)),
        drift_(upload<float>(queue, calibration.drift)),
        repaired_(queue.allocate({1, 1, rows.size()}, DType::uint32)),
        count_(std::move(count)),
        seen_(calibration.blend.size()) {
    fill(queue, repaired_, 0);
  }

  void run(Queue& queue, Range views, ConstArrayView in, ArrayView out) override {
    const auto first = seen_.begin() + views.begin, last = seen_.begin() + views.end;
    const bool counting = count_ != nullptr && std::find(first, last, true) == last;
    normalise(queue, views, region_of(in, held_, layout_), out, counting ? repaired_.as<std::uint32_t>() : nullptr);
    if (!counting) return;
    std::fill(first, last, true);
    views_seen_ += views.size();
    if (views_seen_ == std::ssize(seen_)) count_->set(queue, rows_.begin, repaired_);
  }

 private:
  void normalise(Queue& queue, Range views, ConstArrayView stored, ArrayView out, std::uint32_t* repaired) const {
    const Shape extent = out.place.is_host()
                             ? Shape{out.shape[0], ceil_div(out.shape[1], AnyNormalise::rows_per_cpu_band), 1}
                             : Shape{out.shape[0], out.shape[1], ceil_div(out.shape[2], columns_per_gpu_thread)};
    const auto map = [&]<class Functor>(std::type_identity<Functor>) {
      queue.map(extent,
                Functor{stored, dark_, open_, open_change_, blend_.as<float>() + views.begin,
                        drift_.as<float>() + views.begin, out, first_row_, repaired, static_cast<int>(extent[2])});
    };
    const auto map_from = [&]<class Stored, class T>(Stored, T) {
      if (result_ == Normalised::line_integral)
        map(std::type_identity<Normalise<Stored, T, Normalised::line_integral>>{});
      else if (result_ == Normalised::transmission)
        map(std::type_identity<Normalise<Stored, T, Normalised::transmission>>{});
      else if constexpr (!std::is_integral_v<Stored>)
        map(std::type_identity<Normalise<Stored, T, Normalised::stored>>{});
    };
    if (out.dtype == DType::float64)
      map_from(AnyType{}, double{});
    else if (stored.dtype == DType::float32)
      map_from(float{}, float{});
    else
      map_from(std::uint16_t{}, float{});
  }

  Layout layout_;
  Region held_;
  Range rows_;
  Index first_row_;
  Normalised result_;
  Array dark_, open_, open_change_, blend_, drift_, repaired_;
  std::shared_ptr<RepairCount> count_;
  std::vector<bool> seen_;
  Index views_seen_ = 0;
};

class NormaliseStage final : public Stage {
 public:
  NormaliseStage(ImageShape stored, const Layout& layout, Region region, Calibration calibration, Normalised result,
                 std::shared_ptr<RepairCount> count)
      : stored_(stored),
        layout_(layout),
        region_(region),
        calibration_(std::move(calibration)),
        result_(result),
        count_(std::move(count)) {}

  ImageShape output_shape() const override { return {region_.rows.size(), region_.columns.size()}; }
  Range rows_needed(Range rows) const override { return stored_rows(held(rows), stored_, layout_); }
  bool takes_any_type() const override { return true; }

  Index memory(Range rows, Index /*views*/, DType /*dtype*/) const override {
    Index numbers = 2 * std::ssize(calibration_.blend) + rows.size();
    for (const Array* table : {&calibration_.dark, &calibration_.open, &calibration_.open_change})
      numbers += (table->strides[1] == 0 ? 1 : held(rows).rows.size()) * region_.columns.size();
    return numbers * size_of(DType::float32);
  }

  std::unique_ptr<StageRun> start(Queue& queue, Range rows, Index /*views*/, DType /*dtype*/) const override {
    return std::make_unique<NormaliseRun>(queue, calibration_, result_, layout_, held(rows), region_.rows.begin, rows,
                                          count_);
  }

 private:
  Region held(Range rows) const {
    const Range wider = with_halo(rows, halo, region_.rows.size());
    return {{region_.rows.begin + wider.begin, region_.rows.begin + wider.end}, region_.columns};
  }

  ImageShape stored_;
  Layout layout_;
  Region region_;
  Calibration calibration_;
  Normalised result_;
  std::shared_ptr<RepairCount> count_;
};

}  // namespace

std::shared_ptr<Stage> normalise_stage(ImageShape stored, const Layout& layout, Region region, Calibration calibration,
                                       Normalised result, std::shared_ptr<RepairCount> count) {
  return std::make_shared<NormaliseStage>(stored, layout, region, std::move(calibration), result, std::move(count));
}

}  // namespace voxray
