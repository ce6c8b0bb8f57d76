#include <algorithm>
#include <numeric>

#include "backend/common/convert.hpp"
#include "backend/common/vector_functors.hpp"
#include "backend/operation.hpp"
#include "core/math.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"

namespace voxray::testing {
namespace {

using Queues = OnEachDevice;
VOXRAY_ON_EACH_DEVICE(Queues);

TEST_P(Queues, CopyPartsOfArrays) {
  const auto queue = device().queue();
  const Array host = noise({7, 300, 301}, 1), held = queue->allocate({9, 303, 310}, DType::float32);
  fill(*queue, held, 5);
  const ArrayView inside = held.part(0, {1, 8}).part(1, {2, 302}).part(2, {4, 305});
  queue->copy(inside, host);
  EXPECT_TRUE(identical(download(*queue, inside), host));
  EXPECT_EQ(at(download(*queue, held), 1, 2, 3), 5);
}

TEST_P(Queues, PassWorkOnThroughEventsAndStaging) {
  const auto first = device().queue(), second = device().queue();
  const Array host = noise({4, 500, 500}, 2), held = upload(*first, host);
  const Array staged(device().staging(host.bytes()), host.shape, host.dtype, {});
  second->wait(*first->record());
  second->copy(staged, held);
  second->record()->wait();
  EXPECT_TRUE(identical(staged, host));
}

TEST_P(Queues, ConvertBetweenAllTypesAndStrides) {
  const auto queue = device().queue();
  const Array whole_numbers({2, 3, 1100});
  for (Index i = 0; i < count(whole_numbers.shape); ++i) whole_numbers.as<float>()[i] = static_cast<float>(i % 127);
  const Array start = upload(*queue, whole_numbers), end = queue->allocate(start.shape, DType::float64);
  for (int from = 0; from <= static_cast<int>(DType::float64); ++from)
    for (int to = 0; to <= static_cast<int>(DType::float64); ++to) {
      const Array a = queue->allocate(start.shape, DType{from}), b = queue->allocate(start.shape, DType{to});
      ArrayView source = a;
      if ((from + to) % 2) source.strides = {1, 2, 6};
      convert(*queue, source, start);
      convert(*queue, b, source);
      convert(*queue, end, b);
      EXPECT_TRUE(identical(download(*queue, end), whole_numbers)) << name_of(a.dtype) << " to " << name_of(b.dtype);
    }
}

TEST_P(Queues, ReduceInDouble) {
  const auto queue = device().queue();
  for (const Shape& shape : {Shape{1, 1, 1}, {3, 700, 1}, {5, 7, 15}, {1, 1, 70001}, {9, 311, 257}}) {
    const Array host = noise(shape, 4), held = upload(*queue, host);
    const std::span values(host.as<float>(), count(shape));
    const Tally got = queue->reduce(shape, Moments<float>{held});
    const double squares = dot(host, host);
    EXPECT_NEAR(got.sum, std::accumulate(values.begin(), values.end(), 0.0), 1e-12 * squares);
    EXPECT_NEAR(got.second_sum, squares, 1e-12 * squares);
    EXPECT_EQ(got.low, std::ranges::min(values));
    EXPECT_EQ(got.high, std::ranges::max(values));
  }
}

TEST_P(Queues, RefuseMoreMemoryThanThereIs) {
  EXPECT_GT(device().free_memory(), 0);
  EXPECT_LE(device().free_memory(), device().info().memory);
  EXPECT_THROW(device().queue()->allocate({1 << 18, 1 << 18, 1 << 18}, DType::float32), OutOfMemory);
}

/// The kernel is 2 at the origin, 0.5 at plus and minus (1, 3), and -0.25 at plus and minus (0, 1).
void check_convolution(Device& device, const Shape& shape, DType dtype) {
  const auto [images, rows, columns] = shape;
  std::vector<double> response;
  for (Index j = 0; j < rows; ++j)
    for (Index i = 0; i <= columns / 2; ++i) {
      const double down = 2 * pi * j / rows, along = 2 * pi * i / columns;
      response.push_back(2 + std::cos(down + 3 * along) - 0.5 * std::cos(along));
    }
  const Array input = noise(shape, 3, dtype), want(shape, DType::float64);
  for (Index k = 0; k < images; ++k)
    for (Index j = 0; j < rows; ++j)
      for (Index i = 0; i < columns; ++i) {
        const auto pair = [&](Index down, Index along) {
          return at(input, k, (j + down) % shape[1], (i + along) % shape[2]) +
                 at(input, k, (j + shape[1] - down) % shape[1], (i + 2 * shape[2] - along) % shape[2]);
        };
        store(want, k, j, i, pair(0, 0) + 0.5 * pair(1, 3) - 0.25 * pair(0, 1));
      }
  const auto queue = device.queue();
  const auto plan = queue->convolution(shape, dtype, response);
  const Array held = upload(*queue, input);
  plan->run(*queue, held.part(0, {0, 1}));
  if (images > 1) plan->run(*queue, held.part(0, {1, images}));
  EXPECT_LE(relative_error(download(*queue, held), want), dtype == DType::float32 ? 1e-6 : 1e-14)
      << images << " x " << rows << " x " << columns << " in " << name_of(dtype);
}

TEST_P(Queues, ConvolveRowsOfEverySize) {
  for (const DType dtype : {DType::float32, DType::float64})
    for (Index size = 2; size <= 10240; size = fft_size(size + 1))
      check_convolution(device(), {size < 1000 ? 71 : 4, 1, size}, dtype);
}

TEST_P(Queues, ConvolveImages) {
  for (const DType dtype : {DType::float32, DType::float64})
    for (const Shape& shape : {Shape{1, 2, 4}, {4, 10, 48}, {5, 160, 20}, {3, 96, 256}})
      check_convolution(device(), shape, dtype);
}

}  // namespace
}  // namespace voxray::testing
