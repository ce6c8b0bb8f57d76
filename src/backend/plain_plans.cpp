#include "backend/plain_plans.hpp"

#include "backend/common/adjoint_functors.hpp"
#include "backend/common/plain_projection.hpp"

namespace voxray {
namespace {

/// A scene on a device.
class Setup {
 public:
  Setup(Queue& queue, const Scene& scene, Sampling sampling)
      : poses_(upload_bytes(queue, std::span<const Pose>(scene.poses))),
        optics_(scene.optics),
        voxel_(scene.voxel),
        anchor_(scene.anchor),
        sampling_(sampling) {}

  plain::Rays rays(Range views) const { return {static_cast<const Pose*>(poses_.data) + views.begin, optics_, voxel_}; }
  bool voxel_driven() const { return sampling_.kind == Sampling::Kind::voxel_driven; }

  /// Maps `Functor<T, Model>` over the elements of `to`.
  template <template <class, class> class Functor, class T>
  void map(Queue& queue, ConstArrayView from, Range views, ArrayView to, Write write) const {
    const auto with = [&]<class Model>(Model model) {
      queue.map(to.shape, Functor<T, Model>{from, to, rays(views), model, write == Write::add});
    };
    if (sampling_.kind == Sampling::Kind::joseph)
      with(plain::Joseph{});
    else
      with(plain::Interpolated{anchor_, sampling_.step});
  }

 private:
  Array poses_;
  Optics optics_;
  Vec3 voxel_, anchor_;
  Sampling sampling_;
};

template <class T>
class PlainProjection final : public Projection {
 public:
  PlainProjection(Queue& queue, const Scene& scene, Sampling sampling)
      : setup_(queue, scene, sampling), single_fan_(scene.single_fan) {}

  void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    if (setup_.voxel_driven())
      queue.map(projections.shape,
                BackprojectAdjoint<T>{volume, projections, setup_.rays(views), single_fan_, write == Write::add});
    else
      setup_.map<plain::Project, T>(queue, volume, views, projections, write);
  }

 private:
  Setup setup_;
  bool single_fan_;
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

std::unique_ptr<Projection> plain_projection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype) {
  return with_real(dtype, [&]<class T>(T) -> std::unique_ptr<Projection> {
    return std::make_unique<PlainProjection<T>>(queue, scene, sampling);
  });
}

std::unique_ptr<Backprojection> plain_backprojection(Queue& queue, const Scene& scene, Sampling sampling, DType dtype) {
  return with_real(dtype, [&]<class T>(T) -> std::unique_ptr<Backprojection> {
    return std::make_unique<PlainBackprojection<T>>(queue, scene, sampling);
  });
}

}  // namespace voxray
