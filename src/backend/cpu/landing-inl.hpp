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
template <class T>
HWY_INLINE Doubles angle_of(Doubles a, Doubles d, Doubles radius) {
  const Doubles half = radius + d, tangent = a / (half + hn::Sqrt(hn::MulAdd(a, a, half * half)));
  Doubles sum = wide(0);
  HWY_UNROLL(18)
  for (int n = std::is_same_v<T, float> ? 23 : 35; n > 0; n -= 2)
    sum = hn::NegMulAdd(tangent * tangent, sum, wide(4.0 / n));
  return tangent * sum;
}

/// In the terms of Pose, points land in the columns `column0 + across` and the rows `row0 + b * closeness`. Closeness
/// is 1 / depth, or zero for a point in no ray.
template <class T>
struct Landing {
  Doubles across, closeness;

  HWY_INLINE Landing(Optics optics, Doubles a, Doubles d, Doubles arc_pitch) : across(a), closeness(wide(1)) {
    if (optics == Optics::parallel) return;
    const Doubles depth = optics == Optics::flat ? d : hn::Sqrt(hn::MulAdd(a, a, d * d));
    closeness = hn::IfThenElseZero(d > wide(0), wide(1) / depth);
    across =
        optics == Optics::flat ? a * closeness : hn::IfThenElseZero(d > wide(0), arc_pitch * angle_of<T>(a, d, depth));
  }

  /// For a back-projected sample.
  HWY_INLINE Doubles weight(bool single_fan) const { return single_fan ? closeness : closeness * closeness; }
};

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
