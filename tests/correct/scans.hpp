// Simulated scans for the tests of corrections and alignment.
#pragma once

#include <random>

#include "recon/correct/correct.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/phantoms.hpp"
#include "voxray/phantom.hpp"

namespace voxray::testing {

/// An array of `value(view, row, column)`, called in array order.
template <class T = float, class Value>
Array tabulate(const Shape& shape, Value value) {
  Array array(shape, dtype_of<T>());
  T* to = array.as<T>();
  for (Index k = 0; k < shape[0]; ++k)
    for (Index j = 0; j < shape[1]; ++j)
      for (Index i = 0; i < shape[2]; ++i) *to++ = static_cast<T>(value(k, j, i));
  return array;
}

inline float& pixel(const Array& array, Index k, Index j, Index i) {
  return array.as<float>()[k * array.strides[0] + j * array.strides[1] + i];
}

/// What a detector counts, with photon noise unless `seed` is zero.
inline Array counts_of(const Array& line_integrals, double white, unsigned seed = 0) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  return tabulate(line_integrals.shape, [&](Index k, Index j, Index i) {
    const double mean = white * std::exp(-pixel(line_integrals, k, j, i));
    return seed == 0 ? mean : mean + std::sqrt(mean) * normal(random);
  });
}

inline Array corrected(ConstArrayView images, const CorrectionOptions& options, const Execution& execution,
                       const References& references = {}) {
  const auto [rows, columns] = corrected_shape({images.shape[1], images.shape[2]}, options.layout);
  Array result = poisoned({images.shape[0], rows, columns});
  correct(images, references, result, options, execution);
  return result;
}

/// A cylinder along z.
inline Ellipsoid rod(double x, double y, double radius, double attenuation) {
  return {{x, y, 0}, {radius, radius, 1e5}, attenuation};
}

}  // namespace voxray::testing
