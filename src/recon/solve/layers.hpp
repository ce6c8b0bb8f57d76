// Where matter piles up in a rough solution.
#pragma once

#include <algorithm>
#include <vector>

#include "backend/common/span.hpp"
#include "core/math.hpp"
#include "core/statistics.hpp"

namespace voxray {

/// Of a volume in float on the host: the highest root mean square of its four sides, as a multiple of that of the usual
/// layer of voxels that is parallel to the side.
inline double brightest_side(ConstArrayView volume) {
  const Span<const float> x(volume);
  std::vector<double> rows(x.rows), columns(x.columns);
  for (Index k = 0; k < x.images; ++k)
    for (Index j = 0; j < x.rows; ++j)
      for (Index i = 0; i < x.columns; ++i) {
        const double value = x(k, j, i);
        rows[j] += value * value;
        columns[i] += value * value;
      }
  const auto brighter_end = [](const std::vector<double>& squares) {
    return std::sqrt(std::max(squares.front(), squares.back()) / median(squares));
  };
  return std::max(brighter_end(rows), brighter_end(columns));
}

}  // namespace voxray
