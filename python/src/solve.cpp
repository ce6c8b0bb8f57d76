#include "voxray/solve.hpp"

#include <thread>

#include "bindings.hpp"
#include "core/fail.hpp"

namespace voxray::python {
namespace {

/// Python may keep the function that reads the volume, so it is disarmed when the callback returns.
bool call_back(nb::handle callback, const Iterate& iterate) {
  const WithGil gil;
  const auto live = std::make_shared<const Iterate>(iterate);
  const auto read =
      nb::cpp_function([held = std::weak_ptr(live), solver = std::this_thread::get_id()](const Tensor& out) {
        const auto current = held.lock();
        if (!current || solver != std::this_thread::get_id())
          fail("the volume of an iterate can only be read inside the callback that got it");
        current->read(only_item(out, "the volume"));
      });
  return nb::cast<bool>(callback(iterate.iteration, iterate.residual, read));
}

/// The item for one problem of a batch, where a single item serves them all.
std::optional<ConstArrayView> item(const std::vector<ArrayView>& items, std::size_t index) {
  if (items.empty()) return {};
  return items.at(items.size() == 1 ? 0 : index);
}

std::vector<SolveReport> solve_batch(const Projector& projector, int rank, const Tensor& in, const Tensor& out,
                                     SolveOptions options, const std::optional<Tensor>& mask,
                                     const std::optional<Tensor>& weights, const std::optional<Tensor>& initial,
                                     nb::handle callback, const Execution& limits) {
  const auto optional_items = [&](const std::optional<Tensor>& tensor, std::string_view name, int unit_axis) {
    return tensor ? items_of(*tensor, name, rank, unit_axis) : std::vector<ArrayView>{};
  };
  const auto data = items_of(in, "line_integrals", rank, 1), volumes = items_of(out, "out", rank, 0);
  const auto masks = optional_items(mask, "mask", 0), starts = optional_items(initial, "initial", 0);
  const auto ray_weights = optional_items(weights, "weights", 1);
  require_matching(data, volumes);
  if (!callback.is_none()) options.callback = std::bind_front(call_back, callback);
  return run_released(limits, [&](const Execution& execution) {
    std::vector<SolveReport> reports;
    for (std::size_t i = 0; i < data.size(); ++i) {
      options.mask = item(masks, i);
      options.weights = item(ray_weights, i);
      options.initial = item(starts, i);
      reports.push_back(solve(projector, data[i], volumes[i], options, execution));
    }
    return reports;
  });
}

}  // namespace

void bind_solve(nb::module_& module) {
  nb::enum_<Method>(module, "Method")
      .value("sirt", Method::sirt)
      .value("sart", Method::sart)
      .value("cgls", Method::cgls)
      .value("mlem", Method::mlem)
      .value("tv", Method::tv);
  nb::enum_<Start>(module, "Start").value("flat", Start::flat).value("fbp", Start::fbp);
  nb::enum_<Extend>(module, "Extend")
      .value("auto", Extend::automatic)
      .value("always", Extend::always)
      .value("never", Extend::never);
  nb::class_<SolveOptions>(module, "SolveOptions")
      .def(nb::init<>())
      .def_rw("method", &SolveOptions::method)
      .def_rw("iterations", &SolveOptions::iterations)
      .def_rw("subsets", &SolveOptions::subsets)
      .def_rw("relaxation", &SolveOptions::relaxation)
      .def_rw("tv_weight", &SolveOptions::tv_weight)
      .def_rw("lower", &SolveOptions::lower)
      .def_rw("upper", &SolveOptions::upper)
      .def_rw("tolerance", &SolveOptions::tolerance)
      .def_rw("start", &SolveOptions::start)
      .def_rw("extend", &SolveOptions::extend);
  nb::class_<SolveReport>(module, "SolveReport")
      .def_ro("residuals", &SolveReport::residuals)
      .def_ro("subsets", &SolveReport::subsets)
      .def_ro("tv_weight", &SolveReport::tv_weight)
      .def_ro("negative_weight", &SolveReport::negative_weight)
      .def_ro("added_slices", &SolveReport::added_slices);
  module.def("solve", solve_batch, "projector"_a, "rank"_a, "line_integrals"_a, "out"_a, "options"_a, "mask"_a,
             "weights"_a, "initial"_a, "callback"_a.none(), "execution"_a);
}

}  // namespace voxray::python
