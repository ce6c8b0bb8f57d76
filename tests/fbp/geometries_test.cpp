// Detectors that are rolled, tilted, curved or displaced, and scans given as free vectors.
#include <random>

#include "core/math.hpp"
#include "fbp/scans.hpp"
#include "recon/fbp.hpp"
#include "recon/fbp/filter_plan.hpp"
#include "voxray/conversions.hpp"

namespace voxray::testing {
namespace {

using Geometries = FbpTest;
VOXRAY_ON_EACH_DEVICE(Geometries);

SceneClass kernel_for(const Geometry& geometry) { return plan_fbp(geometry, default_grid(geometry), {}).scene.kind; }

bool is_resampled(const Geometry& geometry) { return !plan_filter(geometry, coverage_of(geometry), {}).warps.empty(); }

Geometry drifting(const Geometry& geometry) {
  std::mt19937 random(5);
  std::vector<Shift> shifts(geometry.views());
  for (Shift& shift : shifts) shift = {random() * 0x1p-30 - 2, random() * 0x1p-30 - 2};
  return shifted(geometry, shifts);
}

/// Turns each detector about its own rows or columns.
Geometry leaning(const Geometry& geometry, Vec3 View::* about, double angle_deg) {
  return changed(geometry, [&](View& view, Index) {
    const Axes turn = rotation_about(view.*about, angle_deg);
    for (Vec3* step : {&view.column_step, &view.row_step})
      *step = step->x * turn.x + step->y * turn.y + step->z * turn.z;
  });
}

TEST_P(Geometries, RolledDetectorsGetTheUprightKernel) {
  for (const double roll : {0.4, -5.0, 180.0}) {
    SCOPED_TRACE(roll);
    for (const Detector detector : {Detector::flat, Detector::arc}) {
      Circular scan = cone_scan(spread(0, 220, 147), {29, 91});
      scan.axis_roll_deg = roll;
      scan.axis_column = 46.3;
      scan.central_row = 12.6;
      scan.detector = detector;
      EXPECT_TRUE(right(Geometry::cone(scan), "short scan"));
      EXPECT_EQ(kernel_for(Geometry::cone(scan)), SceneClass::upright);
    }
    Circular scan = parallel_scan(spread(0, 180, 121), {25, 91});
    scan.axis_roll_deg = roll;
    scan.axis_column = 42.2;
    EXPECT_TRUE(right(Geometry::parallel(scan), "half turn"));
    EXPECT_EQ(kernel_for(Geometry::parallel(scan)), SceneClass::stacked);
  }
}

TEST_P(Geometries, DetectorOnItsSide) {
  Circular scan = cone_scan(spread(0, 360, 180), {91, 23});
  scan.axis_roll_deg = 91;
  EXPECT_TRUE(right(Geometry::cone(scan), "full turn"));
  EXPECT_EQ(default_grid(Geometry::cone(scan)).shape(), (Shape{23, 91, 91}));
}

TEST_P(Geometries, RolledHalfFan) {
  Circular scan = cone_scan(spread(0, 360, 240), {27, 57});
  scan.axis_column = 9.4;
  scan.axis_roll_deg = 2;
  EXPECT_TRUE(right(Geometry::cone(scan), "half-fan"));
}

TEST_P(Geometries, OneRolledRowKeepsItsSlice) {
  Circular scan = parallel_scan(spread(0, 180, 121), {1, 111});
  scan.axis_column = 44;
  scan.axis_roll_deg = 1;
  grid = {{1, 79, 83}, 1.0};
  EXPECT_TRUE(right(Geometry::parallel(scan), "half turn"));
}

TEST_P(Geometries, SlightTiltsAndDriftGetTheUprightKernel) {
  Circular scan = cone_scan(spread(0, 360, 180), {31, 91});
  const Geometry plain = Geometry::cone(scan);
  scan.axis_roll_deg = 1.5;
  scan.axis_tilt_deg = 1;
  for (const Geometry& geometry : {Geometry::cone(scan), drifting(plain), drifting(Geometry::cone(scan)),
                                   leaning(plain, &View::column_step, 6), leaning(plain, &View::row_step, 8)}) {
    EXPECT_TRUE(right(geometry, "full turn"));
    EXPECT_EQ(kernel_for(geometry), SceneClass::upright);
  }
}

TEST(Levelling, AnUnrolledDetectorIsNeverResampled) {
  for (const Detector detector : {Detector::flat, Detector::arc}) {
    Circular scan = cone_scan(spread(3, 363, 37), {3000, 4000});
    scan.pixel = {0.05, 0.04};
    scan.axis_column = 700.3;
    scan.central_row = 100;
    scan.detector = detector;
    for (const auto& [tilt, offset] : {std::pair{0, 0}, {30, 0}, {0, 9}}) {
      scan.axis_tilt_deg = tilt;
      scan.axis_offset = offset;
      EXPECT_FALSE(is_resampled(Geometry::cone(scan))) << tilt << " " << offset;
      EXPECT_FALSE(is_resampled(as_vectors(Geometry::cone(scan)))) << tilt << " " << offset;
      if (detector == Detector::arc) continue;
      EXPECT_FALSE(is_resampled(Geometry::parallel(scan)));
      EXPECT_FALSE(is_resampled(drifting(Geometry::cone(scan))));
    }
  }
}

TEST_P(Geometries, ResamplingInFloatIsAccurateOnAWideDetector) {
  for (const Detector detector : {Detector::flat, Detector::arc}) {
    Circular scan = cone_scan(spread(0, 360, 12), {61, 4100});
    scan.pixel = 0.05;
    scan.axis_roll_deg = 0.7;
    scan.detector = detector;
    const Geometry geometry = Geometry::cone(scan);
    const Grid rim({3, 40, 40}, 0.025, {0, 0, 48});
    EXPECT_LT(relative_error(reconstruct(noise(geometry.shape(), 1), geometry, rim),
                             reconstruct(noise(geometry.shape(), 1, DType::float64), geometry, rim)),
              2e-5);
  }
}

TEST_P(Geometries, ArcDetectors) {
  Circular scan = cone_scan(spread(0, 360, 240), {35, 91});
  scan.source_to_axis = 90;  // A fan of 58 degrees.
  scan.source_to_detector = 180;
  scan.axis_column = 45.25;
  scan.detector = Detector::arc;
  EXPECT_TRUE(right(Geometry::cone(scan), "full turn"));
  scan.angles_deg = spread(30, -215, 200);
  EXPECT_TRUE(right(Geometry::cone(scan), "short scan"));
}

TEST_P(Geometries, AxisOffset) {
  for (const Detector detector : {Detector::flat, Detector::arc}) {
    Circular scan = cone_scan(spread(0, 360, 240), {23, 61});
    scan.detector = detector;
    scan.axis_offset = -18;
    EXPECT_TRUE(right(Geometry::cone(scan), "half-fan"));
    scan.shape[1] = 91;
    scan.axis_offset = 4;
    scan.angles_deg = spread(0, 220, 147);
    EXPECT_TRUE(right(Geometry::cone(scan), "short scan"));
  }
}

TEST_P(Geometries, FanBeamIsTheOneRowCase) {
  grid = {{1, 79, 83}, {7.0, 1.0, 1.0}};
  EXPECT_TRUE(right(Geometry::cone(cone_scan(spread(0, 360, 180), {1, 91})), "full turn"));
  EXPECT_TRUE(right(Geometry::parallel(parallel_scan(spread(0, 180, 120), {1, 91})), "half turn"));
}

TEST_P(Geometries, LaminographyReadsTheCosineOfTheTilt) {
  phantom = {{{3, -2, 1}, {9, 9, 9}, 0.02}};
  grid = {{31, 33, 35}, 1.0};
  for (const double tilt : {30.0, -60.0})
    for (const double roll : {0.0, 3.0}) {
      Circular scan = cone_scan(spread(0, 360, 120), {45, 47});
      scan.axis_tilt_deg = tilt;
      scan.axis_roll_deg = roll;
      const Geometry cone = Geometry::cone(scan);
      scan.pixel = 1.0;
      for (const Geometry& geometry : {cone, Geometry::parallel(scan)}) {
        const double centre = mean_near(reconstruct(geometry), grid, phantom[0].center, 2);
        EXPECT_NEAR(centre / 0.02, std::cos(radians(tilt)), 0.005) << tilt << " " << roll;
        EXPECT_EQ(weighting(geometry).name, "laminography");
      }
    }
  EXPECT_THAT(warnings, ::testing::IsEmpty());
}

TEST_P(Geometries, LaminographyWithADetectorThatNeverTurns) {
  phantom = {{{}, {9, 9, 9}, 0.02}};
  grid = {5, 1.0};
  std::vector<View> views;
  for (const double angle : spread(0, 360, 90)) {
    const Vec3 source{60 * sincos_deg(angle).cos, 60 * sincos_deg(angle).sin, -80};
    views.push_back({source, -source, {2, 0, 0}, {0, 2, 0}});
  }
  const Geometry geometry = Geometry::from_vectors(views, {41, 51}, Beam::cone);
  EXPECT_NEAR(mean_near(reconstruct(geometry), grid, {}, 1) / 0.02, 0.6, 0.005);
  EXPECT_THAT(weighting(geometry).description, ::testing::HasSubstr("read 0.600 of their value"));
}

TEST_P(Geometries, FreeVectorsGiveWhatTheCircularScanDoes) {
  Circular scan = cone_scan(spread(40, 270, 61));
  scan.axis_roll_deg = 1;
  scan.axis_column = 41;
  for (const Geometry& geometry : {Geometry::cone(scan), Geometry::parallel(scan)}) {
    const Array views = noise(geometry.shape(), 2, DType::float64), want = reconstruct(views, geometry, grid);
    EXPECT_LT(relative_error(reconstruct(views, as_vectors(geometry), grid), want), 1e-9);

    // The same about an axis that is neither z nor through the origin, on a grid that has moved with it.
    const std::array motion{Rigid{rotation_about({1, 2, 0.5}, 70), {30, -11, 7}}};
    const Grid moved(grid.shape(), grid.voxel(), {7, -11, 30}, motion[0].rotation);
    EXPECT_LT(relative_error(reconstruct(views, transformed(geometry, motion), moved), want), 1e-8);
  }
}

TEST_P(Geometries, ObliqueSlices) {
  grid = {{11, 15, 17}, 1.0, {1, -10, 15}, rotation_about({1, 1, 0.3}, 50)};
  const Array volume = reconstruct(Geometry::cone(cone_scan(spread(0, 360, 180), {41, 91})));
  EXPECT_LT(bead_error(volume, grid, phantom), 0.25);
  EXPECT_NEAR(mean_near(volume, grid, phantom.back().center, 2), 0.028, 0.00028);
}

TEST(DefaultGrid, HasOneVoxelForEachPixel) {
  Circular scan = cone_scan(spread(0, 360, 90));
  scan.pixel = {3.0, 2.0};
  EXPECT_EQ(default_grid(Geometry::cone(scan)), Grid({23, 91, 91}, {1.5, 1.0, 1.0}));
  EXPECT_EQ(default_grid(Geometry::parallel(scan)), Grid({23, 91, 91}, {3.0, 2.0, 2.0}));
  EXPECT_EQ(default_grid(as_vectors(Geometry::cone(scan))).shape(), (Shape{23, 91, 91}));
  EXPECT_EQ(default_grid(Geometry::cone(scan), 0.5), Grid({69, 182, 182}, 0.5));
  scan.axis_column = 46;
  scan.axis_roll_deg = 1;
  EXPECT_EQ(default_grid(Geometry::cone(scan)).shape(), (Shape{23, 91, 91}));
  EXPECT_THAT([&] { default_grid(Geometry::cone(scan), 1e-9); }, throws_with("too many voxels"));
  EXPECT_THAT([&] { default_grid(Geometry::cone(scan), -1.0); }, throws_with("voxel must be positive"));
}

TEST(DefaultGrid, CoversTheFieldOfView) {
  const auto shape = [](const Geometry& geometry) { return default_grid(geometry).shape(); };
  const Circular plain = cone_scan(spread(0, 360, 90), {40, 100});
  Circular scan = plain;
  scan.axis_column = 9.5;
  scan.central_row = 29.5;
  EXPECT_EQ(shape(Geometry::cone(scan)), (Shape{60, 180, 180}));
  scan.angles_deg = spread(0, 180, 90);
  EXPECT_EQ(shape(Geometry::parallel(scan)), (Shape{60, 100, 100}));

  scan = plain;
  scan.axis_tilt_deg = 30;
  EXPECT_EQ(shape(Geometry::cone(scan)), (Shape{23, 100, 100}));

  scan = plain;
  scan.angles_deg = spread(0, 724, 181);
  EXPECT_EQ(shape(helical(scan, 30)), (Shape{100, 100, 100}));

  const std::array on_its_side{Rigid{rotation_about({1, 0, 0}, 90), {5, 0, 0}}};
  EXPECT_EQ(shape(transformed(Geometry::cone(plain), on_its_side)), (Shape{100, 40, 110}));
}

}  // namespace
}  // namespace voxray::testing
