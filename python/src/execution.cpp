#include <chrono>

#include "backend/devices.hpp"
#include "bindings.hpp"
#include "job/notation.hpp"

namespace voxray::python {
namespace {

auto messenger(const char* function) {
  return [function](std::string_view message) {
    const WithGil gil;
    nb::module_::import_("voxray._execution").attr(function)(decode(message));
  };
}

/// Taking the GIL can mean a wait of milliseconds, so short jobs never do, and long ones seldom.
auto signal_checker() {
  using Clock = std::chrono::steady_clock;
  return [last = Clock::now()]() mutable {
    if (Clock::now() - last < std::chrono::milliseconds(50)) return false;
    const WithGil gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    last = Clock::now();
    return false;
  };
}

}  // namespace

Monitor python_monitor(nb::handle progress) {
  Monitor monitor{.note = messenger("note"), .warn = messenger("warn"), .cancelled = signal_checker()};
  if (progress.is_none()) return monitor;
  monitor.progress = [progress](std::string_view task, double fraction) {
    const WithGil gil;
    progress(decode(task), fraction);
  };
  return monitor;
}

void bind_execution(nb::module_& module) {
  using Released = nb::call_guard<WithoutGil>;

  nb::enum_<DType>(module, "DType").value("float32", DType::float32).value("float64", DType::float64);
  nb::class_<Execution>(module, "Execution")
      .def(nb::init<>())
      .def_rw("device", &Execution::device)
      .def_rw("memory", &Execution::memory)
      .def_rw("device_memory", &Execution::device_memory)
      .def("check", [](const Execution& execution) { open_devices(execution); }, Released());

  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("id", &DeviceInfo::id)
      .def_ro("name", &DeviceInfo::name)
      .def_ro("memory", &DeviceInfo::memory);
  nb::class_<DeviceList>(module, "DeviceList")
      .def_ro("devices", &DeviceList::devices)
      .def_ro("gpu_problem", &DeviceList::gpu_problem);

  module.def(
      "parse_bytes", [](const std::string& text) { return job::parse_number(text, job::Unit::bytes); }, "text"_a);
  module.def("devices", devices, Released());
  module.def("release_memory", release_memory, Released());
  module.def(
      "synchronize", [](int gpu, std::uintptr_t stream) { device_at({gpu}).queue(stream)->finish(); }, "gpu"_a,
      "stream"_a, Released());
}

}  // namespace voxray::python
