#include "batch.hpp"
#include "bindings.hpp"
#include "voxray/fbp.hpp"
#include "voxray/projector.hpp"

namespace voxray::python {
namespace {

template <class Map>
Pair::Map one_by_one(const Map& map) {
  return [map](Batch in, Batch out, const Execution& execution) {
    for (std::size_t item = 0; item < in.size(); ++item) map(in[item], out[item], execution);
  };
}

Pair pair_of(const Projector& projector) {
  return {.to_projections = one_by_one(std::bind_front(&Projector::apply, projector)),
          .to_volume = one_by_one(std::bind_front(&Projector::apply_adjoint, projector)),
          .takes_stacks = true};
}

/// For functions with the arguments of `fbp_each`.
template <class Options, auto adjoint, auto each>
Batched batched_functions(const Geometry& geometry, const Grid& grid, const Options& options) {
  return {geometry, grid, [options](const Geometry& rays, const Grid& voxels) {
            const auto bind = [&](auto function) {
              return [=](auto in, auto out, const Execution& execution) {
                function(in, rays, voxels, out, options, execution);
              };
            };
            return Pair{bind(adjoint), bind(each)};
          }};
}

Batched batched_projector(const Projector& projector) {
  return {projector.geometry(), projector.grid(), [projector](const Geometry& geometry, const Grid& grid) {
            return pair_of(grid == projector.grid() ? projector : Projector(geometry, grid, projector.options()));
          }};
}

void run(Batched& map, bool to_volume, int rank, Execution execution, const Tensor& in, const Tensor& out,
         std::optional<std::uintptr_t> stream) {
  const auto inputs = items_of(in, "the input", rank, to_volume ? 1 : 0);
  const auto outputs = items_of(out, "out", rank, to_volume ? 0 : 1);
  require_matching(inputs, outputs);
  execution.stream = stream;
  execution.monitor = python_monitor();
  map.run(to_volume, to_volume ? outputs : inputs, to_volume ? inputs : outputs, execution);
}

void bind_fbp_options(nb::module_& module) {
  nb::enum_<Filter>(module, "Filter")
      .value("ram_lak", Filter::ram_lak)
      .value("shepp_logan", Filter::shepp_logan)
      .value("cosine", Filter::cosine)
      .value("hamming", Filter::hamming)
      .value("hann", Filter::hann);
  nb::enum_<Padding>(module, "Padding")
      .value("smooth", Padding::smooth)
      .value("zero", Padding::zero)
      .value("fixed", Padding::fixed);
  nb::enum_<Border>(module, "Border")
      .value("zero", Border::zero)
      .value("edge", Border::edge)
      .value("wrap", Border::wrap);
  nb::enum_<Precision>(module, "Precision")
      .value("auto", Precision::automatic)
      .value("float32", Precision::float32)
      .value("mixed", Precision::mixed)
      .value("float64", Precision::float64);
  nb::class_<FbpOptions>(module, "FbpOptions")
      .def(nb::init<>())
      .def_rw("filter", &FbpOptions::filter)
      .def_rw("cutoff", &FbpOptions::cutoff)
      .def_rw("padding", &FbpOptions::padding)
      .def_rw("border", &FbpOptions::border)
      .def_rw("precision", &FbpOptions::precision);
  nb::class_<BackprojectOptions>(module, "BackprojectOptions")
      .def(nb::init<>())
      .def_rw("border", &BackprojectOptions::border)
      .def_rw("precision", &BackprojectOptions::precision);
}

void bind_projector(nb::module_& module) {
  nb::enum_<Model>(module, "Model")
      .value("joseph", Model::joseph)
      .value("interpolated", Model::interpolated)
      .value("nearest", Model::nearest);
  nb::enum_<Adjoint>(module, "Adjoint").value("exact", Adjoint::exact).value("fast", Adjoint::fast);
  nb::class_<ProjectorOptions>(module, "ProjectorOptions")
      .def(nb::init<>())
      .def_rw("model", &ProjectorOptions::model)
      .def_rw("adjoint", &ProjectorOptions::adjoint)
      .def_rw("step", &ProjectorOptions::step);
  nb::class_<Projector>(module, "Projector")
      .def(nb::init<Geometry, Grid, ProjectorOptions>(), "geometry"_a, "grid"_a, "options"_a)
      .def_prop_ro("warnings", &Projector::warnings)
      .def(
          "norm",
          [](const Projector& projector, const Execution& execution) {
            return run_released(execution, std::bind_front(&Projector::norm, projector));
          },
          "execution"_a);
}

}  // namespace

void bind_operators(nb::module_& module) {
  bind_fbp_options(module);
  bind_projector(module);
  nb::class_<Weighting>(module, "Weighting")
      .def_ro("name", &Weighting::name)
      .def_ro("description", &Weighting::description)
      .def_ro("warnings", &Weighting::warnings);
  module.def("weighting", [](const Geometry& geometry) { return weighting(geometry); }, "geometry"_a);
  nb::class_<Batched>(module, "Batched")
      .def_static("projector", batched_projector, "projector"_a)
      .def_static("fbp", batched_functions<FbpOptions, fbp_adjoint_each, fbp_each>, "geometry"_a, "grid"_a, "options"_a)
      .def_static("backproject", batched_functions<BackprojectOptions, backproject_adjoint_each, backproject_each>,
                  "geometry"_a, "grid"_a, "options"_a)
      .def("run", run, "to_volume"_a, "rank"_a, "execution"_a, "input"_a, "out"_a, "stream"_a);
}

}  // namespace voxray::python
