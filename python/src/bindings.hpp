// The extension is a plain mirror of the library. The package around it checks arguments and gives the public names.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string_view>
#include <vector>

#include "gil.hpp"
#include "voxray/array.hpp"
#include "voxray/execution.hpp"
#include "voxray/vec.hpp"

namespace nb = nanobind;

namespace voxray::python {

using namespace nb::literals;

void bind_conversions(nb::module_& module);
void bind_execution(nb::module_& module);
void bind_geometry(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_streaming(nb::module_& module);
void bind_sweep(nb::module_& module);
void bind_corrections(nb::module_& module);
void bind_align(nb::module_& module);
void bind_phantom(nb::module_& module);
void bind_solve(nb::module_& module);
void bind_job(nb::module_& module);

/// Anything that DLPack can describe. Python has checked that an output may be written to.
using Tensor = nb::ndarray<nb::ro>;

/// The three-dimensional arrays that the last `rank` axes of a tensor hold, for each index of the others. With a rank
/// of 2, `unit_axis` is the one of length 1. `name` is for messages.
std::vector<ArrayView> items_of(const Tensor& tensor, std::string_view name, int rank = 3, int unit_axis = 0);

/// The one array in a tensor of three dimensions, or of two with `unit_axis` left out.
ArrayView only_item(const Tensor& tensor, std::string_view name, int unit_axis = 0);

/// Throws InvalidArgument unless two batches have one size and place, and `out` can be written while `in` is read.
void require_matching(std::vector<ArrayView> in, std::vector<ArrayView> out);

/// A NumPy array that shares the elements of one on the host.
nb::ndarray<nb::numpy> to_numpy(const Array& array);

/// Messages may quote file names, which need not be UTF-8.
nb::str decode(std::string_view text);

/// Turns warnings into Python's, notes into log records, and Ctrl-C into KeyboardInterrupt. The job runs without the
/// GIL. `progress` is None or a function of the task and the fraction done, and must outlive the monitor.
Monitor python_monitor(nb::handle progress = nb::none());

/// Calls `job(execution)` with that monitor and without the GIL.
template <class Job>
auto run_released(Execution execution, const Job& job) {
  execution.monitor = python_monitor();
  const WithoutGil release;
  return job(execution);
}

}  // namespace voxray::python

namespace nanobind::detail {

/// A number, or one for each axis.
template <class T, std::size_t N>
struct type_caster<voxray::PerAxis<T, N>> : array_caster<voxray::PerAxis<T, N>, T, N> {
  bool from_python(handle source, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    if (array_caster<voxray::PerAxis<T, N>, T, N>::from_python(source, flags, cleanup)) return true;
    make_caster<T> all;
    if (!all.from_python(source, flags, cleanup)) return false;
    this->value = all.value;
    return true;
  }
};

template <>
struct type_caster<voxray::Vec3> {
  using Numbers = make_caster<std::array<double, 3>>;
  NB_TYPE_CASTER(voxray::Vec3, Numbers::Name)

  bool from_python(handle source, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    Numbers numbers;
    if (!numbers.from_python(source, flags, cleanup)) return false;
    value = {numbers.value[0], numbers.value[1], numbers.value[2]};
    return true;
  }

  static handle from_cpp(voxray::Vec3 vector, rv_policy policy, cleanup_list* cleanup) noexcept {
    return Numbers::from_cpp(std::array{vector.x, vector.y, vector.z}, policy, cleanup);
  }
};

}  // namespace nanobind::detail
