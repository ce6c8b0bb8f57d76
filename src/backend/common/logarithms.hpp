// Between transmissions and line integrals. Unlike logf and expf, these vectorise.
#pragma once

#include <cmath>

#include "backend/common/convert.hpp"

namespace voxray {

/// The logarithm of a positive normal number, to about one unit in the last place.
VOXRAY_HD inline float plain_log(float value) {
  // value = m 2^e with m between sqrt(1/2) and sqrt(2), and log(m) = 2 atanh(s).
  const auto bits = same_bits<std::uint32_t>(value);
  const std::int32_t e = static_cast<std::int32_t>(bits - 0x3F3504F3U) >> 23;
  const auto m = same_bits<float>(bits - (static_cast<std::uint32_t>(e) << 23));
  const float s = (m - 1) / (m + 1), z = s * s;
  return static_cast<float>(e) * 0.693147181F + s * (2 + z * (2.F / 3 + z * (2.F / 5 + z * (2.F / 7 + z * (2.F / 9)))));
}

VOXRAY_HD inline double plain_log(double value) { return std::log(value); }

/// The exponential, as exact as `plain_log`. It stays among the positive normal numbers.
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
