#include "voxray/corrections.hpp"

#include "bindings.hpp"

namespace voxray::python {
namespace {

CorrectionReport correct_array(const Tensor& in, const std::optional<Tensor>& flats,
                               const std::optional<Tensor>& flats_after, const std::optional<Tensor>& darks,
                               const Tensor& out, const CorrectionOptions& options, const Execution& limits) {
  const auto reference = [](const std::optional<Tensor>& stack, std::string_view name) {
    return stack ? std::optional<ConstArrayView>(only_item(*stack, name)) : std::nullopt;
  };
  const References references{reference(flats, "flats"), reference(flats_after, "flats_after"),
                              reference(darks, "darks")};
  const ArrayView images = only_item(in, "images", 1), line_integrals = only_item(out, "out", 1);
  require_matching({images}, {line_integrals});
  return run_released(limits, [&](const Execution& execution) {
    return correct(images, references, line_integrals, options, execution);
  });
}

void bind_layout(nb::module_& module) {
  nb::class_<Range>(module, "Range").def(nb::init<Index, Index>(), "begin"_a, "end"_a);
  nb::class_<Region>(module, "Region").def(nb::init<Range, Range>(), "rows"_a, "columns"_a);
  nb::class_<Layout>(module, "Layout")
      .def(nb::init<>())
      .def_rw("rotate_images", &Layout::rotate_deg)
      .def_rw("mirror", &Layout::mirror)
      .def_rw("crop", &Layout::crop)
      .def_rw("bin", &Layout::bin);
  module.def("rotated_shape", rotated_shape, "stored"_a, "layout"_a);
  module.def("corrected_shape", corrected_shape, "stored"_a, "layout"_a);
  module.def("crop_and_bin", crop_and_bin, "geometry"_a, "layout"_a);
}

}  // namespace

void bind_corrections(nb::module_& module) {
  bind_layout(module);
  nb::enum_<Values>(module, "Values")
      .value("counts", Values::counts)
      .value("transmission", Values::transmission)
      .value("line_integrals", Values::line_integrals);
  nb::class_<Paganin>(module, "Paganin")
      .def(nb::init<>())
      .def_rw("propagation_distance", &Paganin::propagation_distance)
      .def_rw("energy", &Paganin::energy_kev)
      .def_rw("delta_beta", &Paganin::delta_beta)
      .def_rw("pixel", &Paganin::pixel)
      .def_rw("magnification", &Paganin::magnification);
  nb::class_<CorrectionOptions>(module, "CorrectionOptions")
      .def(nb::init<>())
      .def_rw("values", &CorrectionOptions::values)
      .def_rw("white_level", &CorrectionOptions::white_level)
      .def_rw("layout", &CorrectionOptions::layout)
      .def_rw("air", &CorrectionOptions::air)
      .def_rw("bad_pixels", &CorrectionOptions::bad_pixels)
      .def_rw("rings", &CorrectionOptions::rings)
      .def_rw("paganin", &CorrectionOptions::paganin)
      .def_rw("beam_hardening", &CorrectionOptions::beam_hardening);
  nb::class_<CorrectionReport>(module, "CorrectionReport")
      .def_ro("repaired", &CorrectionReport::repaired)
      .def_ro("white_level", &CorrectionReport::white_level);
  module.def("correct", correct_array, "images"_a, "flats"_a, "flats_after"_a, "darks"_a, "out"_a, "options"_a,
             "execution"_a);
}

}  // namespace voxray::python
