#include "voxray/sweep.hpp"

#include "bindings.hpp"
#include "voxray/conversions.hpp"

namespace voxray::python {
namespace {

SweepScores sweep_array(const Tensor& in, const Geometry& geometry, const UfoParameters* ufo, const Grid& grid,
                        const FbpOptions& options, const std::string& parameter, const std::vector<double>& values,
                        const Tensor& out, const Execution& limits) {
  const ArrayView data = only_item(in, "line_integrals", 1), images = only_item(out, "the sweep's images");
  const Trial base{geometry, grid, options};
  const std::vector<Trial> trials = ufo ? vary(base, *ufo, parameter, values) : vary(base, parameter, values);
  return run_released(limits, [&](const Execution& execution) { return sweep(data, trials, images, execution); });
}

}  // namespace

void bind_sweep(nb::module_& module) {
  nb::class_<SweepScores>(module, "SweepScores")
      .def_ro("sharpness", &SweepScores::sharpness)
      .def_ro("best", &SweepScores::best);
  module.def("sweep", sweep_array, "line_integrals"_a, "geometry"_a, "ufo"_a.none(), "grid"_a, "options"_a,
             "parameter"_a, "values"_a, "out"_a, "execution"_a);
}

}  // namespace voxray::python
