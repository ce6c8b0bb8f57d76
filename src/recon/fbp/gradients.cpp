#include "voxray/gradients.hpp"

#include <utility>

#include "backend/common/adjoint_functors.hpp"
#include "backend/devices.hpp"
#include "recon/arguments.hpp"
#include "recon/fbp/border.hpp"
#include "recon/fbp/filter_plan.hpp"
#include "recon/fbp/gradients.hpp"
#include "stream/pipeline.hpp"

namespace voxray {
namespace {

/// A transposed stage takes and makes whole views.
class WholeViewStage : public Stage {
 public:
  WholeViewStage(Index input_rows, ImageShape output) : input_rows_(input_rows), output_(output) {}
  ImageShape output_shape() const final { return output_; }
  Range rows_needed(Range /*rows*/) const final { return {0, input_rows_}; }

 private:
  Index input_rows_;
  ImageShape output_;
};

class WideningAdjoint final : public WholeViewStage {
 public:
  explicit WideningAdjoint(const Widening& widening)
      : WholeViewStage(widening.shape[0], {widening.rows.size, widening.columns.size}), widening_(widening) {}

  std::unique_ptr<StageRun> start(Queue& /*queue*/, Range /*rows*/, Index /*views*/, DType dtype) const override {
    return run_of([this, dtype](Queue& queue, Range /*views*/, ConstArrayView in, ArrayView out) {
      with_real(dtype, [&]<class T>(T) {
        queue.map(out.shape, ContinueImagesAdjoint<T>{in, widening_.rows, widening_.columns, out});
      });
    });
  }

 private:
  Widening widening_;
};

/// From whole filtered views, or a stack of rows, to the levelled detector.
class FilterAdjoint final : public Stage {
 public:
  explicit FilterAdjoint(FilterPlan plan) : plan_(std::move(plan)), response_(ramp_response(plan_)) {}

  ImageShape output_shape() const override { return plan_.level; }

  Index memory(Range rows, Index views, DType dtype) const override {
    return (3 * rows.size() + 1) * (views + 1) * plan_.period() * size_of(dtype) +
           std::ssize(plan_.fans) * Index{sizeof(Fan) + sizeof(Obliquity<double>)};
  }

  std::unique_ptr<StageRun> start(Queue& queue, Range rows, Index views, DType dtype) const override {
    return with_real(dtype, [&]<class T>(T) { return start_in<T>(queue, rows.size(), views); });
  }

 private:
  template <class T>
  std::unique_ptr<StageRun> start_in(Queue& starter, Index rows, Index most_views) const {
    const Index period = plan_.period();
    const Array fans = upload_bytes<Fan>(starter, plan_.fans), obliquities = upload_as<T>(starter, plan_.obliquities);
    const Array all_weights = starter.allocate({most_views, 1, period}, dtype_of<T>());
    const Array all_work = starter.allocate({most_views, rows, period}, dtype_of<T>());
    // The ramp is even, so it is its own transpose.
    const std::shared_ptr ramp = starter.convolution({most_views * rows, 1, period}, dtype_of<T>(), response_);
    return run_of([=, this](Queue& queue, Range views, ConstArrayView in, ArrayView out) {
      const ArrayView work = all_work.part(0, {0, views.size()}), weights = all_weights.part(0, {0, views.size()});
      convert(queue, work.part(2, {0, in.shape[2]}), in);
      fill(queue, work.part(2, {in.shape[2], period}), 0);
      ramp->run(queue, view_of(static_cast<T*>(work.data), {views.size() * rows, 1, period}, work.place));
      weigh_columns<T>(queue, plan_, fans, views, weights);
      queue.map(out.shape,
                UnpadAndWeigh<T>{work, weights, static_cast<const Obliquity<T>*>(obliquities.data) + views.begin, out,
                                 plan_.layout(), static_cast<T>(plan_.per_column()), plan_.padding != Padding::zero});
    });
  }

  FilterPlan plan_;
  std::vector<double> response_;
};

Footprint covered_by(const Warp<double>& warp, ImageShape level) {
  constexpr int parts = 8;  // On an arc, the edges curve.
  Footprint covered;
  for (int j = 0; j <= parts; ++j)
    for (int i = 0; i <= parts; ++i) {
      const Index row = (level[0] - 1) * j / parts, column = (level[1] - 1) * i / parts;
      const auto move = warp(row, column);
      for (const double slack : {-1, 1}) {
        covered.rows.include(row + move.rows + slack);
        covered.columns.include(column + move.columns + slack);
      }
    }
  return covered;
}

/// From the levelled detector to the real one.
class LevellingAdjoint final : public WholeViewStage {
 public:
  LevellingAdjoint(const FilterPlan& plan, const Geometry& geometry, const Coverage& coverage)
      : WholeViewStage(plan.level[0], {geometry.rows(), geometry.columns()}),
        warps_(plan.warps),
        optics_(optics_of(geometry)) {
    for (Index view = 0; view < geometry.views(); ++view)
      levellings_.push_back({pose_of(geometry, view), coverage.poses[view], covered_by(plan.warps[view], plan.level)});
  }

  Index memory(Range /*rows*/, Index /*views*/, DType /*dtype*/) const override {
    return std::ssize(levellings_) * Index{sizeof(Levelling) + sizeof(Warp<double>)};
  }

  std::unique_ptr<StageRun> start(Queue& starter, Range /*rows*/, Index /*views*/, DType dtype) const override {
    return with_real(dtype, [&]<class T>(T) {
      const Array warps = upload_as<T>(starter, warps_), levellings = upload_bytes<Levelling>(starter, levellings_);
      return run_of([=, this](Queue& queue, Range views, ConstArrayView in, ArrayView out) {
        queue.map(out.shape,
                  ResampleAdjoint<T>{in, static_cast<const Warp<T>*>(warps.data) + views.begin,
                                     static_cast<const Levelling*>(levellings.data) + views.begin, optics_, out});
      });
    });
  }

 private:
  std::vector<Warp<double>> warps_;
  Optics optics_;
  std::vector<Levelling> levellings_;
};

template <class Options>
AdjointPlan with_border(Scene scene, const Options& options, Stages stages, bool rows_alike) {
  if (const auto widening = widen(scene, options.border))
    stages.insert(stages.begin(), std::make_shared<WideningAdjoint>(*widening));
  return {std::move(scene), std::move(stages), rows_alike && options.border == Border::zero, options.precision};
}

}  // namespace

AdjointPlan plan_adjoint(const Geometry& geometry, const Grid& grid, const FbpOptions& options) {
  const Coverage coverage = coverage_of(geometry);
  const FilterPlan plan = plan_filter(geometry, coverage, options);
  Stages stages{std::make_shared<FilterAdjoint>(plan)};
  if (!plan.warps.empty()) stages.push_back(std::make_shared<LevellingAdjoint>(plan, geometry, coverage));
  return with_border(filtered_scene(plan, coverage, grid), options, std::move(stages), plan.treats_rows_alike());
}

AdjointPlan plan_adjoint(const Geometry& geometry, const Grid& grid, const BackprojectOptions& options) {
  return with_border(make_scene(geometry, grid), options, {}, true);
}

void run_adjoint(ConstArrayView volume, const Geometry& geometry, const Grid& grid, const AdjointPlan& plan,
                 ArrayView projections, const Execution& execution) {
  require_volume("volume", volume, grid);
  require_projections("out", projections, geometry);
  require_apart(projections, "volume", volume);
  const Scene& scene = plan.scene;
  const DType dtype = plan.dtype_for(projections.dtype);
  if (plan.stages.empty()) {
    run_projection(*array_source(volume), scene, {}, dtype, *array_sink(projections), execution);
    return;
  }
  const auto queue = device_at(volume.place).queue(execution.stream);
  const Array spread = queue->allocate({scene.views(), scene.rows, scene.columns}, dtype);
  if (!execution.stream) queue->finish();
  run_projection(*array_source(volume), scene, {}, dtype, *array_sink(spread), execution);
  run_stages({array_source(spread), plan.stages}, {0, projections.shape[1]}, dtype, *array_sink(projections),
             execution);
}

void fbp_adjoint(ConstArrayView volume, const Geometry& geometry, const Grid& grid, ArrayView projections,
                 const FbpOptions& options, const Execution& execution) {
  run_adjoint(volume, geometry, grid, plan_adjoint(geometry, grid, options), projections, execution);
}

void backproject_adjoint(ConstArrayView volume, const Geometry& geometry, const Grid& grid, ArrayView projections,
                         const BackprojectOptions& options, const Execution& execution) {
  run_adjoint(volume, geometry, grid, plan_adjoint(geometry, grid, options), projections, execution);
}

}  // namespace voxray
