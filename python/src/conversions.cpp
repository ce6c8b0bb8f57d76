#include "voxray/conversions.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>

#include "bindings.hpp"

namespace nanobind::detail {

template <class T>
struct type_caster<voxray::PerView<T>> : list_caster<voxray::PerView<T>, T> {};

}  // namespace nanobind::detail

namespace voxray::python {
namespace {

/// Python hands over rows of doubles in the layout of the library's own structs.
template <class T>
using Rows = nb::ndarray<const double, nb::shape<-1, sizeof(T) / sizeof(double)>, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> span_of(const Rows<T>& rows) {
  return {reinterpret_cast<const T*>(rows.data()), rows.shape(0)};
}

void bind_motions(nb::module_& module) {
  module.def(
      "transformed",
      [](const Geometry& geometry, const Rows<Rigid>& motions) {
        return transformed(geometry, span_of<Rigid>(motions));
      },
      "geometry"_a, "motions"_a);
  module.def(
      "shifted",
      [](const Geometry& geometry, const Rows<Shift>& shifts) { return shifted(geometry, span_of<Shift>(shifts)); },
      "geometry"_a, "shifts"_a);
  module.def("helical", helical, "scan"_a, "pitch"_a, "beam"_a);
  module.def("to_matrices", to_matrices, "geometry"_a);
  module.def(
      "from_matrices",
      [](const Rows<ProjectionMatrix>& matrices, ImageShape shape, std::optional<double> pitch) {
        return from_matrices(span_of<ProjectionMatrix>(matrices), shape, pitch);
      },
      "matrices"_a, "shape"_a, "column_pitch"_a);
  module.def(
      "from_planar_matrices",
      [](const Rows<ProjectionMatrix2d>& matrices, Index columns, std::optional<double> pitch) {
        return from_matrices(span_of<ProjectionMatrix2d>(matrices), columns, pitch);
      },
      "matrices"_a, "columns"_a, "column_pitch"_a);
}

void bind_astra(nb::module_& module) {
  nb::class_<AstraProjection>(module, "AstraProjection")
      .def(nb::init<>())
      .def_rw("type", &AstraProjection::type)
      .def_rw("shape", &AstraProjection::shape)
      .def_rw("spacing", &AstraProjection::spacing)
      .def_rw("angles", &AstraProjection::angles)
      .def_rw("origin_source", &AstraProjection::origin_source)
      .def_rw("origin_detector", &AstraProjection::origin_detector)
      .def_rw("vectors", &AstraProjection::vectors);
  nb::class_<AstraVolume>(module, "AstraVolume")
      .def(nb::init<>())
      .def_rw("shape", &AstraVolume::shape)
      .def_rw("window_min", &AstraVolume::window_min)
      .def_rw("window_max", &AstraVolume::window_max)
      .def_rw("planar", &AstraVolume::planar);
  module.def("from_astra", nb::overload_cast<const AstraProjection&>(from_astra), "projection"_a);
  module.def("from_astra", nb::overload_cast<const AstraVolume&>(from_astra), "volume"_a);
}

void bind_tigre(nb::module_& module) {
  nb::class_<TigreParameters>(module, "TigreParameters")
      .def(nb::init<>())
      .def_rw("mode", &TigreParameters::mode)
      .def_rw("DSD", &TigreParameters::dsd)
      .def_rw("DSO", &TigreParameters::dso)
      .def_rw("nDetector", &TigreParameters::n_detector)
      .def_rw("dDetector", &TigreParameters::d_detector)
      .def_rw("nVoxel", &TigreParameters::n_voxel)
      .def_rw("dVoxel", &TigreParameters::d_voxel)
      .def_rw("angles", &TigreParameters::angles)
      .def_rw("offOrigin", &TigreParameters::off_origin)
      .def_rw("offDetector", &TigreParameters::off_detector)
      .def_rw("rotDetector", &TigreParameters::rot_detector)
      .def_rw("COR", &TigreParameters::cor);
  module.def("from_tigre", from_tigre, "tigre"_a);
}

void bind_mirt(nb::module_& module) {
  nb::class_<MirtParameters>(module, "MirtParameters")
      .def(nb::init<>())
      .def_rw("ns", &MirtParameters::ns)
      .def_rw("nt", &MirtParameters::nt)
      .def_rw("na", &MirtParameters::na)
      .def_rw("ds", &MirtParameters::ds)
      .def_rw("dt", &MirtParameters::dt)
      .def_rw("offset_s", &MirtParameters::offset_s)
      .def_rw("offset_t", &MirtParameters::offset_t)
      .def_rw("dso", &MirtParameters::dso)
      .def_rw("dsd", &MirtParameters::dsd)
      .def_rw("dfs", &MirtParameters::dfs)
      .def_rw("orbit", &MirtParameters::orbit_deg)
      .def_rw("orbit_start", &MirtParameters::orbit_start_deg)
      .def_rw("ad", &MirtParameters::angles_deg)
      .def_rw("source_zs", &MirtParameters::source_zs)
      .def_rw("nx", &MirtParameters::nx)
      .def_rw("ny", &MirtParameters::ny)
      .def_rw("nz", &MirtParameters::nz)
      .def_rw("dx", &MirtParameters::dx)
      .def_rw("dy", &MirtParameters::dy)
      .def_rw("dz", &MirtParameters::dz)
      .def_rw("offset_x", &MirtParameters::offset_x)
      .def_rw("offset_y", &MirtParameters::offset_y)
      .def_rw("offset_z", &MirtParameters::offset_z);
  module.def("from_mirt", from_mirt, "mirt"_a);
}

void bind_ufo(nb::module_& module) {
  nb::class_<UfoRegion>(module, "UfoRegion").def(nb::init<double, double, double>(), "start"_a, "stop"_a, "step"_a);
  nb::class_<UfoParameters>(module, "UfoParameters")
      .def(nb::init<>())
      .def_rw("shape", &UfoParameters::shape)
      .def_rw("num_projections", &UfoParameters::views)
      .def_rw("overall_angle", &UfoParameters::overall_angle)
      .def_rw("pixel", &UfoParameters::pixel)
      .def_rw("x_region", &UfoParameters::x_region)
      .def_rw("y_region", &UfoParameters::y_region)
      .def_rw("region", &UfoParameters::z_region)
      .def(
          "set",
          [](UfoParameters& ufo, std::string_view name, std::vector<double> values) { ufo[name] = std::move(values); },
          "name"_a, "values"_a);
  module.def("from_ufo", from_ufo, "ufo"_a);
}

}  // namespace

void bind_conversions(nb::module_& module) {
  nb::class_<Setup>(module, "Setup").def_ro("geometry", &Setup::geometry).def_ro("grid", &Setup::grid);
  bind_motions(module);
  bind_astra(module);
  bind_tigre(module);
  bind_mirt(module);
  bind_ufo(module);
  module.def(
      "from_rtk",
      [](const std::filesystem::path& file, ImageShape shape, PerAxis<double, 2> spacing,
         std::optional<std::array<double, 2>> origin) { return from_rtk(read_rtk(file), {shape, spacing, origin}); },
      "file"_a, "shape"_a, "spacing"_a, "origin"_a);
}

}  // namespace voxray::python
