#include "voxray/align.hpp"

#include "bindings.hpp"

namespace voxray::python {
namespace {

Alignment align_array(const Tensor& in, const Geometry& geometry, const AlignOptions& options,
                      const Execution& limits) {
  const ArrayView data = only_item(in, "line_integrals", 1);
  return run_released(limits, [&](const Execution& execution) { return align(data, geometry, options, execution); });
}

}  // namespace

void bind_align(nb::module_& module) {
  nb::class_<AlignOptions>(module, "AlignOptions")
      .def(nb::init<>())
      .def_rw("axis_column", &AlignOptions::axis_column)
      .def_rw("axis_roll", &AlignOptions::axis_roll)
      .def_rw("direction", &AlignOptions::direction)
      .def_rw("axis_tilt", &AlignOptions::axis_tilt);
  nb::enum_<Sense>(module, "Sense")
      .value("assumed", Sense::assumed)
      .value("confirmed", Sense::confirmed)
      .value("reversed", Sense::reversed);
  nb::class_<Alignment>(module, "Alignment")
      .def_ro("geometry", &Alignment::geometry, nb::rv_policy::copy)
      .def_ro("found_axis_column", &Alignment::found_axis_column)
      .def_ro("found_axis_roll", &Alignment::found_axis_roll)
      .def_ro("found_axis_tilt", &Alignment::found_axis_tilt)
      .def_ro("sense", &Alignment::sense);
  module.def("align", align_array, "line_integrals"_a, "geometry"_a, "options"_a, "execution"_a);
}

}  // namespace voxray::python
