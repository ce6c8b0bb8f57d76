// What the tests of the solvers share.
#pragma once

#include <random>

#include "stream/source.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/phantoms.hpp"
#include "voxray/solve.hpp"

namespace voxray::testing {

inline constexpr std::array all_methods{Method::sirt, Method::sart, Method::cgls, Method::mlem, Method::tv};

inline Circular scan(Index views, ImageShape shape, double pixel = 2) {
  return {.angles_deg = spread(0, 360, views),
          .shape = shape,
          .pixel = pixel,
          .source_to_axis = 70,
          .source_to_detector = 140};
}

inline Array mapped(ConstArrayView array, const std::function<double(double)>& function) {
  Array result(array.shape, DType::float64);
  copy_array(result, array);
  std::for_each_n(result.as<double>(), count(array.shape), [&](double& value) { value = function(value); });
  return result;
}

inline Array with_noise(ConstArrayView array, double deviation) {
  std::mt19937 random(3);
  return mapped(array, [&](double value) { return value + deviation * std::normal_distribution()(random); });
}

class Solving : public OnEachDevice {
 protected:
  Array run(const Projector& a, ConstArrayView y, const SolveOptions& options, const Execution& where = execution(),
            DType dtype = DType::float32) {
    Array x = poisoned(a.grid().shape(), dtype);
    report = solve(a, y, x, options, where);
    return x;
  }
  Array run(const SolveOptions& options) { return run(tiny, tiny_data, options); }

  const Phantom blob{{{0.5, 0, 0}, {6, 5, 3}, 0.03}, {{2, 1, 0}, {2, 2, 2}, 0.02}};
  const Projector tiny{Geometry::cone(scan(24, {13, 21})), Grid({11, 16, 17}, 1.0)};
  const Array tiny_data = project_phantom(blob, tiny.geometry());
  SolveReport report;
};

}  // namespace voxray::testing
