#include "recon/solve/total_variation.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "recon/solve/method_base.hpp"
#include "recon/solve/weight_rule.hpp"

namespace voxray {
namespace {

/// The primal-dual method of Chambolle and Pock, with their diagonal steps (ICCV 2011). A voxel's step comes from the
/// curvature A'A1, which bounds A'A. The data's dual step starts at 1 and shrinks, which gives the volume momentum.
///
/// Most of the penalty is the upwind form of Chambolle, Levine and Lucier (SIAM J. Imaging Sci. 4, 2011): the length of
/// a voxel's drops to its six neighbours. Each difference is a drop of one voxel only, so three dual volumes are
/// enough.
template <class T>
class TotalVariation final : public MethodBase<T> {
 public:
  TotalVariation(Problem& problem, const SolveOptions& options, double noise)
      : MethodBase<T>(problem),
        ahead_(problem.space.volume()),
        curvature_(problem.space.volume()),
        dual_(problem.space.projections(0)),
        parts_{problem.space.volume(0), problem.space.volume(0), problem.space.volume(0)},
        is_weight_given_(options.tv_weight.has_value()) {
    Queue& queue = this->queue;
    const Array& lengths = problem.projected;
    this->measure_rays(lengths, ahead_);
    const Tally rays = problem.space.moments(lengths, problem.weights);
    const double voxels = std::max(1.0, this->voxels());
    mean_curvature_ = rays.second_sum > 0 ? rays.second_sum / voxels : 1;
    // A voxel's weights in back-projection have a norm of about sqrt(side * their sum).
    const double mean_weight = rays.sum > 0 ? rays.sum / problem.space.moments(lengths).sum : 0;
    rule_ = {noise, std::sqrt(mean_weight * this->side() * rays.sum / voxels), problem.x.shape[0] > 1};
    weight_ = options.tv_weight.value_or(rule_.first());
    negative_weight_ = options.lower ? 0 : rule_.on_negative_values();
    const Vec3 voxel = problem.space.scene().voxel;
    per_ = this->side() * Vec3{1 / voxel.x, 1 / voxel.y, rule_.is_3d ? 1 / voxel.z : 0};
    queue.map(lengths.shape, Multiply<T>{lengths, lengths, this->weights(problem.space.all_views())});
    problem.space.backproject(lengths, problem.space.all_views(), curvature_);
    convert(queue, ahead_, problem.x);
  }

  double iterate() override {
    const Range all = this->space.all_views();
    const double data_step = std::max(least_data_step, 1 / (1 + shrinking * static_cast<double>(done_)));
    this->project(ahead_, all);
    const RelaxResidual<T> relax{this->fit(all), dual_, static_cast<T>(data_step / (1 + data_step))};
    const double misfit = this->queue.reduce(dual_.shape, relax).sum;
    if (WeightRule::is_due(done_)) adapt();
    // Of the inverse of a voxel's step. A field that has far to go would swing about with small steps.
    const double field_share = data_balance * data_step * mean_curvature_ +
                               (level_ > 0 ? std::min(mean_curvature_, weight_balance * weight_ / level_) : 0);
    // The field costs most of the passes over memory, and converges as fast if it moves on every other iteration. That
    // is stable up to the whole of this step.
    if (done_++ % 2 == 0) ascend_field(0.9 * field_share / (4 * dot(per_, per_)));
    this->space.backproject(dual_, all, ahead_);
    this->queue.map(ahead_.shape, DescendVolume<T>{field(), gradient().per, this->x, ahead_, curvature_, this->mask(),
                                                   static_cast<T>(data_step), static_cast<T>(field_share),
                                                   static_cast<T>(negative_weight_), this->bounds});
    return misfit;
  }

  void describe(SolveReport& report) const override {
    report.tv_weight = weight_;
    report.negative_weight = negative_weight_;
  }

 private:
  Field<T> field() const { return {parts_[0], parts_[1], parts_[2]}; }
  Gradient<T> gradient() const {
    return {ahead_, {static_cast<T>(per_.z), static_cast<T>(per_.y), static_cast<T>(per_.x)}};
  }

  /// Sets the weights and the steps by the volume that was just projected.
  void adapt() {
    const Tally values = this->space.moments(ahead_);
    const Tally variation = this->queue.reduce(ahead_.shape, Variation<T>{gradient()});
    const double absolute = variation.second_sum;
    if (!(absolute > 0)) return;
    level_ = values.second_sum / absolute;
    const double before = std::exchange(negative_part_, (1 - values.sum / absolute) / 2);
    if (WeightRule::shows_negative_matter(negative_part_, before, done_)) negative_weight_ = 0;
    if (is_weight_given_) return;
    const Tally left = this->queue.reduce(dual_.shape, MisfitInShadow<T>{this->fit(this->space.all_views())});
    if (left.second_sum > 0)
      weight_ = rule_.next(std::sqrt(left.sum / left.second_sum), variation.sum / values.second_sum);
  }

  /// A step along the gradient, cut back to what the penalty allows. Spoils `ahead_`.
  void ascend_field(double step) {
    const auto finite = [](double value) {
      return static_cast<T>(std::min<double>(value, std::numeric_limits<T>::max()));
    };
    const T spared = finite(along_axes * weight_), per_radius = finite(1 / ((1 - along_axes) * weight_));
    this->queue.map(ahead_.shape, AscendField<T>{field(), gradient(), static_cast<T>(step)});
    this->queue.map(ahead_.shape, MeasureField<T>{field(), ahead_, spared, per_radius});
    this->queue.map(ahead_.shape, ShrinkField<T>{field(), ahead_, spared});
  }

  /// The part of the penalty that is the plain sum of the differences. It keeps pores and cracks sharp.
  static constexpr double along_axes = 0.2;
  // These change only how fast the method converges.
  static constexpr double shrinking = 0.4, least_data_step = 0.02, data_balance = 0.25, weight_balance = 20;

  Array ahead_, curvature_, dual_;
  std::array<Array, 3> parts_;
  Vec3 per_;  ///< The voxel's shortest side over each of its sides.
  WeightRule rule_;
  bool is_weight_given_;
  double weight_ = 0, negative_weight_ = 0, mean_curvature_ = 0;
  double negative_part_ = 0;  ///< Of the volume's absolute sum.
  double level_ = 0;          ///< The typical size of a value in the object, once it is known.
  Index done_ = 0;
};

}  // namespace

std::unique_ptr<Solver> start_total_variation(Problem& problem, const SolveOptions& options, Noise noise) {
  return with_real(problem.x.dtype, [&]<class T>(T) -> std::unique_ptr<Solver> {
    return std::make_unique<TotalVariation<T>>(problem, options, noise.roughness);
  });
}

}  // namespace voxray
