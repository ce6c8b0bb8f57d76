#include "bindings.hpp"
#include "voxray/error.hpp"

namespace voxray::python {
namespace {

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  const auto raise = [](PyObject* type, const Error& error) { PyErr_SetObject(type, decode(error.what()).ptr()); };
  try {
    std::rethrow_exception(exception);
  } catch (const InvalidArgument& error) {
    raise(PyExc_ValueError, error);
  } catch (const OutOfMemory& error) {
    raise(PyExc_MemoryError, error);
  } catch (const Error& error) {
    raise(PyExc_RuntimeError, error);
  }
}

}  // namespace

nb::str decode(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size.
  return nb::steal<nb::str>(PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text)));
}

}  // namespace voxray::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace voxray::python;
  // Objects that a traceback or another library holds at exit are no news to the user.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = VOXRAY_VERSION;
  bind_execution(module);
  bind_geometry(module);
  bind_conversions(module);
  bind_operators(module);
  bind_streaming(module);
  bind_sweep(module);
  bind_corrections(module);
  bind_align(module);
  bind_phantom(module);
  bind_solve(module);
  bind_job(module);
}
