#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bindings.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "recon/arguments.hpp"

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

ArrayView only_item(const Tensor& tensor, std::string_view name, int unit_axis) {
  const std::vector<std::size_t> shape(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  require((shape.size() == 2 || shape.size() == 3) && tensor.size() > 0,
          "{} must have 2 or 3 dimensions, none of them empty; got the shape ({})", name, fmt::join(shape, ", "));
  return items_of(tensor, name, static_cast<int>(shape.size()), unit_axis).front();
}

void require_matching(std::vector<ArrayView> in, std::vector<ArrayView> out) {
  require(in.size() == out.size(), "the input and out must be batches of the same shape");
  if (in.empty()) return;
  require(in[0].place == out[0].place, "out must be on the device of the input, which is {}, but is on {}",
          describe(in[0].place), describe(out[0].place));
  // The items of a batch are alike, so only neighbours in memory can meet.
  std::ranges::sort(in, {}, &ArrayView::data);
  std::ranges::sort(out, {}, &ArrayView::data);
  for (std::size_t i = 0; i < out.size(); ++i) {
    const auto next = std::ranges::lower_bound(in, out[i].data, {}, &ArrayView::data);
    if (next != in.begin()) require_apart(out[i], "the input", *std::prev(next));
    if (next != in.end()) require_apart(out[i], "the input", *next);
    if (i > 0) require_apart(out[i], "itself", out[i - 1]);
  }
}

nb::ndarray<nb::numpy> to_numpy(const Array& array) {
  const nb::capsule owner(new Array(array), [](void* held) noexcept { delete static_cast<Array*>(held); });
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  return {array.data, shape.size(), shape.data(), owner, array.strides.data(), dlpack_type(array.dtype)};
}

}  // namespace voxray::python
