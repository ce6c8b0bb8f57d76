#include "recon/projector/pair.hpp"

#include <algorithm>
#include <utility>

#include "backend/common/vector_functors.hpp"
#include "recon/arguments.hpp"

namespace voxray {
namespace {

template <class T>
RayMetric<T> metric_of(const Scene& scene, const Pose& pose, Range rows) {
  // Every column of an arc is as far from the source as the next, and so is every row of a stack.
  const Vec3 u = scene.optics == Optics::arc ? Vec3{} : pose.u * scene.voxel;
  const Vec3 v = rows.size() == 1 ? Vec3{} : pose.v * scene.voxel;
  const Vec3 w = (pose.w + (static_cast<double>(rows.begin) - pose.row0) * pose.v) * scene.voxel;
  const auto product = [](Vec3 a, Vec3 b) { return static_cast<T>(dot(a, b)); };
  return {product(u, u),
          product(v, v),
          product(w, w),
          product(u, v),
          product(u, w),
          product(v, w),
          static_cast<T>(pose.column0)};
}

class LengthWeighting final : public Stage {
 public:
  explicit LengthWeighting(Scene scene) : scene_(std::move(scene)) {}

  ImageShape output_shape() const override { return {scene_.rows, scene_.columns}; }

  Index memory(Range /*rows*/, Index /*views*/, DType dtype) const override {
    return scene_.views() * with_real(dtype, []<class T>(T) { return Index{sizeof(RayMetric<T>)}; });
  }

  std::unique_ptr<StageRun> start(Queue& queue, Range rows, Index /*views*/, DType dtype) const override {
    return with_real(dtype, [&]<class T>(T) {
      std::vector<RayMetric<T>> metrics;
      metrics.reserve(scene_.poses.size());
      for (const Pose& pose : scene_.poses) metrics.push_back(metric_of<T>(scene_, pose, rows));
      return run_of([table = upload_bytes<RayMetric<T>>(queue, metrics)](Queue& on, Range views, ConstArrayView in,
                                                                         ArrayView out) {
        on.map(out.shape, WeighByLength<T>{out, in, static_cast<const RayMetric<T>*>(table.data) + views.begin});
      });
    });
  }

 private:
  Scene scene_;
};

/// The exact transpose gives a voxel the sample where it lands, times the length in mm of all the rays within it. With
/// r the ray to a pixel, that pixel's rays fill a volume of |det(u, v, w)| depth^2 for each length |r| of theirs. So
/// the factor is |r| / (|det(u, v, w)| depth^2), in voxels; in a plane, the determinant and the depth lose a dimension.
Scene scaled_to_match(Scene scene) {
  const bool planar = is_planar(scene);
  scene.single_fan = planar && scene.optics != Optics::parallel;
  for (Pose& pose : scene.poses) {
    pose.weight = 1 / std::abs(dot(cross(pose.u, pose.w), planar ? Vec3{0, 0, 1} : pose.v));
    if (scene.optics == Optics::arc) pose.weight *= pose.arc_pitch;
    if (scene.optics == Optics::parallel) pose.weight *= norm(pose.w * scene.voxel);
  }
  return scene;
}

}  // namespace

Sampling sampling_of(const ProjectorOptions& options) {
  using enum Sampling::Kind;
  return {options.model == Model::joseph    ? joseph
          : options.model == Model::nearest ? nearest
                                            : interpolated,
          options.step};
}

Pair::Pair(Scene forward_scene, const ProjectorOptions& options)
    : scene(std::move(forward_scene)),
      back_scene(options.adjoint == Adjoint::fast ? scaled_to_match(scene) : scene),
      sampling(sampling_of(options)),
      back_sampling(options.adjoint == Adjoint::fast ? Sampling{Sampling::Kind::voxel_driven} : sampling) {
  if (options.adjoint == Adjoint::fast && scene.optics != Optics::parallel)
    weighting = std::make_shared<LengthWeighting>(scene);
}

void Pair::project(ConstArrayView volume, ArrayView views, const Execution& execution) const {
  run_projection(*array_source(volume), scene, sampling, working_type(views.dtype), *array_sink(views), execution);
}

void Pair::backproject(ConstArrayView views, ArrayView volume, const Execution& execution) const {
  run_backprojection({array_source(views), weighting ? Stages{weighting} : Stages{}}, back_scene, back_sampling,
                     working_type(volume.dtype), *array_sink(volume), execution);
}

}  // namespace voxray
