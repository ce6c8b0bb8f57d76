#include "voxray/streaming.hpp"

#include "fbp/scans.hpp"

namespace voxray::testing {
namespace {

class Streaming : public FbpTest {
 protected:
  static Geometry rolled_short_scan() {
    Circular scan = cone_scan(spread(0, 220, 150));
    scan.axis_roll_deg = 1;
    return Geometry::cone(scan);
  }

  const Geometry geometry = rolled_short_scan();
  const Array views = noise(geometry.shape(), 1);
  const Array volume = poisoned(grid.shape());
};
VOXRAY_ON_EACH_DEVICE(Streaming);

TEST_P(Streaming, EqualsBatch) {
  for (const FbpOptions options : {FbpOptions{}, {Filter::hann, 0.8, Padding::zero, Border::edge}}) {
    StreamingReconstructor stream(geometry, grid, options, execution());
    for (Index view = 0; view < 70; ++view) stream.push(views.part(0, {view, view + 1}));
    stream.push(views.part(0, {70, 150}));
    stream.finish(volume);
    EXPECT_LT(relative_error(volume, reconstruct(views, geometry, grid, options)), 2e-5);
  }
}

TEST_P(Streaming, TakesViewsInAnyOrderAndInDouble) {
  const Array precise = noise(geometry.shape(), 1, DType::float64), result(grid.shape(), DType::float64);
  StreamingReconstructor stream(geometry, grid, {.precision = Precision::float64}, execution());
  for (const Range some : {Range{100, 150}, {3, 4}, {0, 3}, {4, 100}}) stream.push(views.part(0, some), some.begin);
  stream.finish(result);
  EXPECT_LT(relative_error(result, reconstruct(precise, geometry, grid)), 1e-12);
}

TEST_P(Streaming, ReadsTheViewsSoFarAtAnyTime) {
  StreamingReconstructor stream(geometry, grid, {}, execution());
  stream.read(volume);
  EXPECT_EQ(dot(volume, volume), 0);
  stream.push(views.part(0, {0, 37}));
  stream.read(volume);
  EXPECT_EQ(stream.received(), 37);
  std::fill(views.as<float>() + 37 * views.strides[0], views.as<float>() + count(views.shape), 0.0F);
  EXPECT_LT(relative_error(volume, reconstruct(views, geometry, grid)), 2e-5);
}

TEST_P(Streaming, RefusesMissingRepeatedAndExtraViews) {
  StreamingReconstructor stream(geometry, grid, {}, execution());
  stream.push(views.part(0, {0, 149}));
  EXPECT_THAT([&] { stream.finish(volume); }, throws_with("first one missing is view 149"));
  EXPECT_THAT([&] { stream.push(views.part(0, {0, 1}), 5); }, throws_with("view 5 has been pushed"));
  EXPECT_THAT([&] { stream.push(views.part(0, {0, 2})); }, throws_with("no room"));
  EXPECT_THAT([&] { stream.push(views.part(1, {0, 2})); }, throws_with("23 x 91"));
  stream.push(views.part(0, {149, 150}));
  stream.finish(volume);
  EXPECT_LT(relative_error(volume, reconstruct(views, geometry, grid)), 2e-5);
}

TEST_P(Streaming, SaysWhenTheVolumeDoesNotFit) {
  Execution small = execution();
  small.device_memory = 1 << 20;
  EXPECT_THAT([&] { StreamingReconstructor(geometry, {200, 0.4}, {}, small); },
              throws_with<OutOfMemory>("whole volume"));
}

}  // namespace
}  // namespace voxray::testing
