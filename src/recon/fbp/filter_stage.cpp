#include "recon/fbp/filter_stage.hpp"

#include <algorithm>
#include <utility>

#include "core/ranges.hpp"

namespace voxray {
namespace {

/// Views are filtered in chunks of about these sizes. A CPU's stay in the cache from one pass to the next.
constexpr Index host_chunk_bytes = Index{16} << 20, gpu_chunk_bytes = Index{64} << 20;

Index chunk_views(const FilterPlan& plan, Range rows, Index views, DType dtype, bool on_host) {
  const Index chunk_bytes = on_host ? host_chunk_bytes : gpu_chunk_bytes;
  const Index most = std::max<Index>(1, chunk_bytes / (rows.size() * plan.period() * size_of(dtype)));
  return ceil_div(views, ceil_div(views, most));
}

/// For `MeasureEnds`: the samples span about a quarter of the way to the axis.
int stride_of(const FilterPlan& plan) {
  constexpr Index samples = MeasureEnds<float, false>::samples;
  if (plan.padding != Padding::smooth || plan.level[1] < 2 * samples) return 0;
  return static_cast<int>(std::max<Index>(1, (plan.output_shape()[1] + 4 * samples) / (8 * samples)));
}

template <class T>
class FilterRun final : public StageRun {
  static constexpr DType dtype = dtype_of<T>();

 public:
  FilterRun(Queue& queue, std::shared_ptr<const FilterTables> tables, std::shared_ptr<RepairCount> count, Range rows,
            Index views)
      : tables_(std::move(tables)),
        count_(std::move(count)),
        plan_(tables_->plan),
        rows_(rows),
        first_input_row_(plan_.rows_needed(rows).begin),
        fans_(upload_bytes<Fan>(queue, plan_.fans)),
        obliquities_(upload_as<T>(queue, plan_.obliquities)),
        warps_(upload_as<T>(queue, plan_.warps)),
        weights_(queue.allocate({views, 1, plan_.period()}, dtype)),
        ends_(queue.allocate({views, rows.size(), 4}, dtype)),
        work_(queue.allocate(
            {chunk_views(plan_, rows, views, dtype, queue.device().place().is_host()), rows.size(), plan_.period()},
            dtype)),
        ramp_(queue.convolution({work_.shape[0] * rows.size(), 1, plan_.period()}, dtype, tables_->response)) {
    if (plan_.padding == Padding::zero) fill(queue, ends_, 0);
    if (!count_) return;
    repairs_ = queue.allocate({1, 1, rows.size()}, DType::uint32);
    fill(queue, repairs_, 0);
  }

  void run(Queue& queue, Range views, ConstArrayView in, ArrayView out) override {
    // The scans of a batch have the same views.
    if (std::exchange(weighed_, views) != views)
      weigh_columns<T>(queue, plan_, fans_, views, weights_.part(0, {0, views.size()}));
    if (plan_.warps.empty())
      filter<false>(queue, views.begin, in, out);
    else
      filter<true>(queue, views.begin, in, out);
    views_done_ += views.size();
    if (count_ && views_done_ == std::ssize(plan_.fans)) count_->set(queue, rows_.begin, repairs_);
  }

 private:
  template <bool Resample>
  void filter(Queue& queue, Index first_view, ConstArrayView in, ArrayView out) const {
    const RowLayout layout = plan_.layout();
    const int first_row = static_cast<int>(rows_.begin);
    const auto per_column = static_cast<T>(plan_.per_column());
    const auto* obliquities = static_cast<const Obliquity<T>*>(obliquities_.data) + first_view;
    const auto levelled = [&](Range part) {
      return LevelledViews<T, Resample>{
          {in.part(0, part), static_cast<int>(first_input_row_)},
          Resample ? static_cast<const Warp<T>*>(warps_.data) + first_view + part.begin : nullptr};
    };
    const Range all{0, in.shape[0]}, data{layout.lead, layout.lead + layout.columns};
    if (plan_.padding != Padding::zero)
      queue.map({all.size(), rows_.size(), 2}, MeasureEnds<T, Resample>{levelled(all), obliquities, ends_, first_row,
                                                                        layout.columns, stride_of(plan_), per_column});
    for (const Range chunk : split(all, work_.shape[0])) {
      const ArrayView work = work_.part(0, {0, chunk.size()});
      const ConstArrayView weights = weights_.part(0, chunk);
      weigh_and_pad<Resample>(queue,
                              {levelled(chunk), obliquities + chunk.begin, weights.part(2, data), work.part(2, data),
                               first_row, static_cast<std::uint32_t*>(repairs_.data)},
                              {ends_.part(0, chunk), weights, work, layout, per_column});
      ramp_->run_into(queue, work, out.part(0, chunk));
    }
  }

  template <bool Resample>
  static void weigh_and_pad(Queue& queue, const WeighPixels<T, Resample>& pixels, PadRows<T> padding) {
    const Index views = pixels.out.images, rows = pixels.out.rows;
    const auto [lead, columns, period] = padding.layout;
    queue.map({views, rows, lead}, padding);
    padding.first = lead + columns;
    const Shape after{views, rows, period - padding.first};
    if (!queue.device().place().is_host()) return queue.map(after, WeighAndPad<T, Resample>{pixels, padding});
    using Runs = WeighRuns<T, Resample>;
    queue.map({views, rows, ceil_div(columns, Runs::length)}, Runs{pixels});
    queue.map(after, padding);
  }

  std::shared_ptr<const FilterTables> tables_;
  std::shared_ptr<RepairCount> count_;
  const FilterPlan& plan_;
  Range rows_, weighed_;
  Index first_input_row_, views_done_ = 0;
  Array fans_, obliquities_, warps_, weights_, ends_, work_, repairs_;
  std::unique_ptr<Convolution> ramp_;
};

class FilterStage final : public Stage {
 public:
  FilterStage(std::shared_ptr<const FilterTables> tables, std::shared_ptr<RepairCount> count)
      : tables_(std::move(tables)), count_(std::move(count)) {}

  ImageShape output_shape() const override { return tables_->plan.output_shape(); }
  Range rows_needed(Range rows) const override { return tables_->plan.rows_needed(rows); }

  Index memory(Range rows, Index views, DType dtype) const override {
    if (rows.empty()) return 0;
    const FilterPlan& plan = tables_->plan;
    const Index work = chunk_views(plan, rows, views, dtype, false) * rows.size() * plan.period();
    const Index per_view = sizeof(Fan) + sizeof(Obliquity<double>) + sizeof(Warp<double>);
    return (3 * work + views * (plan.period() + 4 * rows.size()) + plan.period() + rows.size()) * size_of(dtype) +
           std::ssize(plan.fans) * per_view;
  }

  std::unique_ptr<StageRun> start(Queue& queue, Range rows, Index views, DType dtype) const override {
    return with_real(dtype, [&]<class T>(T) -> std::unique_ptr<StageRun> {
      return std::make_unique<FilterRun<T>>(queue, tables_, count_, rows, views);
    });
  }

 private:
  std::shared_ptr<const FilterTables> tables_;
  std::shared_ptr<RepairCount> count_;
};

}  // namespace

std::shared_ptr<const FilterTables> filter_tables(FilterPlan plan) {
  std::vector<double> response = ramp_response(plan);
  return std::make_shared<FilterTables>(FilterTables{std::move(plan), std::move(response)});
}

std::shared_ptr<Stage> filter_stage(std::shared_ptr<const FilterTables> tables, std::shared_ptr<RepairCount> repairs) {
  return std::make_shared<FilterStage>(std::move(tables), std::move(repairs));
}

}  // namespace voxray
