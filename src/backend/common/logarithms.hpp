// Between transmissions and line integrals. Unlike logf and expf, these vectorise.
#pragma once

#include <cmath>

#include "backend/common/convert.hpp"

namespace voxray {

/// log(a / b), to about one unit in the last place. `a` is from 1e-37 to 1e37, and `b` is positive and normal.
VOXRAY_HD inline float log_of_ratio(float a, float b) {
  // a = m c, where c = b 2^e and m is between 2/3 and 3/2. log(m) = 2 atanh(s), whose series is fitted to that range.
  const auto b_bits = same_bits<std::uint32_t>(b);
  const std::int32_t e = static_cast<std::int32_t>(same_bits<std::uint32_t>(a) - b_bits + 0x400000U) >> 23;
  const auto c = same_bits<float>(b_bits + (static_cast<std::uint32_t>(e) << 23));
  const float s = (a - c) / (a + c), z = s * s;
  return static_cast<float>(e) * 0.693147181F + s * (2 + z * (0.6666695F + z * (0.3995739F + z * 0.30369955F)));
}

VOXRAY_HD inline double log_of_ratio(double a, double b) { return std::log(a / b); }

/// The exponential, as exact as `log_of_ratio`. It stays among the positive normal numbers.
VOXRAY_HD inline float plain_exp(float value) {
  // value = e log(2) + r. Adding `whole` rounds e, and leaves it in the lowest bits.
  constexpr float whole = 0x1.8p23F;
  const float above = value > -87 ? value : -87, x = above < 88 ? above : 88;
  const float rounded = x * 1.44269504F + whole, e = rounded - whole;
  const float r = x - e * 0.693359375F + e * 2.12194440e-4F;
  const float tail = 1.F / 24 + r * (1.F / 120 + r * (1.F / 720 + r * (1.F / 5040)));
  const float power = 1 + r * (1 + r * (1.F / 2 + r * (1.F / 6 + r * tail)));
  return same_bits<float>(same_bits<std::uint32_t>(power) + (same_bits<std::uint32_t>(rounded) << 23));
}

VOXRAY_HD inline double plain_exp(double value) { return std::exp(value); }

}  // namespace voxray
