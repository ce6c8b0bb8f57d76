#include "voxray/align.hpp"

#include "core/math.hpp"
#include "recon/align/align.hpp"
#include "scans.hpp"
#include "support/geometries.hpp"
#include "voxray/conversions.hpp"

namespace voxray::testing {
namespace {

using Aligning = OnEachDevice;
VOXRAY_ON_EACH_DEVICE(Aligning);

/// A body that reaches `radius` from the axis and `height` along it, with inserts of many sizes.
Phantom random_phantom(unsigned seed, double radius, double height) {
  std::mt19937 random(seed);
  const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  const double unit = 0.6 / radius;
  Phantom phantom{{{between(-0.1, 0.1) * radius, between(-0.1, 0.1) * radius, 0},
                   {between(0.7, 0.85) * radius, between(0.7, 0.85) * radius, seed % 2 == 0 ? height : 10 * height},
                   unit}};
  for (int i = 0; i < 14; ++i) {
    const double size = between(0.04, 0.2) * radius;
    phantom.push_back({{between(-0.5, 0.5) * radius, between(-0.5, 0.5) * radius, between(-0.7, 0.7) * height},
                       {size, between(0.6, 1.4) * size, std::min(between(0.6, 1.4) * size, height)},
                       (i % 3 == 0 ? -0.7 : 2) * unit});
  }
  return phantom;
}

Geometry geometry_of(const Circular& scan) {
  return scan.source_to_axis > 0 ? Geometry::cone(scan) : Geometry::parallel(scan);
}

/// One pixel is 1 mm at the axis, and the fan is 23 degrees.
Circular cone(std::vector<double> angles) { return {std::move(angles), {72, 129}, 2.0, 320, 640, 67.3, {}, 1.2}; }
Circular parallel(std::vector<double> angles) { return {std::move(angles), {72, 129}, 1.0, 0, 0, 59.6, {}, -0.8}; }

template <class Value, class Member>
Circular with(Circular scan, Member Circular::* member, Value value) {
  scan.*member = value;
  return scan;
}

Circular unaligned(Circular scan) {
  scan.axis_column.reset();
  scan.axis_roll_deg = 0;
  return scan;
}

Circular reversed(Circular scan) {
  for (double& angle : scan.angles_deg) angle = -angle;
  return scan;
}

/// With 1% to 2% of photon noise.
Array measure(const Phantom& phantom, const Circular& scan, unsigned seed) {
  return corrected(counts_of(project_phantom(phantom, geometry_of(scan)), 1e4, seed), {.white_level = 1e4},
                   {.device = "cpu"});
}

void expect_axis(const Alignment& found, const Circular& truth) {
  const Circular& scan = *found.geometry.circular();
  EXPECT_TRUE(found.found_axis_column);
  EXPECT_NEAR(*scan.axis_column, *truth.axis_column, 0.2);
  EXPECT_EQ(found.found_axis_roll, truth.shape[0] > 2);
  EXPECT_NEAR(scan.axis_roll_deg, truth.axis_roll_deg, 0.1);
  EXPECT_EQ(scan.angles_deg, truth.angles_deg);
}

/// Every other scan is described with the wrong sense, if it is a cone.
void expect_alignment(const Circular& truth, double radius, const Execution& execution) {
  for (unsigned seed = 1; seed <= 3; ++seed) {
    SCOPED_TRACE(seed);
    const bool is_cone = truth.source_to_axis > 0, wrong = is_cone && seed == 2;
    const Circular nominal = unaligned(wrong ? reversed(truth) : truth);
    const Alignment found =
        align(measure(random_phantom(seed, radius, 32), truth, seed), geometry_of(nominal), {}, execution);
    expect_axis(found, truth);
    EXPECT_EQ(found.sense, wrong ? Sense::reversed : is_cone ? Sense::confirmed : Sense::assumed);
  }
}

TEST_P(Aligning, FullTurns) {
  expect_alignment(cone(spread(0, 360, 120)), 52, execution());
  expect_alignment(parallel(spread(10, -350, 121)), 52, execution());
}

TEST_P(Aligning, ShortScans) {
  expect_alignment(cone(spread(320, 100, 110)), 52, execution());
  expect_alignment(parallel(spread(0, 180, 120)), 52, execution());
}

TEST_P(Aligning, HalfFanScans) {
  expect_alignment(with(cone(spread(0, 360, 150)), &Circular::axis_column, 115.4), 90, execution());
  expect_alignment(with(parallel(spread(0, 360, 150)), &Circular::axis_column, 12.7), 90, execution());
}

TEST_P(Aligning, TruncatedAndFarOff) {
  expect_alignment(with(with(cone(spread(0, 360, 120)), &Circular::axis_column, 41.8), &Circular::axis_roll_deg, -5),
                   110, execution());
}

TEST_P(Aligning, ArcWithAnOffsetStage) {
  Circular scan = with(with(cone(spread(0, 360, 120)), &Circular::detector, Detector::arc), &Circular::axis_offset, 6);
  scan.central_row = 25;
  expect_alignment(scan, 45, execution());
}

TEST_P(Aligning, OneOrTwoRowsGiveAColumnButNoRoll) {
  for (Circular scan : {cone(spread(0, 360, 240)), parallel(spread(0, 180, 180))}) {
    scan.shape[0] = scan.source_to_axis > 0 ? 1 : 2;
    scan.axis_roll_deg = 0;
    for (unsigned seed = 1; seed <= 3; ++seed)
      expect_axis(
          align(measure(random_phantom(seed, 52, 5), scan, seed), geometry_of(unaligned(scan)), {}, execution()), scan);
  }
}

TEST_P(Aligning, IgnoresRingsDeadColumnsFlickerAndTheOrderOfViews) {
  Circular truth = cone(spread(0, 360, 120));
  std::shuffle(truth.angles_deg.begin(), truth.angles_deg.end(), std::mt19937(1));
  const Array clean = measure(random_phantom(4, 52, 32), truth, 4), errors = noise({3, 1, 129}, 1);
  const Array spoilt = tabulate(clean.shape, [&](Index k, Index j, Index i) {
    if (i == 40 || i == 90) return k % 2 == 0 ? 9.0 : NAN;
    return pixel(clean, k, j, i) + 0.05 * pixel(errors, 0, 0, k) + 0.03 * pixel(errors, 1, 0, j) +
           0.02 * pixel(errors, 2, 0, i) + 0.001 * i;
  });
  expect_axis(align(spoilt, geometry_of(unaligned(truth)), {}, execution()), truth);
}

TEST_P(Aligning, APlainCylinderGivesTheAxisButNoSense) {
  const Circular truth = cone(spread(0, 360, 90));
  for (const unsigned seed : {0, 1}) {
    const Alignment found =
        align(measure({rod(0, 0, 40, 0.02)}, truth, seed), geometry_of(unaligned(truth)), {}, execution());
    expect_axis(found, truth);
    EXPECT_EQ(found.sense, Sense::assumed);
  }
}

TEST_P(Aligning, LeavesAWellAlignedScanExactlyAsItIs) {
  for (const Circular& scan : {cone(spread(0, 360, 120)), parallel(spread(0, 180, 120))}) {
    const Geometry geometry = geometry_of(unaligned(scan));
    for (const Phantom& phantom : {default_phantom(geometry), Phantom{{{0, 0, 9}, {20, 20, 20}, 0.03}}})
      for (const unsigned seed : {0, 1}) {
        const Circular found =
            *align(measure(phantom, unaligned(scan), seed), geometry, {}, execution()).geometry.circular();
        EXPECT_EQ(found.axis_column, geometry.circular()->axis_column) << phantom.size() << ' ' << seed;
        EXPECT_EQ(found.axis_roll_deg, 0) << phantom.size() << ' ' << seed;
        EXPECT_EQ(found.angles_deg, scan.angles_deg);
      }
  }
}

TEST_P(Aligning, TakesNoFlawOfTheDetectorForAnObject) {
  const Geometry geometry = geometry_of(unaligned(parallel(spread(0, 360, 60))));
  for (unsigned seed = 1; seed <= 3; ++seed)
    for (const Index rows : {Index{1}, geometry.rows()}) {
      const Array photons = noise(geometry.shape(), seed), gains = noise({1, rows, geometry.columns()}, 10 + seed);
      const Array blank = tabulate(photons.shape, [&](Index k, Index j, Index i) {
        return 0.01 * (pixel(photons, k, j, i) + pixel(gains, 0, j % rows, i));
      });
      EXPECT_FALSE(align(blank, geometry, {}, execution()).found_axis_column) << seed << ' ' << rows;
    }
}

TEST_P(Aligning, LooksCloserAtANarrowOverlap) {
  const Circular truth{spread(0, 360, 180), {24, 64}, 2.0, 300, 600, 5.9};
  for (unsigned seed = 1; seed <= 3; ++seed) {
    const Array scan = measure({rod(0, 0, 45, 0.013), {{14, -9, 2}, {4, 4, 4}, 0.04}}, truth, seed);
    const Alignment found = align(scan, geometry_of(unaligned(truth)), {}, execution());
    EXPECT_NEAR(*found.geometry.circular()->axis_column, 5.9, 0.2) << seed;
    EXPECT_EQ(found.geometry.circular()->axis_roll_deg, 0) << seed;
  }
}

TEST_P(Aligning, SaysWhenItCannot) {
  const auto warning = [&](const Phantom& phantom, const Circular& scan, unsigned seed) {
    std::string said;
    Execution listening = execution();
    listening.monitor.warn = [&](std::string_view message) { said += message; };
    const Alignment found = align(measure(phantom, scan, seed), geometry_of(scan), {.axis_tilt = true}, listening);
    EXPECT_FALSE(found.found_axis_column || found.found_axis_roll);
    EXPECT_EQ(found.sense, Sense::assumed);
    EXPECT_EQ(found.geometry, geometry_of(scan)) << seed << ' ' << found.geometry.circular()->axis_tilt_deg;
    return said;
  };
  for (const unsigned seed : {0, 1, 2})
    EXPECT_THAT(warning({}, cone(spread(0, 300 + 30 * seed, 60)), seed), ::testing::HasSubstr("too little structure"));
  EXPECT_THAT(warning({rod(0, 0, 30, 0.01)}, parallel(spread(0, 120, 60)), 1), ::testing::HasSubstr("no views face"));
}

TEST_P(Aligning, ObeysWhatIsFixed) {
  const Circular truth = cone(spread(0, 360, 120));
  const Array data = measure(random_phantom(1, 52, 32), truth, 1);
  const auto run = [&](const Circular& nominal, const AlignOptions& options) {
    return *align(data, geometry_of(nominal), options, execution()).geometry.circular();
  };
  const Circular roll_only = run(with(truth, &Circular::axis_roll_deg, 0), {.axis_column = false});
  EXPECT_EQ(roll_only.axis_column, truth.axis_column);
  EXPECT_NEAR(roll_only.axis_roll_deg, truth.axis_roll_deg, 0.1);
  const Circular column_only = run(with(truth, &Circular::axis_column, 5.0), {.axis_roll = false});
  EXPECT_EQ(column_only.axis_roll_deg, truth.axis_roll_deg);
  EXPECT_NEAR(*column_only.axis_column, *truth.axis_column, 0.2);
  EXPECT_EQ(run(reversed(truth), {false, false}).angles_deg, truth.angles_deg);
  EXPECT_EQ(run(reversed(truth), {.direction = false}).angles_deg, reversed(truth).angles_deg);
}

TEST_P(Aligning, UndoesKnownShifts) {
  const Circular truth = cone(spread(0, 360, 120));
  AlignOptions options;
  std::vector<Shift> shifts;
  for (int view = 0; view < 120; ++view) {
    options.shifts.push_back({std::sin(view), 2 + 2 * std::cos(3 * view)});
    shifts.push_back({options.shifts.back()[0], options.shifts.back()[1]});
  }
  const Array data = project_phantom(random_phantom(1, 50, 32), shifted(geometry_of(truth), shifts));
  expect_axis(align(data, geometry_of(unaligned(truth)), options, execution()), truth);
}

TEST_P(Aligning, FindsTheTiltOfLaminography) {
  for (Circular truth : {cone(spread(0, 360, 120)), parallel(spread(0, 360, 120))})
    for (const unsigned seed : {2, 4}) {
      truth.shape[0] = 101;
      truth.axis_tilt_deg = seed == 2 ? 31.3 : -52.5;
      const Circular nominal = with(unaligned(truth), &Circular::axis_tilt_deg, 0);
      const Alignment found = align(measure(random_phantom(seed, 52, 7), truth, seed), geometry_of(nominal),
                                    {.axis_tilt = true}, execution());
      expect_axis(found, truth);
      EXPECT_TRUE(found.found_axis_tilt);
      EXPECT_NEAR(found.geometry.circular()->axis_tilt_deg, truth.axis_tilt_deg, 0.2);  // a quarter pixel at the side
    }
}

/// A full turn of `views` whose seam is `steps` wide, and whose last views have drifted sideways. Only its ends are
/// filled in, which is all that is read.
Array ends_of_turn(const Phantom& phantom, Index views, int steps, Index rows, unsigned seed, double drift = 0) {
  const std::vector<double> all = spread(0, 360.0 * static_cast<double>(views) / (views - 1 + steps), views);
  Circular scan = with(cone({}), &Circular::shape, ImageShape{rows, 129});
  const Array turn({views, rows, 129});
  for (const Range end : {Range{0, 6}, Range{views - 6, views}}) {
    scan.angles_deg.assign(all.begin() + end.begin, all.begin() + end.end);
    copy_array(turn.part(0, end), measure(phantom, scan, seed * end.end));
    *scan.axis_column += drift;
  }
  return turn;
}

TEST_P(Aligning, CountsTheStepsFromTheLastViewToTheFirst) {
  const auto seam = [&](const Array& turn) { return steps_over_seam({array_source(turn), {}}, execution()); };
  for (unsigned seed = 1; seed <= 2; ++seed)
    for (const Index views : {90, 180, 360})
      for (const int steps : {0, 1, 2}) {
        SCOPED_TRACE(::testing::Message() << seed << ' ' << views << ' ' << steps);
        const Phantom phantom = random_phantom(seed, 52, 10);
        EXPECT_EQ(seam(ends_of_turn(phantom, views, steps, 40, seed)), steps);
        // One noisy row may leave doubt, but must not mislead.
        EXPECT_EQ(seam(ends_of_turn(phantom, views, steps, 1, seed)).value_or(steps), steps);
        EXPECT_EQ(seam(ends_of_turn({rod(0, 0, 40, 0.02)}, views, steps, 40, seed - 1)), std::nullopt);
      }
}

TEST_P(Aligning, NoticesARepeatedLastViewButTakesNoDriftForOne) {
  for (unsigned seed = 1; seed <= 4; ++seed)
    for (const Index rows : {1, 40})
      for (const Index views : {30, 60, 91}) {
        SCOPED_TRACE(::testing::Message() << seed << ' ' << rows << ' ' << views);
        const Phantom phantom = random_phantom(seed, 52, 10);
        const auto seam = [&](const Array& turn) { return steps_over_seam({array_source(turn), {}}, execution()); };
        EXPECT_EQ(seam(ends_of_turn(phantom, views, 0, rows, seed)), 0);
        for (const double drift : {-0.7, 0.0, 0.7})
          EXPECT_NE(seam(ends_of_turn(phantom, 2 * views, 1, rows, seed, drift)), 0);
      }
}

TEST_P(Aligning, TakesNeitherDriftNorFadingForALostOrRepeatedView) {
  for (unsigned seed = 1; seed <= 6; ++seed)
    for (const Index views : {119, 359})
      for (const auto& [drift, contrast] : {std::pair{0.8, 1.0F}, {-0.8, 1.0F}, {0.0, 0.95F}}) {
        SCOPED_TRACE(::testing::Message() << seed << ' ' << views << ' ' << drift);
        const auto seam = [&](int steps) {
          const Array turn = ends_of_turn(random_phantom(seed, 52, 10), views, steps, 8, seed, drift);
          const ArrayView late = turn.part(0, {views - 6, views});
          for (float& value : std::span(static_cast<float*>(late.data), count(late.shape))) value *= contrast;
          return steps_over_seam({array_source(turn), {}}, execution());
        };
        EXPECT_EQ(seam(1).value_or(1), 1);
        if (views == 119) {
          EXPECT_EQ(seam(0), 0);
        }
      }
}

TEST_P(Aligning, TakesNoTurningThatLooksLikeDriftForARepeatedView) {
  for (unsigned seed = 1; seed <= 40; ++seed)
    for (const Index views : {61, 91}) {
      const Array turn = ends_of_turn(random_phantom(seed, 52, 10), views, 1, 12, seed % 7);
      EXPECT_EQ(steps_over_seam({array_source(turn), {}}, execution()).value_or(1), 1) << seed << ' ' << views;
    }
}

TEST_P(Aligning, FindsAnAxisAtTheVerySideOfAWideDetector) {
  for (const double column : {14.3, 496.6}) {
    const Circular truth{spread(0, 360, 180), {2, 512}, 1.0, 0, 0, column};
    expect_axis(align(measure(random_phantom(1, 400, 5), truth, 1), geometry_of(unaligned(truth)), {}, execution()),
                truth);
  }
}

TEST(Align, NamesWhatIsWrong) {
  const Geometry geometry = Geometry::parallel({{0, 1}, {2, 20}});
  const Array data = noise(geometry.shape(), 1);
  EXPECT_THAT([&] { align(data, as_vectors(geometry)); }, throws_with("free vectors"));
  EXPECT_THAT([&] { align(data.part(2, {0, 5}), geometry); }, throws_with("2 x 2 x 5"));
  EXPECT_THAT([&] { align(data, geometry, {.shifts = {{1, 1}}}); }, throws_with("1 shifts for 2 views"));
}

}  // namespace
}  // namespace voxray::testing
