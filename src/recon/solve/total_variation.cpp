#include "recon/solve/total_variation.hpp"

#include <algorithm>
#include <limits>

#include "recon/solve/method_base.hpp"
#include "recon/solve/weight_rule.hpp"

namespace voxray {
namespace {

/// The primal-dual method of Chambolle and Pock, with their diagonal steps (ICCV 2011). A voxel's step comes from the
/// curvature A'A1, which bounds A'A. The data's dual step starts at 1 and shrinks, which gives the volume momentum.
template <class T>
class TotalVariation final : public MethodBase<T> {
 public:
  TotalVariation(Problem& problem, std::optional<double> weight, double noise)
      : MethodBase<T>(problem),
        ahead_(problem.space.volume()),
        curvature_(problem.space.volume()),
        dual_(problem.space.projections(0)),
        parts_{problem.space.volume(0), problem.space.volume(0), problem.space.volume(0)} {
    Queue& queue = this->queue;
    const Array& lengths = problem.projected;
    this->measure_rays(lengths, ahead_);
    const Tally rays = problem.space.moments(lengths, problem.weights);
    const double voxels = std::max(1.0, this->voxels());
    mean_curvature_ = rays.second_sum > 0 ? rays.second_sum / voxels : 1;
    // A voxel's weights in back-projection have a norm of about sqrt(side * their sum).
    const double mean_weight = rays.sum > 0 ? rays.sum / problem.space.moments(lengths).sum : 0;
    if (!weight) rule_ = {noise, std::sqrt(mean_weight * this->side() * rays.sum / voxels), problem.x.shape[0] > 1};
    weight_ = weight ? *weight : rule_->first();
    queue.map(lengths.shape, Multiply<T>{lengths, lengths, this->weights(problem.space.all_views())});
    problem.space.backproject(lengths, problem.space.all_views(), curvature_);
    convert(queue, ahead_, problem.x);
  }

  double iterate() override {
    const Range all = this->space.all_views();
    const Vec3 voxel = this->space.scene().voxel;
    const Vec3 per = this->side() * Vec3{1 / voxel.x, 1 / voxel.y, this->x.shape[0] > 1 ? 1 / voxel.z : 0};
    const Gradient<T> gradient{ahead_, {static_cast<T>(per.z), static_cast<T>(per.y), static_cast<T>(per.x)}};
    const Field<T> field{parts_[0], parts_[1], parts_[2]};
    const double data_step = std::max(least_data_step, 1 / (1 + shrinking * static_cast<double>(done_)));
    const double field_share = field_balance * data_step * mean_curvature_;  // Of the inverse of a voxel's step.
    this->project(ahead_, all);
    const RelaxResidual<T> relax{this->fit(all), dual_, static_cast<T>(data_step / (1 + data_step))};
    const double misfit = this->queue.reduce(dual_.shape, relax).sum;
    if (rule_ && WeightRule::is_due(done_)) {
      const Tally variation = this->queue.reduce(ahead_.shape, Variation<T>{gradient});
      const Tally left = this->queue.reduce(dual_.shape, MisfitInShadow<T>{this->fit(all)});
      if (variation.second_sum > 0 && left.second_sum > 0)
        weight_ = rule_->next(std::sqrt(left.sum / left.second_sum), variation.sum / variation.second_sum);
    }
    ++done_;
    this->queue.map(ahead_.shape,
                    AscendField<T>{field, gradient, static_cast<T>(field_share / (4 * dot(per, per))),
                                   static_cast<T>(std::min<double>(1 / weight_, std::numeric_limits<T>::max()))});
    this->space.backproject(dual_, all, ahead_);
    this->queue.map(ahead_.shape,
                    DescendVolume<T>{field, gradient.per, this->x, ahead_, curvature_, this->mask(),
                                     static_cast<T>(data_step), static_cast<T>(field_share), this->bounds});
    return misfit;
  }

  void describe(SolveReport& report) const override { report.tv_weight = weight_; }

 private:
  // These change only how fast the method converges.
  static constexpr double shrinking = 0.4, least_data_step = 0.02, field_balance = 1.1;

  Array ahead_, curvature_, dual_;
  std::array<Array, 3> parts_;
  double weight_ = 0, mean_curvature_ = 0;
  std::optional<WeightRule> rule_;  ///< Unless a weight is given.
  Index done_ = 0;
};

}  // namespace

std::unique_ptr<Solver> start_total_variation(Problem& problem, const SolveOptions& options, Noise noise) {
  return with_real(problem.x.dtype, [&]<class T>(T) -> std::unique_ptr<Solver> {
    return std::make_unique<TotalVariation<T>>(problem, options.tv_weight, noise.roughness);
  });
}

}  // namespace voxray
