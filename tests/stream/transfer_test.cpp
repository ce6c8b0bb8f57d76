#include "stream/transfer.hpp"

#include "support/arrays.hpp"
#include "support/devices.hpp"

namespace voxray::testing {
namespace {

using Transfer = OnEachDevice;
VOXRAY_ON_EACH_DEVICE(Transfer);

TEST_P(Transfer, KeepsEveryLayoutOnEitherSideOfTheSmallSize) {
  const auto queue = device().queue();
  for (const Index columns : {Index{9}, small_transfer / 4 / 30 + 3})
    for (const DType dtype : {DType::float32, DType::float64})
      for (const bool by_row : {false, true})
        for (const Index gap : {0, 2}) {
          Array given = noise({5, 7, columns}, 1, dtype), back = poisoned(given.shape, dtype);
          if (by_row) given.strides = back.strides = {columns, 5 * columns, 1};
          const Array there = allocate_like(*queue, given, DType::float32);
          const Range used{0, columns - gap};
          transfer(*queue, there.part(2, used), given.part(2, used), DType::float32, execution());
          transfer(*queue, back.part(2, used), there.part(2, used), DType::float32, execution());
          queue->finish();
          EXPECT_EQ(relative_error(back.part(2, used), given.part(2, used)), 0) << columns << by_row << gap;
          EXPECT_EQ(std::isnan(at(back, 0, 0, columns - 1)), gap > 0);
        }
}

}  // namespace
}  // namespace voxray::testing
