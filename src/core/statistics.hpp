#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace voxray {

/// The value that the given fraction of `values` lies below. There must be at least one.
template <class T>
T quantile(std::vector<T> values, double fraction) {
  const auto nth = values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

template <class T>
T median(std::vector<T> values) {
  return quantile(std::move(values), 0.5);
}

/// The standard deviation of zero-mean normal `values`, whatever outliers are among them.
template <class T>
double robust_deviation(std::vector<T> values) {
  for (T& value : values) value = std::abs(value);
  return 1.4826 * median(std::move(values));
}

}  // namespace voxray
