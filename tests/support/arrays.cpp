#include "support/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "backend/common/convert.hpp"

namespace voxray::testing {
namespace {

template <class Body>
void for_each_index(const Shape& shape, const Body& body) {
  for (Index k = 0; k < shape[0]; ++k)
    for (Index j = 0; j < shape[1]; ++j)
      for (Index i = 0; i < shape[2]; ++i) body(k, j, i);
}

template <class Term>
double sum_over(ConstArrayView a, ConstArrayView b, const Term& term) {
  if (a.shape != b.shape) throw Error("the arrays differ in shape");
  double sum = 0;
  for_each_index(a.shape, [&](Index k, Index j, Index i) { sum += term(at(a, k, j, i), at(b, k, j, i)); });
  return sum;
}

}  // namespace

Array noise(const Shape& shape, unsigned seed, DType dtype) {
  Array array(shape, dtype);
  std::mt19937 random(seed);
  for_each_index(shape, [&](Index k, Index j, Index i) { store(array, k, j, i, (random() >> 8) * 0x1p-23 - 1); });
  return array;
}

Array constant(const Shape& shape, double value, DType dtype) {
  Array array(shape, dtype);
  for_each_index(shape, Fill{array, value});
  return array;
}

Array poisoned(const Shape& shape, DType dtype) { return constant(shape, NAN, dtype); }

double at(ConstArrayView array, Index k, Index j, Index i) { return load<double>(array, k, j, i); }

double dot(ConstArrayView a, ConstArrayView b) {
  return sum_over(a, b, [](double x, double y) { return x * y; });
}

double relative_error(ConstArrayView got, ConstArrayView want) {
  return std::sqrt(sum_over(got, want, [](double x, double y) { return (x - y) * (x - y); }) / dot(want, want));
}

double largest_difference(ConstArrayView a, ConstArrayView b) {
  double largest = 0;
  const double sum = sum_over(a, b, [&](double x, double y) {
    largest = std::max(largest, std::abs(x - y));
    return std::abs(x - y);
  });
  return std::isnan(sum) ? sum : largest;
}

bool identical(ConstArrayView a, ConstArrayView b) {
  return sum_over(a, b, [](double x, double y) { return x != y; }) == 0;
}

}  // namespace voxray::testing
