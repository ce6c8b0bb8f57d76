// Medians over a few neighbouring pixels.
#pragma once

#include <cfloat>

#include "backend/common/span.hpp"

namespace voxray {

/// The value with `rank` others below it. Counting ranks does not branch, so for a few values it is quicker than
/// sorting.
template <class T>
VOXRAY_HD T ranked(const T* values, int count, int rank) {
  T found = -FLT_MAX;
  for (int i = 0; i < count; ++i) {
    int below = 0;
    for (int j = 0; j < count; ++j) below += values[j] < values[i] ? 1 : 0;
    found = below <= rank && values[i] > found ? values[i] : found;
  }
  return found;
}

template <class T>
VOXRAY_HD T median_of(const T* values, int count) {
  return ranked(values, count, count / 2);
}

/// Three values in order.
template <class T>
struct Three {
  T low, middle, high;

  VOXRAY_HD static T less(T a, T b) { return a < b ? a : b; }
  VOXRAY_HD static T more(T a, T b) { return a > b ? a : b; }
  VOXRAY_HD Three(T a, T b, T c)
      : low(less(less(a, b), c)), middle(more(less(a, b), less(more(a, b), c))), high(more(more(a, b), c)) {}
};

template <class T>
VOXRAY_HD T median_of(const T (&v)[9]) {
  Three<T> a(v[0], v[1], v[2]), b(v[3], v[4], v[5]), c(v[6], v[7], v[8]);
  return Three<T>(Three<T>(a.low, b.low, c.low).high, Three<T>(a.middle, b.middle, c.middle).middle,
                  Three<T>(a.high, b.high, c.high).low)
      .middle;
}

template <class T>
VOXRAY_HD T median_of(const T (&values)[5]) {
  return median_of(values, 5);
}

/// An index, reflected about the ends of 0..size-1.
VOXRAY_HD inline Index reflected(Index index, Index size) {
  const Index inside = index < 0 ? -index : index >= size ? 2 * size - 2 - index : index;
  return inside < 0 || inside >= size ? 0 : inside;
}

}  // namespace voxray
