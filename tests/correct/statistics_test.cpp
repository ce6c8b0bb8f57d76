#include "core/statistics.hpp"

#include <gtest/gtest.h>

#include <random>

namespace voxray {
namespace {

TEST(Statistics, EveryRankIsThatOfTheSortedValues) {
  std::mt19937 random(1);
  for (const int size : {1, 4, 5, 6, 200})
    for (const unsigned distinct : {1U, 3U, 1000U}) {
      std::vector<double> values(size);
      for (double& value : values) value = static_cast<double>(random() % distinct);
      std::vector<double> sorted = values;
      std::ranges::sort(sorted);
      for (int rank = 0; rank < size; ++rank)
        for (std::vector<double> given : {values, sorted})
          EXPECT_EQ(value_of_rank(std::span(given), rank), sorted[rank]) << size << " values, rank " << rank;
    }
}

}  // namespace
}  // namespace voxray
