#include "voxray/geometry.hpp"

#include "bindings.hpp"
#include "voxray/grid.hpp"

namespace voxray::python {
namespace {

using Vectors = nb::ndarray<const double, nb::shape<-1, 12>, nb::c_contig, nb::device::cpu>;

Geometry from_vectors(const Vectors& vectors, ImageShape shape, Beam beam, Detector detector) {
  const auto* views = reinterpret_cast<const View*>(vectors.data());
  return Geometry::from_vectors({views, views + vectors.shape(0)}, shape, beam, detector);
}

auto vectors_of(const Geometry& geometry) {
  const std::span<const View> views = geometry.vectors();
  return nb::ndarray<nb::numpy, const double>(&views.front().source.x, {views.size(), 12});
}

void bind_circular(nb::module_& module) {
  nb::class_<Circular>(module, "Circular")
      .def(nb::init<>())
      .def_rw("angles_deg", &Circular::angles_deg)
      .def_rw("shape", &Circular::shape)
      .def_rw("pixel", &Circular::pixel)
      .def_rw("source_to_axis", &Circular::source_to_axis)
      .def_rw("source_to_detector", &Circular::source_to_detector)
      .def_rw("axis_column", &Circular::axis_column)
      .def_rw("central_row", &Circular::central_row)
      .def_rw("axis_roll_deg", &Circular::axis_roll_deg)
      .def_rw("axis_tilt_deg", &Circular::axis_tilt_deg)
      .def_rw("axis_offset", &Circular::axis_offset)
      .def_rw("detector", &Circular::detector);
}

void bind_grid(nb::module_& module) {
  nb::class_<Axes>(module, "Axes")
      .def(nb::init<Vec3, Vec3, Vec3>(), "x"_a, "y"_a, "z"_a)
      .def_ro("x", &Axes::x)
      .def_ro("y", &Axes::y)
      .def_ro("z", &Axes::z);
  nb::class_<Grid>(module, "Grid")
      .def(nb::init<PerAxis<Index, 3>, PerAxis<double, 3>, PerAxis<double, 3>, Axes>(), "shape"_a, "voxel"_a,
           "center"_a, "axes"_a)
      .def_prop_ro("shape", &Grid::shape)
      .def_prop_ro("voxel", &Grid::voxel)
      .def_prop_ro("center", &Grid::center)
      .def_prop_ro("axes", &Grid::axes)
      .def(
          "part", [](const Grid& grid, int axis, Index begin, Index end) { return grid.part(axis, {begin, end}); },
          "axis"_a, "begin"_a, "end"_a);
  module.def("default_grid", default_grid, "geometry"_a, "voxel"_a);
}

}  // namespace

void bind_geometry(nb::module_& module) {
  nb::enum_<Beam>(module, "Beam").value("cone", Beam::cone).value("parallel", Beam::parallel);
  nb::enum_<Detector>(module, "Detector").value("flat", Detector::flat).value("arc", Detector::arc);
  bind_circular(module);
  nb::class_<Geometry>(module, "Geometry")
      .def_static("cone", &Geometry::cone, "scan"_a)
      .def_static("parallel", &Geometry::parallel, "scan"_a)
      .def_static("from_vectors", from_vectors, "vectors"_a, "shape"_a, "beam"_a, "detector"_a)
      .def_prop_ro("beam", &Geometry::beam)
      .def_prop_ro("detector", &Geometry::detector)
      .def_prop_ro("shape", &Geometry::shape)
      .def_prop_ro("vectors", vectors_of)
      .def_prop_ro("circular", &Geometry::circular, nb::rv_policy::copy)
      .def(
          "select", [](const Geometry& geometry, const std::vector<Index>& views) { return geometry.select(views); },
          "views"_a)
      .def("equals", [](const Geometry& a, const Geometry& b) { return a == b; }, "other"_a);
  bind_grid(module);
}

}  // namespace voxray::python
