// Every pattern of angles and every shift of the detector, with no options set.
#include <algorithm>
#include <random>

#include "core/math.hpp"
#include "fbp/scans.hpp"
#include "geometry/coverage.hpp"
#include "voxray/conversions.hpp"

namespace voxray::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Weights = FbpTest;
VOXRAY_ON_EACH_DEVICE(Weights);

std::vector<double> joined(std::vector<double> first, const std::vector<double>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<double> jittered(std::vector<double> angles, double most_deg, unsigned seed) {
  std::mt19937 random(seed);
  for (double& angle : angles) angle += most_deg * (random() * 0x1p-31 - 1);
  return angles;
}

Circular with_axis_at(Circular scan, double fraction) {
  scan.axis_column = middle(scan.shape[1]) + fraction * scan.shape[1];
  return scan;
}

Geometry mirrored(const Geometry& geometry) {
  return changed(geometry, [](View& view, Index) { view.column_step = -view.column_step; });
}

TEST_P(Weights, FullAndHalfTurns) {
  EXPECT_TRUE(right(Geometry::cone(cone_scan(spread(0, 360, 180))), "full turn"));
  EXPECT_TRUE(right(Geometry::cone(cone_scan(spread(17, -343, 181))), "full turn"));
  EXPECT_TRUE(right(Geometry::parallel(parallel_scan(spread(0, 360, 181))), "full turn"));
  EXPECT_TRUE(right(Geometry::parallel(parallel_scan(spread(0, 180, 121))), "half turn"));
  EXPECT_TRUE(right(Geometry::parallel(parallel_scan(spread(90, -91.5, 121))), "half turn"));
}

TEST_P(Weights, ShortScansFromAnyStartInEitherSense) {
  for (const auto& [start, stop] : {std::pair{0, 220}, {100, 320}, {320, 100}, {300, 520}, {0, 201}, {0, 340}}) {
    std::vector<double> angles = spread(start, stop, 147);
    for (double& angle : angles) angle = std::fmod(angle, 360);
    EXPECT_TRUE(right(Geometry::cone(cone_scan(angles)), "short scan")) << start << " to " << stop;
  }
  const Geometry geometry = Geometry::cone(cone_scan(spread(100, 320, 147)));
  EXPECT_TRUE(right(mirrored(geometry), "short scan"));
  EXPECT_TRUE(right(Geometry::parallel(parallel_scan(spread(10, 260, 147))), "short scan"));
}

TEST_P(Weights, TwoMissingWedgesThatAreNotOpposite) {
  EXPECT_TRUE(right(Geometry::cone(cone_scan(joined(spread(0, 70, 35), spread(100, 330, 115)))), "short scan"));
}

TEST(Weighting, JitterIsNoShortScanAndASmallShiftNoHalfFan) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    const Coverage coverage = coverage_of(Geometry::cone(cone_scan(jittered(spread(0, 360, 45), 4, seed))));
    EXPECT_EQ(coverage.redundancy.gap_count, 0);
    EXPECT_NEAR(coverage.covered, 2 * pi, 1e-12);
  }
  for (const double stop : {220, 360})
    EXPECT_EQ(coverage_of(Geometry::cone(with_axis_at(cone_scan(spread(0, stop, 99)), 0.3 / 91))).redundancy.half_fan,
              HalfFan{});
}

TEST_P(Weights, JitterAndSmallShifts) {
  EXPECT_TRUE(right(Geometry::cone(with_axis_at(cone_scan(spread(0, 220, 147)), 0.3 / 91)), "short scan"));
  const Geometry sparse = Geometry::cone(cone_scan(jittered(spread(0, 360, 45), 3, 1)));
  const Array volume = reconstruct(sparse);
  EXPECT_NEAR(mean_near(volume, grid, {-8, 6, 0}, 12), 0.02, 0.0002);
  EXPECT_LT(bead_error(volume, grid, phantom), 0.25);
  EXPECT_TRUE(right(Geometry::parallel(parallel_scan(jittered(spread(0, 180, 121), 0.7, 2))), "half turn"));
}

TEST_P(Weights, HalfFanOnEitherSideInEitherSense) {
  for (const double shift : {0.4, -0.4})
    for (const double stop : {360, -360}) {
      SCOPED_TRACE(::testing::Message() << shift << " " << stop);
      const Geometry cone = Geometry::cone(with_axis_at(cone_scan(spread(0, stop, 240), {23, 55}), shift));
      EXPECT_TRUE(right(cone, "half-fan"));
      EXPECT_TRUE(right(mirrored(cone), "half-fan"));
      EXPECT_TRUE(
          right(Geometry::parallel(with_axis_at(parallel_scan(spread(0, stop, 241), {19, 55}), shift)), "half-fan"));
    }
}

TEST_P(Weights, HalfFanIsFlatAcrossTheCentre) {
  const Geometry geometry = Geometry::cone(with_axis_at(cone_scan(spread(0, 360, 240), {23, 55}), 0.4));
  const Array volume = reconstruct(geometry);
  for (Index x = 29; x < 54; ++x) EXPECT_NEAR(at(volume, 6, 39, x), 0.02, 0.0002) << x;
}

TEST_P(Weights, WideFanWithAQuarterShift) {
  for (const Detector detector : {Detector::flat, Detector::arc}) {
    Circular scan = with_axis_at(cone_scan(spread(0, 360, 240), {27, 61}), 0.25);
    scan.source_to_axis = 114;
    scan.source_to_detector = 228;
    scan.detector = detector;
    EXPECT_TRUE(right(Geometry::cone(scan), "half-fan"));
  }
}

TEST_P(Weights, UnevenAnglesGiveWhatEvenOnesDo) {
  const Array even = reconstruct(Geometry::cone(cone_scan(spread(0, 360, 240))));
  const auto error = [&](std::vector<double> angles) {
    return relative_error(reconstruct(Geometry::cone(cone_scan(std::move(angles)))), even);
  };
  std::vector<double> shuffled = spread(0, 360, 240);
  std::ranges::shuffle(shuffled, std::mt19937(1));
  EXPECT_LT(error(shuffled), 1e-5);
  EXPECT_LT(error(spread(0, 361.5, 241)), 1e-5);
  EXPECT_LT(error(spread(0, 1080, 720)), 1e-5);
  // These have other rays, and so other streaks.
  EXPECT_LT(error(spread(0, 361.03, 241)), 0.02);
  EXPECT_LT(error(joined(spread(0, 90, 120), spread(90, 360, 180))), 0.01);
  EXPECT_TRUE(right(Geometry::cone(cone_scan(spread(0, 361.03, 241))), "full turn"));
  EXPECT_TRUE(right(Geometry::cone(cone_scan(spread(0, 500, 241))), "more than a turn"));
  EXPECT_TRUE(right(Geometry::cone(cone_scan(joined(spread(0, 90, 300), spread(90, 360, 140)))), "full turn"));
  EXPECT_TRUE(right(Geometry::parallel(parallel_scan(joined(spread(0, 90, 120), spread(90, 180, 60)))), "half turn"));
}

TEST_P(Weights, BothEndsOfAHalfTurnCountAsOneView) {
  const Array even = reconstruct(Geometry::parallel(parallel_scan(spread(0, 180, 120))));
  // Counting the view twice would be an error of more than 1 / 120.
  EXPECT_LT(relative_error(reconstruct(Geometry::parallel(parallel_scan(spread(0, 181.5, 121)))), even), 0.1 / 120);
}

TEST(Weighting, RepeatedTurnsShareEqually) {
  const Coverage coverage = coverage_of(Geometry::cone(cone_scan(jittered(spread(0, 1080, 270), 0.01, 3))));
  for (const Cell& cell : coverage.cells) EXPECT_NEAR(degrees(cell.size), 4.0 / 3, 0.05);
}

// Each step of a parameter may change the image by no more than a few times what the steps around it do.
TEST_P(Weights, TheImageNeverJumps) {
  grid = {{1, 41, 41}, 2.0};
  const auto expect_smooth = [&](const auto& scan_at) {
    const Array views = noise(Geometry::cone(scan_at(0.0)).shape(), 4);
    Array last = reconstruct(views, Geometry::cone(scan_at(0.0)), grid);
    std::vector<double> changes;
    for (int step = 1; step <= 200; ++step) {
      const Array image = reconstruct(views, Geometry::cone(scan_at(step / 200.0)), grid);
      changes.push_back(
          relative_error(image.part(1, {8, 33}).part(2, {8, 33}), last.part(1, {8, 33}).part(2, {8, 33})));
      last = image;
    }
    for (std::size_t n = 1; n + 1 < changes.size(); ++n) EXPECT_LT(changes[n], changes[n - 1] + changes[n + 1]) << n;
  };
  expect_smooth([](double t) { return cone_scan(spread(0, 360 - 30 * t, 90), {1, 91}); });
  expect_smooth([](double t) { return with_axis_at(cone_scan(spread(0, 360, 90), {1, 91}), 0.06 * t); });
}

TEST_P(Weights, TooLittleAngleIsFiniteWithAWarning) {
  for (const Geometry& geometry :
       {Geometry::cone(cone_scan(spread(0, 180, 90))), Geometry::parallel(parallel_scan(spread(0, 120, 60)))}) {
    warnings.clear();
    const Array volume = reconstruct(geometry);
    EXPECT_TRUE(std::isfinite(dot(volume, volume)));
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("too little angle"), HasSubstr("sirt"))));
    EXPECT_EQ(weighting(geometry).name, "limited angle");
  }
}

TEST_P(Weights, RadiansAreAnError) {
  for (const double stop : {pi, 2 * pi})
    EXPECT_THAT([&] { reconstruct(Geometry::cone(cone_scan(spread(0, stop, 90)))); }, throws_with("radians"));
}

TEST_P(Weights, HelicesAndFreePathsNameAMethodThatCan) {
  const Geometry helix = helical(cone_scan(spread(0, 1080, 360)), 20);
  const Array volume = reconstruct(helix);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("helix"), HasSubstr("cgls"))));
  EXPECT_NEAR(mean_near(volume, grid, {}, 8), 0.02, 0.002);

  std::vector<Rigid> nods;
  for (const double angle : spread(0, 720, 90)) nods.push_back({rotation_about({1, 0, 0}, 15 * sincos_deg(angle).sin)});
  EXPECT_THAT(weighting(transformed(Geometry::cone(cone_scan(spread(0, 360, 90))), nods)).warnings,
              ElementsAre(HasSubstr("free path")));
}

TEST(Weighting, SaysWhenAShiftedDetectorMissesData) {
  const auto warnings = [](double stop, double shift) {
    return weighting(Geometry::parallel(with_axis_at(parallel_scan(spread(0, stop, 90)), shift))).warnings;
  };
  EXPECT_THAT(warnings(180, 0.4), ElementsAre(HasSubstr("short side")));
  EXPECT_THAT(warnings(360, 0.6), ElementsAre(HasSubstr("axis_column")));
  EXPECT_THAT(warnings(180, 0.05), ElementsAre());
}

}  // namespace
}  // namespace voxray::testing
