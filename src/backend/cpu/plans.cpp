// Picks the fastest plan that takes a scene.
#include "backend/cpu/plans.hpp"

#include <functional>
#include <utility>

#include "backend/plain_plans.hpp"
#include "backend/scene_traits.hpp"

namespace voxray::cpu {
namespace {

/// A planar scene, so many times over, as the column plans take it: its slices lie on rows, and no ray rises.
Scene stack_of(Scene scene, Index slices) {
  scene.kind = SceneClass::stacked;
  scene.volume[0] = scene.rows = slices;
  for (Pose& pose : scene.poses) {
    pose.origin.z = pose.row0 = 0;
    pose.v = {};
    pose.to_b = {0, 0, 1};
  }
  return scene;
}

/// A plan for a planar scene, which does a stack with a slice to each lane.
template <class Plan>
class Stacking final : public Plan {
 public:
  /// `for_stack` gets the scene and the scratch memory, and may return null.
  using Maker = std::function<std::unique_ptr<Plan>(const Scene&, Index)>;

  Stacking(Scene scene, std::unique_ptr<Plan> single, Maker for_stack)
      : scene_(std::move(scene)), single_(std::move(single)), for_stack_(std::move(for_stack)) {}

  void run(Queue& queue, ConstArrayView in, Range views, ArrayView out, Write write) override {
    single_->run(queue, in, views, out, write);
  }

  void run_stack(Queue& queue, ConstArrayView in, Range views, ArrayView out, Write write) override {
    const Index slices = in.shape[std::is_same_v<Plan, Projection> ? 0 : 1];
    if (std::exchange(slices_, slices) != slices) {
      stack_ = nullptr;
      if (slices >= least_stack) stack_ = for_stack_(stack_of(scene_, slices), 2 * in.bytes());
    }
    stack_ ? stack_->run(queue, in, views, out, write) : single_->run_stack(queue, in, views, out, write);
  }

 private:
  static constexpr Index least_stack = 4;

  Scene scene_;
  std::unique_ptr<Plan> single_, stack_;
  Maker for_stack_;
  Index slices_ = 0;
};

/// `by_columns` where it takes the scene, and `otherwise` where not.
template <class Plan, class Otherwise>
std::unique_ptr<Plan> best_of(const Scene& scene, Sampling sampling, DType dtype, Index scratch_bytes,
                              const typename Stacking<Plan>::Maker& by_columns, const Otherwise& otherwise) {
  const bool tuned = sampling.kind == Sampling::Kind::voxel_driven || sampling.kind == Sampling::Kind::joseph;
  if (!tuned || dtype != DType::float32) return otherwise();
  std::unique_ptr<Plan> plan = by_columns(scene, scratch_bytes);
  if (!plan) plan = otherwise();
  if (!is_planar(scene) || scene.kind == SceneClass::general) return plan;
  return std::make_unique<Stacking<Plan>>(scene, std::move(plan), by_columns);
}

bool follows_rays(Sampling sampling) {
  return sampling.kind == Sampling::Kind::joseph || sampling.kind == Sampling::Kind::interpolated;
}

}  // namespace

std::unique_ptr<Projection> projection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype,
                                       Index scratch_bytes) {
  const auto by_columns = sampling.kind == Sampling::Kind::joseph ? column_joseph : column_backprojection_adjoint;
  return best_of<Projection>(scene, sampling, dtype, scratch_bytes, by_columns, [&] {
    return follows_rays(sampling) ? ray_projection(scene, sampling, dtype)
                                  : plain_projection(queue, scene, sampling, dtype, scratch_bytes);
  });
}

std::unique_ptr<Backprojection> backprojection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype,
                                               Index views, Index scratch_bytes) {
  const auto by_columns = [views, make = sampling.kind == Sampling::Kind::joseph ? column_joseph_adjoint
                                                                                 : column_backprojection](
                              const Scene& some, Index bytes) { return make(some, views, bytes); };
  return best_of<Backprojection>(scene, sampling, dtype, scratch_bytes, by_columns, [&] {
    if (follows_rays(sampling)) return ray_adjoint(scene, sampling, dtype);
    std::unique_ptr<Backprojection> plan;
    if (sampling.kind == Sampling::Kind::voxel_driven) plan = row_backprojection(scene, dtype, views, scratch_bytes);
    return plan ? std::move(plan) : plain_backprojection(queue, scene, sampling, dtype);
  });
}

}  // namespace voxray::cpu
