#include "recon/arguments.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/text.hpp"

namespace voxray {
namespace {

void require_array(std::string_view name, ConstArrayView array, const Shape& shape, std::string_view axes) {
  require(array.shape == shape, "{} must have the shape {} ({}), got {}", name, describe(shape), axes,
          describe(array.shape));
  require(array.data != nullptr, "{} has no data", name);
  require(reinterpret_cast<std::uintptr_t>(array.data) % size_of(array.dtype) == 0,
          "{} is not aligned to its elements of {} bytes; pass a copy", name, size_of(array.dtype));
}

/// The addresses from an array's lowest byte to just past its highest.
Range extent_of(ConstArrayView array) {
  const auto first = reinterpret_cast<std::intptr_t>(array.data);
  Range bytes{first, first + size_of(array.dtype)};
  for (int axis = 0; axis < 3; ++axis) {
    const Index span = (array.shape[axis] - 1) * array.strides[axis] * size_of(array.dtype);
    (span < 0 ? bytes.begin : bytes.end) += span;
  }
  return bytes;
}

/// Whether the two keep to different bytes of a period that all their strides share, as even and odd columns do.
bool out_of_step(ConstArrayView a, ConstArrayView b) {
  Index period = 0;
  for (const ConstArrayView& array : {a, b})
    for (int axis = 0; axis < 3; ++axis)
      if (array.shape[axis] > 1) period = std::gcd(period, array.strides[axis] * size_of(array.dtype));
  if (period == 0) return false;
  const Index gap = ((extent_of(b).begin - extent_of(a).begin) % period + period) % period;
  return gap >= size_of(a.dtype) && period - gap >= size_of(b.dtype);
}

/// Parts of one array may interleave, so arrays whose extents meet are halved until they part or touch.
bool share_memory(ConstArrayView a, ConstArrayView b) {
  const Range first = extent_of(a), second = extent_of(b);
  if (first.end <= second.begin || second.end <= first.begin) return false;
  if (out_of_step(a, b)) return false;
  if (first.size() < second.size()) return share_memory(b, a);
  const auto reach = [&](int axis) { return a.shape[axis] > 1 ? std::abs(a.strides[axis]) : 0; };
  const int axis = std::ranges::max({0, 1, 2}, {}, reach);
  if (reach(axis) == 0) return true;
  const Index half = a.shape[axis] / 2;
  return share_memory(a.part(axis, {0, half}), b) || share_memory(a.part(axis, {half, a.shape[axis]}), b);
}

bool repeats_elements(ConstArrayView array) {
  std::array axes{0, 1, 2};
  std::ranges::sort(axes, {}, [&](int axis) { return std::abs(array.strides[axis]); });
  Index covered = 0;
  for (const int axis : axes) {
    if (array.shape[axis] > 1 && std::abs(array.strides[axis]) <= covered) return true;
    covered += (array.shape[axis] - 1) * std::abs(array.strides[axis]);
  }
  return false;
}

}  // namespace

void require_projections(std::string_view name, ConstArrayView array, const Geometry& geometry) {
  require_array(name, array, geometry.shape(), "the geometry's views, rows and columns");
}

void require_volume(std::string_view name, ConstArrayView array, const Grid& grid) {
  require_array(name, array, grid.shape(), "the grid's z, y and x");
}

void require_apart(ConstArrayView output, std::string_view input_name, ConstArrayView input) {
  require(!repeats_elements(output), "out overlaps itself, as a broadcast array does; pass an array of its own");
  require(output.place != input.place || !share_memory(output, input),
          "out overlaps {} in memory; pass an array of its own", input_name);
}

std::optional<std::string> radians_complaint(const Geometry& geometry) {
  // A few views within some degrees may well be a subset of a scan.
  constexpr Index fewest_views = 8;
  if (!geometry.circular() || geometry.views() < fewest_views) return {};
  const auto [low, high] = std::ranges::minmax(geometry.circular()->angles_deg);
  if (high - low < pi / 2 || high - low > 2.1 * pi || std::max(-low, high) > 4 * pi) return {};
  return fmt::format("the angles run from {:.4g} to {:.4g}, which looks like radians; give them in degrees", low, high);
}

}  // namespace voxray
