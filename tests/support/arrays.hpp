#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "voxray/array.hpp"
#include "voxray/error.hpp"

namespace voxray::testing {

/// White noise in [-1, 1): the hardest input for an interpolator. The values are the same in float32 and float64.
Array noise(const Shape& shape, unsigned seed, DType dtype = DType::float32);

Array constant(const Shape& shape, double value, DType dtype = DType::float32);

/// An array of NaN, so that an element that is never written shows.
Array poisoned(const Shape& shape, DType dtype = DType::float32);

/// One element of a host array of any type.
double at(ConstArrayView array, Index k, Index j, Index i);

double dot(ConstArrayView a, ConstArrayView b);

/// |got - want| / |want|, in the L2 norm; NaN if either holds one.
double relative_error(ConstArrayView got, ConstArrayView want);

/// NaN if either holds one.
double largest_difference(ConstArrayView a, ConstArrayView b);

bool identical(ConstArrayView a, ConstArrayView b);

/// For EXPECT_THAT(lambda, throws_with("words")).
template <class Exception = Error>
auto throws_with(const std::string& words) {
  return ::testing::ThrowsMessage<Exception>(::testing::HasSubstr(words));
}

}  // namespace voxray::testing
