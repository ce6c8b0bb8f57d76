#include "core/math.hpp"
#include "fbp/scans.hpp"

namespace voxray::testing {
namespace {

TEST(Phantom, LineIntegralsAreChordLengths) {
  const Phantom ball{{{3, 0, -2}, {5, 5, 5}, 0.5}};
  const Array views = project_phantom(ball, Geometry::parallel(parallel_scan({0, 90}, {11, 21})), DType::float64);
  EXPECT_NEAR(at(views, 0, 3, 13), 5, 1e-12);
  EXPECT_NEAR(at(views, 0, 3, 16), 4, 1e-12);
  EXPECT_NEAR(at(views, 1, 7, 10), 3, 1e-12);
  EXPECT_EQ(at(views, 1, 3, 16), 0);
}

TEST(Phantom, ConeRaysStartAtTheSource) {
  const Phantom around_source{{{0, -260, 0}, {4, 7, 4}, 1}};
  EXPECT_NEAR(at(project_phantom(around_source, Geometry::cone(cone_scan({0}))), 0, 11, 45), 7, 1e-6);
}

TEST(Phantom, PartsEqualTheWhole) {
  const Geometry geometry = Geometry::cone(cone_scan(spread(0, 360, 7)));
  const Phantom phantom = default_phantom(geometry);
  const Array part({2, 5, 91});
  project_phantom(phantom, geometry, part, 3, 9);
  EXPECT_TRUE(identical(part, project_phantom(phantom, geometry).part(0, {3, 5}).part(1, {9, 14})));
  EXPECT_THAT([&] { project_phantom(phantom, geometry, part, 6); }, throws_with("not a part"));
  EXPECT_THAT([&] { project_phantom({{{}, {1, 0, 1}, 1}}, geometry); }, throws_with("radii"));
}

TEST(Phantom, TheDefaultOneStaysOnTheDetector) {
  Circular scan = cone_scan(spread(0, 360, 36), {64, 64});
  for (const double source_to_axis : {60, 160, 1000}) {
    scan.source_to_detector = 2 * (scan.source_to_axis = source_to_axis);
    const Array views = project_phantom(default_phantom(Geometry::cone(scan)), Geometry::cone(scan));
    for (const int axis : {1, 2})
      for (const Range edge : {Range{0, 1}, {63, 64}})
        EXPECT_EQ(dot(views.part(axis, edge), views.part(axis, edge)), 0);
  }
}

TEST(Phantom, VoxelsHoldItsMass) {
  const Grid grid({21, 33, 27}, {1.0, 0.7, 0.9});
  const Array volume = voxelize({{{1, -2, 0.3}, {9, 6, 7}, 2}}, grid);
  EXPECT_NEAR(mean_near(volume, grid, {}, 100) * count(grid.shape()) * 0.63 / (2 * 4 * pi / 3 * 9 * 6 * 7), 1, 1e-3);
}

}  // namespace
}  // namespace voxray::testing
