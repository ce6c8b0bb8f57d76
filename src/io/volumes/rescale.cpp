// The compiler vectorises these loops; Highway only compiles them for each instruction set and picks one.
#include <algorithm>
#include <array>

#include "backend/common/convert.hpp"
#include "backend/cpu/targets.hpp"
#include "io/volumes/values.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/volumes/rescale.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxray::HWY_NAMESPACE {
namespace {

/// Calls `body` with the type as a constant, which lets the compiler drop the switch in `load` and `store`.
template <int N = 0, class Body>
HWY_INLINE void with_constant(DType dtype, const Body& body) {
  constexpr auto candidate = static_cast<DType>(N);
  if (dtype == candidate) return body(std::integral_constant<DType, candidate>{});
  if constexpr (candidate != DType::float64) with_constant<N + 1>(dtype, body);
}

}  // namespace

HWY_FLATTEN void rescale_all(ArrayView to, ConstArrayView from, Mapping mapping) {
  std::array<double, 1024> run;
  for (Index first = 0, total = count(to.shape); first < total; first += std::ssize(run)) {
    const Index n = std::min(std::ssize(run), total - first);
    with_constant(from.dtype, [&run, first, n, data = from.data](auto dtype) HWY_FLATTEN {
      for (Index i = 0; i < n; ++i) run[i] = load<double>({data, dtype}, 0, 0, first + i);
    });
    with_constant(to.dtype, [&run, first, n, mapping, data = to.data](auto dtype) HWY_FLATTEN {
      for (Index i = 0; i < n; ++i) store({data, dtype}, 0, 0, first + i, run[i] * mapping.scale + mapping.offset);
    });
  }
}

}  // namespace voxray::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxray {

HWY_EXPORT(rescale_all);

void rescale(ArrayView to, ConstArrayView from, Mapping mapping) {
  HWY_DYNAMIC_DISPATCH(rescale_all)(to, from, mapping);
}

}  // namespace voxray
#endif
