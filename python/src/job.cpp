#include "voxray/job.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>

#include "bindings.hpp"

namespace voxray::python {
namespace {

/// Values are paths because some are, and the names of files need not be UTF-8.
using PathSettings = std::vector<std::pair<std::string, std::filesystem::path>>;

template <JobResult (*function)(const Job&)>
JobResult run_job(const std::filesystem::path& input, const PathSettings& settings, const std::filesystem::path& output,
                  nb::handle progress) {
  const Job job{input, {settings.begin(), settings.end()}, output, python_monitor(progress)};
  const WithoutGil release;
  return function(job);
}

std::optional<nb::ndarray<nb::numpy>> array_of(const JobResult& result) {
  if (!result.array.data) return {};
  return to_numpy(result.array);
}

}  // namespace

void bind_job(nb::module_& module) {
  nb::class_<JobResult>(module, "JobResult")
      .def_prop_ro("json", [](const JobResult& result) { return decode(result.report.json); })
      .def("array", array_of)
      .def_ro("geometry", &JobResult::geometry, nb::rv_policy::copy)
      .def_ro("grid", &JobResult::grid, nb::rv_policy::copy);
  for (const auto& [name, function] : {std::pair{"info_job", &run_job<job::info>},
                                       {"align_job", &run_job<job::align>},
                                       {"reconstruct_job", &run_job<job::reconstruct>},
                                       {"load_job", &run_job<job::load>},
                                       {"preview_job", &run_job<job::preview>},
                                       {"sweep_job", &run_job<job::sweep>},
                                       {"simulate_job", &run_job<job::simulate>}})
    module.def(name, function, "input"_a, "settings"_a, "output"_a, "progress"_a.none());
}

}  // namespace voxray::python
