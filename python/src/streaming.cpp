#include "voxray/streaming.hpp"

#include "bindings.hpp"

namespace voxray::python {
namespace {

using Reconstructor = StreamingReconstructor;

Reconstructor start(const Geometry& geometry, const Grid& grid, const FbpOptions& options, const Execution& limits) {
  return run_released(limits,
                      [&](const Execution& execution) { return Reconstructor(geometry, grid, options, execution); });
}

void push(Reconstructor& reconstructor, const Tensor& views, std::optional<Index> first_view) {
  const ArrayView array = only_item(views, "line_integrals");
  const WithoutGil release;
  reconstructor.push(array, first_view);
}

template <void (Reconstructor::*read)(ArrayView)>
void read_into(Reconstructor& reconstructor, const Tensor& out) {
  const ArrayView volume = only_item(out, "out");
  const WithoutGil release;
  (reconstructor.*read)(volume);
}

}  // namespace

void bind_streaming(nb::module_& module) {
  nb::class_<Reconstructor>(module, "StreamingReconstructor")
      .def_static("start", start, "geometry"_a, "grid"_a, "options"_a, "execution"_a)
      .def("push", push, "views"_a, "first_view"_a)
      .def("received", &Reconstructor::received, nb::call_guard<WithoutGil>())
      .def("read", read_into<&Reconstructor::read>, "out"_a)
      .def("finish", read_into<&Reconstructor::finish>, "out"_a);
}

}  // namespace voxray::python
