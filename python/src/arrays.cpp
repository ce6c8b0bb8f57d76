#include <algorithm>
#include <cstdlib>
#include <utility>

#include "bindings.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace voxray::python {
namespace {

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const std::string_view name = name_of(dtype);
  const Code code = name.starts_with("uint")    ? Code::UInt
                    : name.starts_with("int")   ? Code::Int
                    : name.starts_with("float") ? Code::Float
                                                : Code::Bfloat;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType type_of(const Tensor& tensor, std::string_view name) {
  for (int type = 0; type <= static_cast<int>(DType::float64); ++type)
    if (dlpack_type(static_cast<DType>(type)) == tensor.dtype()) return static_cast<DType>(type);
  fail<InvalidArgument>("the dtype of {} must be a real number of 8 to 64 bits", name);
}

Place place_of(const Tensor& tensor, std::string_view name) {
  const int type = tensor.device_type();
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return {};
  require(type == nb::device::cuda::value || type == nb::device::cuda_managed::value,
          "the device of {} must be the CPU or a CUDA GPU, got DLPack's device type {}", name, type);
  return {tensor.device_id()};
}

/// From the lowest address of a tensor to just past its highest.
Range addresses_of(const Tensor& tensor) {
  const auto start = reinterpret_cast<Index>(tensor.data()), item = static_cast<Index>(tensor.itemsize());
  Range addresses{start, start + item};
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    const Index reach = (static_cast<Index>(tensor.shape(axis)) - 1) * tensor.stride(axis) * item;
    (reach < 0 ? addresses.begin : addresses.end) += reach;
  }
  return addresses;
}

bool repeats_elements(const Tensor& tensor) {
  std::vector<std::pair<Index, Index>> axes;
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis)
    if (tensor.shape(axis) > 1) axes.emplace_back(std::abs(tensor.stride(axis)), tensor.shape(axis));
  std::ranges::sort(axes);
  Index reach = 0;
  for (const auto& [stride, length] : axes) {
    if (stride <= reach) return true;
    reach += stride * (length - 1);
  }
  return false;
}

}  // namespace

std::vector<ArrayView> items_of(const Tensor& tensor, std::string_view name, int rank, int unit_axis) {
  const int leading = static_cast<int>(tensor.ndim()) - rank;
  require((rank == 2 || rank == 3) && leading >= 0, "{} must have {} dimensions, got {}", name, rank, tensor.ndim());
  ArrayView first{const_cast<void*>(tensor.data()), type_of(tensor, name), {1, 1, 1}, {}, place_of(tensor, name)};
  if (tensor.size() == 0) return {};
  require(first.data != nullptr, "{} has no elements in memory", name);
  require(reinterpret_cast<Index>(first.data) % size_of(first.dtype) == 0, "{} is not aligned to its dtype", name);
  for (int axis = 2, from = leading + rank - 1; axis >= 0; --axis) {
    if (rank == 3 || axis != unit_axis) {
      first.shape[axis] = static_cast<Index>(tensor.shape(from));
      first.strides[axis] = tensor.stride(from--);
    }
    // The stride of a single element is arbitrary, and the usual one keeps the array on every fast path.
    if (first.shape[axis] == 1) first.strides[axis] = contiguous_strides(first.shape)[axis];
  }
  std::vector<ArrayView> items{first};
  for (int axis = leading - 1; axis >= 0; --axis) {
    const Index inner = std::ssize(items), step = tensor.stride(axis) * size_of(first.dtype);
    items.resize(inner * tensor.shape(axis), first);
    for (Index i = inner; i < std::ssize(items); ++i)
      items[i].data = static_cast<std::byte*>(items[i - inner].data) + step;
  }
  return items;
}

ArrayView view_of(const Tensor& tensor, std::string_view name) {
  require(tensor.ndim() == 3 && tensor.size() > 0, "{} must have 3 dimensions, none of them empty", name);
  return items_of(tensor, name).front();
}

void require_separate(const Tensor& in, const Tensor& out) {
  const Place from = place_of(in, "the input"), to = place_of(out, "out");
  require(from == to, "out must be on the same device as the input, which is on {}, but is on {}", describe(from),
          describe(to));
  if (out.size() == 0) return;
  require(!repeats_elements(out), "the elements of out overlap each other; give an array that is not broadcast");
  const Range read = addresses_of(in), written = addresses_of(out);
  require(read.end <= written.begin || written.end <= read.begin, "out overlaps the input; give it memory of its own");
}

nb::ndarray<nb::numpy> to_numpy(const Array& array) {
  const nb::capsule owner(new Array(array), [](void* held) noexcept { delete static_cast<Array*>(held); });
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  return {array.data, shape.size(), shape.data(), owner, array.strides.data(), dlpack_type(array.dtype)};
}

}  // namespace voxray::python
