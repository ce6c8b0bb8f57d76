#include "backend/plain_plans.hpp"

#include <algorithm>

#include "backend/common/adjoint_functors.hpp"
#include "backend/common/plain_projection.hpp"
#include "backend/device_rays.hpp"
#include "core/ranges.hpp"

namespace voxray {
namespace {

/// A scene on a device.
class Setup {
 public:
  Setup(Queue& queue, const Scene& scene, Sampling sampling)
      : rays_(queue, scene), anchor_(scene.anchor), sampling_(sampling) {}

  plain::Rays rays(Range views) const { return rays_.from(views.begin); }
  bool voxel_driven() const { return sampling_.kind == Sampling::Kind::voxel_driven; }

  /// Maps `Functor<T, Model>` over the elements of `to`.
  template <template <class, class> class Functor, class T>
  void map(Queue& queue, ConstArrayView from, Range views, ArrayView to, Write write) const {
    const auto with = [&]<class Model>(Model model) {
      queue.map(to.shape, Functor<T, Model>{from, to, rays(views), model, write == Write::add});
    };
    if (sampling_.kind == Sampling::Kind::joseph)
      with(plain::Joseph{});
    else if (sampling_.kind == Sampling::Kind::interpolated)
      with(plain::Interpolated{anchor_, sampling_.step});
    else
      with(plain::Nearest{{anchor_, sampling_.step}});
  }

 private:
  DeviceRays rays_;
  Vec3 anchor_;
  Sampling sampling_;
};

/// Calls of UprightBackprojectAdjoint whose rows alternate. Eight floats fill a sector of a GPU's cache.
template <class T>
int interleave_for(ConstArrayView projections) {
  if (projections.place.is_host()) return 1;
  return static_cast<int>(std::min<Index>(8, ceil_div(projections.shape[1], UprightBackprojectAdjoint<T>::length)));
}

/// The volume as [y][x][z].
ConstArrayView as_lines(ConstArrayView volume) {
  std::ranges::rotate(volume.shape, volume.shape.begin() + 1);
  std::ranges::rotate(volume.strides, volume.strides.begin() + 1);
  return volume;
}

template <class T>
class PlainProjection final : public Projection {
 public:
  PlainProjection(Queue& queue, const Scene& scene, Sampling sampling)
      : setup_(queue, scene, sampling), single_fan_(scene.single_fan), upright_(scene.kind != SceneClass::general) {}

  void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    if (setup_.voxel_driven())
      queue.map(projections.shape,
                BackprojectAdjoint<T>{volume, projections, setup_.rays(views), single_fan_, write == Write::add});
    else
      setup_.map<plain::Project, T>(queue, volume, views, projections, write);
  }

  void run_stack(Queue& queue, ConstArrayView slices, Range views, ArrayView rows, Write write) override {
    using Sum = UprightBackprojectAdjoint<T>;
    const auto [depth, y, x] = slices.shape;
    if (!setup_.voxel_driven() || !upright_ || depth < Sum::length / 4)
      return Projection::run_stack(queue, slices, views, rows, write);
    const int interleave = interleave_for<T>(rows);
    const Array lines = queue.allocate({y, x, round_up(depth, Index{Sum::length} * interleave)}, dtype_of<T>());
    convert(queue, lines.part(2, {0, depth}), as_lines(slices));
    fill(queue, lines.part(2, {depth, lines.shape[2]}), 0);
    const Sum sum{lines, 0, rows, setup_.rays(views), interleave, single_fan_, write == Write::add, true};
    queue.map(sum.extent(), sum);
  }

 private:
  Setup setup_;
  bool single_fan_, upright_;
};

/// The transpose of voxel-driven back-projection, in an upright scene. It packs as many rows of voxels as fit at a
/// time.
template <class T>
class UprightTranspose final : public Projection {
 public:
  UprightTranspose(Queue& queue, const Scene& scene, Index scratch_bytes)
      : setup_(queue, scene, {}), single_fan_(scene.single_fan) {
    const auto [z, y, x] = scene.volume;
    const Index most = std::clamp<Index>(scratch_bytes / (x * (z + 1) * Index{sizeof(T)}), 1, y);
    lines_ = queue.allocate({most, x, z + 1}, dtype_of<T>());
    fill(queue, lines_.part(2, {z, z + 1}), 0);
  }

  /// A row must be no higher than a few voxels, and there must be enough of both to share the work of a line.
  static bool suits(const Scene& scene) {
    return scene.kind != SceneClass::general && scene.rows >= 4 && scene.volume[0] >= 4 &&
           std::ranges::all_of(scene.poses, [](const Pose& pose) { return std::abs(pose.to_b.z) > 1.0 / 64; });
  }

  void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    volume = as_lines(volume);
    for (const Range ys : split({0, volume.shape[0]}, lines_.shape[0])) {
      const ArrayView lines = lines_.part(0, {0, ys.size()});
      convert(queue, lines.part(2, {0, volume.shape[2]}), volume.part(0, ys));
      const UprightBackprojectAdjoint<T> sum{lines,
                                             ys.begin,
                                             projections,
                                             setup_.rays(views),
                                             interleave_for<T>(projections),
                                             single_fan_,
                                             write == Write::add || ys.begin > 0};
      queue.map(sum.extent(), sum);
    }
  }

 private:
  Setup setup_;
  bool single_fan_;
  Array lines_;
};

template <class T>
class PlainBackprojection final : public Backprojection {
 public:
  PlainBackprojection(Queue& queue, const Scene& scene, Sampling sampling)
      : setup_(queue, scene, sampling), single_fan_(scene.single_fan) {}

  void run(Queue& queue, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    if (setup_.voxel_driven())
      queue.map(volume.shape,
                plain::Backproject<T>{projections, volume, setup_.rays(views), single_fan_, write == Write::add});
    else
      setup_.map<plain::ProjectAdjoint, T>(queue, projections, views, volume, write);
  }

 private:
  Setup setup_;
  bool single_fan_;
};

}  // namespace

std::unique_ptr<Projection> plain_projection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype,
                                             Index scratch_bytes) {
  return with_real(dtype, [&]<class T>(T) -> std::unique_ptr<Projection> {
    if (sampling.kind == Sampling::Kind::voxel_driven && UprightTranspose<T>::suits(scene))
      return std::make_unique<UprightTranspose<T>>(queue, scene, scratch_bytes);
    return std::make_unique<PlainProjection<T>>(queue, scene, sampling);
  });
}

std::unique_ptr<Backprojection> plain_backprojection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype) {
  return with_real(dtype, [&]<class T>(T) -> std::unique_ptr<Backprojection> {
    return std::make_unique<PlainBackprojection<T>>(queue, scene, sampling);
  });
}

}  // namespace voxray
