#include "recon/solve/methods.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "recon/solve/method_base.hpp"
#include "recon/solve/total_variation.hpp"

namespace voxray {
namespace {

/// SIRT, SART and MLEM: x += step * A'(a residual), a subset at a time. A voxel's step is the inverse of the largest of
/// its column sums in any subset. That is safe in all of them (Byrne's rescaled block iteration, IEEE Trans. Image
/// Processing 7, 1998), and takes one volume where a step for each subset would take many.
template <class T>
class BlockIterative : public MethodBase<T> {
 public:
  double iterate() override {
    double misfit = 0;
    for (const Range views : this->problem.subsets) {
      this->project(this->x, views);
      const PendingTally part = make_residual(views);
      this->space.backproject(this->projected, views, correction_);
      this->queue.map(this->x.shape, Correct<T>{this->x, step_, correction_, constant, proportional, this->bounds});
      misfit += part().sum;
    }
    return misfit;
  }

 protected:
  /// Column sums count as at least `least_sum` times their mean.
  BlockIterative(Problem& problem, double least_sum)
      : MethodBase<T>(problem), step_(problem.space.volume(0)), correction_(problem.space.volume()) {
    Queue& queue = this->queue;
    if (!problem.weights.data) fill(queue, problem.projected, 1);
    for (const Range views : problem.subsets) {
      problem.space.backproject(problem.weights.data ? problem.weights : problem.projected, views, correction_);
      queue.map(step_.shape, Maximum<T>{step_, correction_});
    }
    const double mean = problem.space.moments(step_).sum / static_cast<double>(count(step_.shape));
    const auto nothing = static_cast<T>(1e-6 * mean), least = std::max(nothing, static_cast<T>(least_sum * mean));
    queue.map(step_.shape, Invert<T>{step_, this->mask(), least, nothing});
  }

  /// Turns the projections of these views into what is back-projected, and returns their misfit.
  virtual PendingTally make_residual(Range views) = 0;
  const Array& steps() const { return step_; }
  const Array& spare() const { return correction_; }

  T constant = 0, proportional = 0;

 private:
  Array step_, correction_;
};

template <class T>
class Sart final : public BlockIterative<T> {
 public:
  Sart(Problem& problem, double relaxation) : BlockIterative<T>(problem, 0), gain_(problem.space.projections()) {
    this->constant = static_cast<T>(relaxation);
    this->measure_rays(gain_, this->spare());
    // A ray that only grazes the grid would turn its noise into a bright corner.
    this->queue.map(gain_.shape,
                    Invert<T>{gain_, problem.space.or_ones(problem.weights), static_cast<T>(this->side() / 2), 0});
  }

 private:
  PendingTally make_residual(Range views) override {
    return this->queue.start_reduction(this->shape_of(views),
                                       ScaledResidual<T>{this->fit(views), gain_.part(0, views)});
  }

  Array gain_;
};

/// A voxel that rays only graze takes short steps, or it would grow without bound to explain their noise.
template <class T>
class Mlem final : public BlockIterative<T> {
 public:
  Mlem(Problem& problem, const SolveOptions& options, double noise) : BlockIterative<T>(problem, 0.05) {
    Queue& queue = this->queue;
    this->proportional = 1;
    this->measure_rays(problem.projected, this->spare());
    const Tally data = problem.space.moments(problem.data, problem.weights);
    const Tally lengths = problem.space.moments(problem.projected, problem.weights);
    const double mean = lengths.sum > 0 && data.second_sum > 0 ? std::sqrt(data.second_sum / lengths.second_sum) : 0;
    // Zero would stay zero for ever, and numbers close to it are slow.
    const auto floor = [&](double part) {
      return std::min(this->bounds.upper, std::max(this->bounds.lower, static_cast<T>(part * mean)));
    };
    fill(queue, this->x.part(0, problem.flat), mean);
    if (!options.initial) {
      queue.map(this->x.shape, Constrain<T>{this->x, this->mask(), {floor(0.02), this->bounds.upper}});
      queue.map(this->x.shape, Blank<T>{this->x, this->steps()});  // Where no ray goes.
    }
    this->bounds.lower = floor(1e-9);
    queue.map(this->x.shape, Constrain<T>{this->x, this->mask(), this->bounds});
    problem.starts_at_zero = false;
    // Noise in the air would be a vast ratio, and biased if cut off at zero. A background on both sides tames it (the
    // shifted Poisson model). The fast adjoint always needs one: it gives voxels a share of rays that they are not in.
    const Tally unweighted = problem.weights.data ? problem.space.moments(problem.data) : data;
    const double typical = std::sqrt(unweighted.second_sum / static_cast<double>(count(problem.data.shape)));
    const bool fast = problem.space.options().adjoint == Adjoint::fast;
    const double background = std::max(unweighted.low < 0 || fast ? 3 * noise : 0, (fast ? 0.03 : 1e-5) * typical);
    background_ = std::max(static_cast<T>(background), std::numeric_limits<T>::min());
  }

 private:
  PendingTally make_residual(Range views) override {
    return this->queue.start_reduction(this->shape_of(views), RelativeResidual<T>{this->fit(views), background_});
  }

  T background_;
};

/// Each step is the exact minimum along its direction, so the residual never grows: not with the fast adjoint, and not
/// after rounding has spoilt the conjugacy. With bounds, the direction is cut to what a step of `reach_` could follow.
template <class T>
class Cgls final : public MethodBase<T> {
 public:
  explicit Cgls(Problem& problem, bool steady = false)
      : MethodBase<T>(problem),
        steady_(steady),
        residual_(problem.data),
        descent_(problem.space.volume()),
        direction_(problem.space.volume(0)) {
    this->project(this->x, all_);
    add_to(this->queue, residual_, -1, this->projected);
    misfit_ = measure();
  }

  double iterate() override {
    Queue& queue = this->queue;
    const Shape &volume = this->x.shape, &views = residual_.shape;
    const bool weighted = this->problem.weights.data;
    if (weighted) queue.map(views, Multiply<T>{this->projected, residual_, this->weights(all_)});
    this->space.backproject(weighted ? this->projected : residual_, all_, descent_);
    if (steady_) keep_at_right_angles();
    if (bounded_ && reach_ == 0) reach_ = 4 * misfit_ / this->space.moments(descent_).second_sum;
    const Feasible<T> feasible{this->x, this->mask(), this->bounds,
                               static_cast<T>(reach_ > 0 && reach_ < HUGE_VAL ? 1 / reach_ : 1)};
    const double slope = queue.reduce(volume, FeasibleDescent<T>{feasible, descent_}).sum;
    queue.map(volume,
              Conjugate<T>{feasible, descent_, direction_, static_cast<T>(last_slope_ > 0 ? slope / last_slope_ : 0)});
    this->space.project(direction_, all_, this->projected);
    const Tally along = queue.reduce(views, Products<T>{this->projected, residual_, this->weights(all_)});
    if (!std::isfinite(slope + along.second_sum)) return NAN;
    const double best = along.sum > 0 ? along.sum / along.second_sum : 0;
    const double step = bounded_ ? std::min(best, reach_) : best;
    last_slope_ = step > 0 ? slope : 0;
    if (step == 0) return misfit_;
    reach_ = 4 * best;  // Steps vary, and one that is cut short costs the conjugacy.
    add_to(this->queue, this->x, step, direction_);
    if (bounded_) queue.map(volume, Constrain<T>{this->x, this->mask(), this->bounds});
    add_to(this->queue, residual_, -step, this->projected);
    return misfit_ = measure();
  }

 private:
  double measure() { return this->space.moments(residual_, this->problem.weights).second_sum; }

  /// Takes out of the descent what rounding has let back in of the earlier ones.
  void keep_at_right_angles() {
    for (const Array& earlier : descents_) {
      const Tally along = this->queue.reduce(earlier.shape, Products<T>{earlier, descent_, this->space.or_ones()});
      if (along.second_sum > 0) add_to(this->queue, descent_, -along.sum / along.second_sum, earlier);
    }
    convert(this->queue, descents_.emplace_back(this->space.volume()), descent_);
  }

  const bool steady_;
  std::vector<Array> descents_;
  const Range all_ = this->space.all_views();
  const bool bounded_ = std::isfinite(this->bounds.lower) || std::isfinite(this->bounds.upper);
  Array residual_, descent_, direction_;
  double misfit_ = 0, last_slope_ = 0, reach_ = 0;
};

}  // namespace

MethodInfo info_of(Method method) {
  constexpr std::array<MethodInfo, 5> methods{{{"sirt", 100, 2, {3, 3}},
                                               {"sart", 10, 2, {3, 3}},
                                               {"cgls", 20, 1, {3, 2}},
                                               {"mlem", 10, 2, {3, 2}},
                                               {"tv", 100, 2, {6, 3}}}};
  return methods.at(static_cast<std::size_t>(method));
}

Workspace::Needs needs_of(const SolveOptions& options, Margins margins) {
  Workspace::Needs needs = info_of(options.method).needs;
  if (options.mask) ++needs.volumes;
  if (options.weights || margins.drop_rays()) ++needs.projections;
  return needs;
}

std::unique_ptr<Solver> start_steady_cgls(Problem& problem) { return std::make_unique<Cgls<float>>(problem, true); }

std::unique_ptr<Solver> start_solver(Problem& problem, const SolveOptions& options, Noise noise) {
  return with_real(problem.x.dtype, [&]<class T>(T) -> std::unique_ptr<Solver> {
    switch (options.method) {
      case Method::cgls: return std::make_unique<Cgls<T>>(problem);
      case Method::mlem: return std::make_unique<Mlem<T>>(problem, options, noise.deviation);
      case Method::tv: return start_total_variation(problem, options, noise);
      default: return std::make_unique<Sart<T>>(problem, options.relaxation);
    }
  });
}

}  // namespace voxray
