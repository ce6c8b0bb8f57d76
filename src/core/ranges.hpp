// Cutting and joining ranges of indices.
#pragma once

#include <algorithm>
#include <vector>

#include "core/math.hpp"

namespace voxray {

/// `range` in parts of `size`; the last may be shorter.
inline std::vector<Range> split(Range range, Index size) {
  std::vector<Range> parts;
  for (Index first = range.begin; first < range.end; first += size)
    parts.push_back({first, std::min(first + size, range.end)});
  return parts;
}

/// The parts of `range` that lie between two multiples of `step`, as the chunks of a file do.
inline std::vector<Range> cut_at_multiples(Range range, Index step) {
  if (range.empty()) return {};
  std::vector<Range> parts = split({range.begin / step * step, range.end}, step);
  parts.front().begin = range.begin;
  return parts;
}

/// The fewest parts of at most `most` that make up `n`, all about as large.
inline std::vector<Range> equal_parts(Index n, Index most) {
  std::vector<Range> parts(ceil_div(n, most));
  const Index count = std::ssize(parts);
  for (Index i = 0; i < count; ++i) parts[i] = {n * i / count, n * (i + 1) / count};
  return parts;
}

/// The size of the fewest parts of at most `most` that make up `n`: about equal, and a multiple of `step` if that fits.
inline Index even_size(Index n, Index most, Index step) {
  return std::min(most, round_up(ceil_div(n, ceil_div(n, most)), step));
}

/// The least range that covers both.
inline Range hull(Range a, Range b) {
  return a.empty() ? b : b.empty() ? a : Range{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

}  // namespace voxray
