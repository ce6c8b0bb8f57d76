#include "voxray/phantom.hpp"

#include "bindings.hpp"

namespace voxray::python {
namespace {

template <class Make>
auto numpy_from(const Make& make) {
  return to_numpy(run_released({}, [&](const Execution& /*execution*/) { return make(); }));
}

}  // namespace

void bind_phantom(nb::module_& module) {
  nb::class_<Ellipsoid>(module, "Ellipsoid")
      .def(nb::init<Vec3, Vec3, double, Axes>(), "center"_a, "radii"_a, "attenuation"_a, "axes"_a)
      .def_ro("center", &Ellipsoid::center)
      .def_ro("radii", &Ellipsoid::radii)
      .def_ro("attenuation", &Ellipsoid::attenuation)
      .def_ro("axes", &Ellipsoid::axes);
  module.def("default_phantom", default_phantom, "geometry"_a);
  module.def(
      "project_phantom",
      [](const Phantom& phantom, const Geometry& geometry, DType dtype) {
        return numpy_from([&] { return project_phantom(phantom, geometry, dtype); });
      },
      "phantom"_a, "geometry"_a, "dtype"_a);
  module.def(
      "voxelize",
      [](const Phantom& phantom, const Grid& grid, DType dtype, int samples) {
        return numpy_from([&] { return voxelize(phantom, grid, dtype, samples); });
      },
      "phantom"_a, "grid"_a, "dtype"_a, "samples"_a);
}

}  // namespace voxray::python
