// `spot_of` for a vector of points. Compiled once for each instruction set.
#if defined(VOXRAY_CPU_LANDING) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXRAY_CPU_LANDING
#undef VOXRAY_CPU_LANDING
#else
#define VOXRAY_CPU_LANDING
#endif

#include "backend/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {

/// The angle of the point (a, d), which is at `radius` and has d > 0. Two halvings bring its tangent below 0.42, where
/// the Taylor series leaves an error under 1e-10 for work in float, and under 1e-15 for work in double.
template <class T, class V>
HWY_INLINE V angle_of(V a, V d, V radius) {
  const hn::DFromV<V> tag;
  const V half = radius + d, tangent = a / (half + hn::Sqrt(hn::MulAdd(a, a, half * half)));
  V sum = hn::Zero(tag);
  HWY_UNROLL(18)
  for (int n = std::is_same_v<T, float> ? 23 : 35; n > 0; n -= 2)
    sum = hn::NegMulAdd(tangent * tangent, sum, hn::Set(tag, 4.0 / n));
  return tangent * sum;
}

/// In the terms of Pose, points land in the columns `column0 + across` and the rows `row0 + b * closeness`. Closeness
/// is 1 / depth, or zero for a point in no ray. The samples are of type T.
template <class T, class Coordinate = double>
struct Landing {
  using V = Vector<Coordinate>;
  V across, depth = all<Coordinate>(1), closeness = depth;

  HWY_INLINE Landing(Optics optics, V a, V d, V arc_pitch) : across(a) {
    if (optics == Optics::parallel) return;
    const auto ahead = d > all<Coordinate>(0);
    depth = optics == Optics::flat ? d : hn::Sqrt(hn::MulAdd(a, a, d * d));
    closeness = hn::IfThenElseZero(ahead, all<Coordinate>(1) / depth);
    across = optics == Optics::flat ? a * closeness : hn::IfThenElseZero(ahead, arc_pitch * angle_of<T>(a, d, depth));
  }

  /// For a back-projected sample.
  HWY_INLINE V weight(bool single_fan) const { return single_fan ? closeness : closeness * closeness; }
};

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
