#include "recon/fbp/filter_stage.hpp"

#include <algorithm>
#include <utility>

namespace voxray {
namespace {

/// Views are filtered in chunks of about this size, which stay in the cache from one pass to the next.
constexpr Index chunk_bytes = Index{16} << 20;

Index chunk_views(const FilterPlan& plan, Range rows, Index views, DType dtype) {
  const Index most = std::max<Index>(1, chunk_bytes / (rows.size() * plan.period() * size_of(dtype)));
  return ceil_div(views, ceil_div(views, most));
}

struct Tables {
  FilterPlan plan;
  std::vector<double> response, padding;
  std::shared_ptr<RepairCount> repairs;
};

template <class T>
class FilterRun final : public StageRun {
  static constexpr DType dtype = dtype_of<T>();

 public:
  FilterRun(Queue& queue, std::shared_ptr<const Tables> tables, Range rows, Index views)
      : tables_(std::move(tables)),
        plan_(tables_->plan),
        rows_(rows),
        first_input_row_(plan_.rows_needed(rows).begin),
        fans_(upload_bytes<Fan>(queue, plan_.fans)),
        obliquities_(upload_as<T>(queue, plan_.obliquities)),
        warps_(upload_as<T>(queue, plan_.warps)),
        padding_(upload_as<T>(queue, tables_->padding)),
        weights_(queue.allocate({views, 1, plan_.level[1]}, dtype)),
        work_(queue.allocate({chunk_views(plan_, rows, views, dtype), rows.size(), plan_.period()}, dtype)),
        ramp_(queue.convolution({work_.shape[0] * rows.size(), 1, plan_.period()}, dtype, tables_->response)) {
    if (!tables_->repairs) return;
    repairs_ = queue.allocate({1, 1, rows.size()}, DType::uint32);
    fill(queue, repairs_, 0);
  }

  void run(Queue& queue, Range views, ConstArrayView in, ArrayView out) override {
    const ArrayView weights = weights_.part(0, {0, views.size()});
    queue.map(weights.shape, WeighColumns<T>{static_cast<const Fan*>(fans_.data) + views.begin, plan_.redundancy,
                                             plan_.arc_pitch != 0, weights});
    for (Index first = 0; first < views.size(); first += work_.shape[0]) {
      const Range chunk{first, std::min(first + work_.shape[0], views.size())};
      const ArrayView work = work_.part(0, {0, chunk.size()});
      if (plan_.warps.empty())
        weigh<false>(queue, views.begin + first, in.part(0, chunk), weights.part(0, chunk), work);
      else
        weigh<true>(queue, views.begin + first, in.part(0, chunk), weights.part(0, chunk), work);
      filter(queue, work, out.part(0, chunk));
    }
    views_done_ += views.size();
    if (tables_->repairs && views_done_ == std::ssize(plan_.fans)) report_repairs(queue);
  }

 private:
  template <bool Resample>
  void weigh(Queue& queue, Index first_view, ConstArrayView in, ConstArrayView weights, ArrayView work) const {
    const ArrayView data = work.part(2, {0, plan_.level[1]});
    const WeighPixels<T, Resample> pixels{
        .in = {in, static_cast<int>(first_input_row_), static_cast<std::uint32_t*>(repairs_.data)},
        .warps = Resample ? static_cast<const Warp<T>*>(warps_.data) + first_view : nullptr,
        .obliquities = static_cast<const Obliquity<T>*>(obliquities_.data) + first_view,
        .weights = weights,
        .out = data,
        .first_row = static_cast<int>(rows_.begin)};
    if (!work.place.is_host()) return queue.map(data.shape, pixels);
    using Runs = WeighRuns<T, Resample>;
    queue.map({data.shape[0], data.shape[1], ceil_div(data.shape[2], Runs::length)}, Runs{pixels});
  }

  void filter(Queue& queue, ArrayView work, ArrayView out) const {
    const auto [views, rows, period] = work.shape;
    const Index columns = plan_.level[1], lead = plan_.lead;
    const T* padding = padding_.as<T>();
    queue.map({views, rows, period - columns},
              PadRows<T>{work.part(2, {0, columns}), padding, padding + period - columns});
    ramp_->run(queue, view_of(static_cast<T*>(work.data), {views * rows, 1, period}, work.place));
    if (lead > 0) convert(queue, out.part(2, {0, lead}), work.part(2, {period - lead, period}));
    convert(queue, out.part(2, {lead, out.shape[2]}), work.part(2, {0, columns + plan_.trail}));
  }

  void report_repairs(Queue& queue) const {
    std::vector<std::uint32_t> counts(rows_.size());
    queue.copy(view_of(counts.data(), repairs_.shape), repairs_);
    tables_->repairs->set(rows_.begin, counts);
  }

  std::shared_ptr<const Tables> tables_;
  const FilterPlan& plan_;
  Range rows_;
  Index first_input_row_, views_done_ = 0;
  Array fans_, obliquities_, warps_, padding_, weights_, work_, repairs_;
  std::unique_ptr<Convolution> ramp_;
};

class FilterStage final : public Stage {
 public:
  explicit FilterStage(Tables tables) : tables_(std::make_shared<Tables>(std::move(tables))) {}

  ImageShape output_shape() const override { return tables_->plan.output_shape(); }
  Range rows_needed(Range rows) const override { return tables_->plan.rows_needed(rows); }

  Index memory(Range rows, Index views, DType dtype) const override {
    if (rows.empty()) return 0;
    const FilterPlan& plan = tables_->plan;
    const Index work = chunk_views(plan, rows, views, dtype) * rows.size() * plan.period();
    const Index per_view = sizeof(Fan) + sizeof(Obliquity<double>) + sizeof(Warp<double>);
    return (3 * work + views * plan.level[1] + 3 * plan.period() + rows.size()) * size_of(dtype) +
           std::ssize(plan.fans) * per_view;
  }

  std::unique_ptr<StageRun> start(Queue& queue, Range rows, Index views, DType dtype) const override {
    return with_real(dtype, [&]<class T>(T) -> std::unique_ptr<StageRun> {
      return std::make_unique<FilterRun<T>>(queue, tables_, rows, views);
    });
  }

 private:
  std::shared_ptr<const Tables> tables_;
};

}  // namespace

std::shared_ptr<Stage> filter_stage(FilterPlan plan, std::shared_ptr<RepairCount> repairs) {
  std::vector<double> response = ramp_response(plan), padding = padding_weights(plan);
  return std::make_shared<FilterStage>(
      Tables{std::move(plan), std::move(response), std::move(padding), std::move(repairs)});
}

}  // namespace voxray
