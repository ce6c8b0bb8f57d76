#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

namespace voxray {

/// Moves the values that `belong` to the front, and counts them. It has no branch that noise could make unpredictable.
template <class T, class Predicate>
std::size_t move_to_front(std::span<T> values, const Predicate& belong) {
  std::size_t moved = 0;
  for (T& place : values) {
    const T value = std::exchange(place, values[moved]);
    values[moved] = value;
    moved += static_cast<std::size_t>(belong(value));
  }
  return moved;
}

/// The value that sorting would put at `rank`. On noisy data it is several times as fast as `std::nth_element`, which
/// takes over for short runs and after many poor pivots.
template <class T>
T value_of_rank(std::span<T> values, std::size_t rank) {
  for (int rounds = 0; values.size() > 4 && rounds < 64; ++rounds) {
    const T a = values.front(), b = values[values.size() / 2], c = values.back();
    const T pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    std::size_t front = move_to_front(values, [pivot](T value) { return value < pivot; });
    if (front == 0) {
      front = move_to_front(values, [pivot](T value) { return !(pivot < value); });
      if (rank < front) return pivot;
    }
    values = rank < front ? values.first(front) : values.subspan(front);
    if (rank >= front) rank -= front;
  }
  std::nth_element(values.begin(), values.begin() + rank, values.end());
  return values[rank];
}

/// The value that the given fraction of `values` lies below. There must be at least one.
template <class T>
T quantile(std::vector<T> values, double fraction) {
  return value_of_rank(std::span(values), std::lround(fraction * static_cast<double>(values.size() - 1)));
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
