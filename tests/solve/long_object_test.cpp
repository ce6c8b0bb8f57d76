#include "solving.hpp"
#include "voxray/conversions.hpp"

namespace voxray::testing {
namespace {

class LongObject : public Solving {
 protected:
  /// With a grid of the given thickness.
  static Projector laminography(Index slices, double tilt_deg = 30) {
    Circular tilted = scan(40, {38, 41}, 1);
    tilted.axis_tilt_deg = tilt_deg;
    return {Geometry::parallel(tilted), Grid({slices, 29, 31}, 1.0)};
  }

  /// The larger error of the two end slices, or of those so far within the ends.
  double error_at_ends(const Projector& a, const Phantom& phantom, const SolveOptions& options, Index depth = 0) {
    const Array x = run(a, project_phantom(phantom, a.geometry()), options), truth = voxelize(phantom, a.grid());
    double worst = 0;
    for (const Index z : {depth, x.shape[0] - 1 - depth})
      worst = std::max(worst, relative_error(x.part(0, {z, z + 1}), truth.part(0, {z, z + 1})));
    return worst;
  }
};
VOXRAY_ON_EACH_DEVICE(LongObject);

TEST_P(LongObject, LeavesTheEndSlicesRight) {
  const Phantom rod{{{0, 0, 0}, {10, 10, 1e4}, 0.02}};
  Circular wide = scan(40, {20, 31});
  for (const auto& [geometry, grid] : {std::pair{Geometry::cone(wide), Grid({9, 25, 25}, 1.0, {3, 0, 0})},
                                       {Geometry::cone(wide), Grid({20, 25, 25}, 1.0)},
                                       {Geometry::cone(wide), Grid({1, 25, 25}, 1.0, {6, 0, 0})},
                                       {Geometry::parallel(scan(40, {20, 31}, 1)), Grid({9, 25, 25}, 1.0)}}) {
    const Array y = project_phantom(rod, geometry);
    const auto bias_at_ends = [&](const SolveOptions& options) {
      const Array x = run({geometry, grid}, y, options);
      double worst = 0;
      for (const Index z : {Index{0}, grid.shape()[0] - 1})
        worst = std::max(worst, std::abs(mean_near(x.part(0, {z, z + 1}), grid.part(0, {z, z + 1}),
                                                   grid.position({12, 12, static_cast<double>(z)}), 7) /
                                             0.02 -
                                         1));
      return worst;
    };
    for (const Method method : all_methods)
      EXPECT_LT(bias_at_ends({.method = method}), 0.02) << static_cast<int>(method) << " of " << grid.shape()[0];
    EXPECT_GT(bias_at_ends({.extend = Extend::never}), 0.1);
  }
}

TEST_P(LongObject, TellsANarrowNoisyRodFromOneThatEndsWithTheGrid) {
  const Phantom rod{{{1, 0, 0}, {6, 7, 1e4}, 0.02}};
  const Projector a(Geometry::cone(scan(24, {21, 47})), Grid({21, 37, 39}, 1.0));
  run(a, with_noise(project_phantom(rod, a.geometry()), 0.02), {.iterations = 1});
  EXPECT_GT(report.added_slices, 0);
  const Array cut_off(a.geometry().shape());
  a.apply(voxelize({{{1, 0, 0}, {13, 12, 1e4}, 0.02}}, a.grid()), cut_off);
  run(a, cut_off, {.iterations = 1});
  EXPECT_EQ(report.added_slices, 0);
}

TEST_P(LongObject, IsFoundUnderHeavyNoise) {
  Circular turns = scan(120, {12, 41});
  turns.angles_deg = spread(0, 4 * 360, 120);
  for (const Geometry& geometry : {Geometry::cone(scan(40, {24, 41})), helical(turns, 8)})
    for (const Phantom& rod : {Phantom{{{}, {15, 14, 1e4}, 0.02}}, Phantom{{{2, 3, 0}, {5, 5, 1e4}, 0.06}}}) {
      run({geometry, Grid({20, 37, 37}, 1.0)}, with_noise(project_phantom(rod, geometry), 0.09), {.iterations = 1});
      EXPECT_GT(report.added_slices, 0);
    }
}

TEST_P(LongObject, InLaminographyIsSolvedAsFarAsItGoes) {
  const Phantom ball{{{}, {10, 10, 10}, 0.02}}, rod{{{}, {11, 10, 1e4}, 0.02}};
  for (const Method method : all_methods)
    for (const auto& [slices, lacking] : {std::pair<Index, Index>{8, 6}, {1, 10}}) {
      // Laminography misses a cone of frequencies, so even a grid that holds the ball leaves an error.
      const double held = error_at_ends(laminography(slices + 2 * lacking), ball, {.method = method}, lacking);
      EXPECT_LT(error_at_ends(laminography(slices), ball, {.method = method}), 1.3 * held) << static_cast<int>(method);
      EXPECT_LE(report.added_slices, 3 * lacking);  // The rays cross 62.
    }
  EXPECT_GT(error_at_ends(laminography(8), ball, {.extend = Extend::never}), 2);
  EXPECT_LT(error_at_ends(laminography(8), rod, {}), 0.25);
}

TEST_P(LongObject, APlateThatIsWiderThanTheGridLeavesTheEndSlicesRight) {
  const Projector a = laminography(8), wide(a.geometry(), Grid({8, 121, 121}, 1.0));
  const Array plate =
      mapped(voxelize({{{3, -4, 1}, {2, 2, 2}, 0.02}}, wide.grid()), [](double mu) { return mu + 0.02; });
  const Array y(a.geometry().shape()), mask = mapped(noise(a.grid().shape(), 1), [](double) { return 1; });
  wide.apply(plate, y);
  const ConstArrayView truth = plate.part(1, {46, 75}).part(2, {45, 76});
  for (const Method method : all_methods) {
    EXPECT_LT(relative_error(run(a, y, {.method = method, .iterations = 10}), truth), 0.1) << static_cast<int>(method);
    EXPECT_EQ(report.added_slices, 0);
  }
  EXPECT_LT(relative_error(run(a, y, {.mask = mask, .initial = truth}), truth), 0.02);
  EXPECT_GT(relative_error(run(a, y, {.extend = Extend::never}), truth), 2);
  const Execution split{.device = GetParam() + "," + GetParam(), .device_memory = 300'000};
  EXPECT_LT(relative_error(run(a, y, {.method = Method::sart}, split), run(a, y, {.method = Method::sart})), 2e-5);
}

TEST_P(LongObject, AWidePlatesDetailShowsThatItIsThickerThanTheGrid) {
  const Projector a = laminography(8), wide(a.geometry(), Grid({20, 101, 101}, 1.0));
  const Array places = noise({1, 100, 3}, 4), y(a.geometry().shape());
  Phantom beads;
  for (Index i = 0; i < 100; ++i)
    beads.push_back({{45 * at(places, 0, i, 0), 45 * at(places, 0, i, 1), 9 * at(places, 0, i, 2)}, {2, 2, 2}, 0.03});
  const Array plate = mapped(voxelize(beads, wide.grid()), [](double mu) { return mu + 0.02; });
  wide.apply(plate, y);
  // With the whole plate in the grid's slices, the error would be 1.5.
  EXPECT_LT(relative_error(run(a, y, {}), plate.part(0, {6, 14}).part(1, {36, 65}).part(2, {35, 66})), 0.3);
}

TEST_P(LongObject, AFlatBodyThatIsThickerThanTheGridGetsSlices) {
  const Circular tilted{.angles_deg = spread(0, 360, 24), .shape = {130, 190}, .axis_tilt_deg = 30};
  const Projector a(Geometry::parallel(tilted), Grid({16, 200, 200}, 1.0));
  run(a, project_phantom({{{}, {85, 85, 20}, 0.01}}, a.geometry()), {.iterations = 1});
  EXPECT_GE(report.added_slices, 12);
}

TEST_P(LongObject, AThickerSampleIsFoundAtASteepTilt) {
  for (const auto& [tilt_deg, slices] : {std::pair<double, Index>{45, 16}, {60, 12}}) {
    const Circular steep{.angles_deg = spread(0, 360, 48), .shape = {56, 56}, .axis_tilt_deg = tilt_deg};
    const Projector a(Geometry::parallel(steep), Grid({8, 32, 32}, 1.0)),
        thick(a.geometry(), Grid({slices, 32, 32}, 1.0));
    const Array block = mapped(noise(thick.grid().shape(), 1), [](double) { return 0.02; }), y(a.geometry().shape());
    thick.apply(block, y);
    EXPECT_LT(relative_error(run(a, y, {}), block.part(0, {0, 8})), 0.15) << tilt_deg;
  }
}

TEST_P(LongObject, ARoundedOrNoisySampleThatIsThickerThanTheGridIsFound) {
  for (const auto& [tilt_deg, radius, noise] : {std::array<double, 3>{45, 14, 0}, {45, 14, 0.01}, {60, 10, 0.005}}) {
    const Phantom lens{{{}, {radius, radius, 6}, 0.02}};
    const auto error = [&](Index added, Extend extend) {
      const Projector a = laminography(6 + 2 * added, tilt_deg);
      const Array x = run(a, with_noise(project_phantom(lens, a.geometry()), noise), {.extend = extend});
      return relative_error(x.part(0, {added, added + 6}), voxelize(lens, laminography(6).grid()));
    };
    const double held = error(3, Extend::never);
    EXPECT_LT(error(0, Extend::automatic), 1.3 * held) << tilt_deg << " with noise " << noise;
    EXPECT_GT(error(0, Extend::never), 2 * held);
  }
}

TEST_P(LongObject, ANoisySampleThatFitsGetsNoSlices) {
  for (const double tilt_deg : {30, 45, 60}) {
    const Projector a = laminography(8, tilt_deg);
    const Array y(a.geometry().shape());
    const Phantom dome{{{0, 0, -4}, {13, 13, 8}, 0.02}}, disc{{{}, {13, 13, 1e4}, 0.02}};
    for (const Phantom& sample : {dome, disc}) {
      a.apply(voxelize(sample, a.grid()), y);
      run(a, with_noise(y, 0.01), {.iterations = 1});
      EXPECT_EQ(report.added_slices, 0) << tilt_deg;
    }
  }
}

TEST_P(LongObject, APlainPlateOfEitherThicknessGivesTheSameDataAndIsTakenToFillTheGrid) {
  const Projector a = laminography(8);
  const Array thin = project_phantom({{{}, {1e5, 1e5, 4}, 0.02}}, a.geometry());
  const Array thick = project_phantom({{{}, {1e5, 1e5, 8}, 0.01}}, a.geometry());
  EXPECT_LT(relative_error(thick, thin), 1e-6);
  EXPECT_LT(relative_error(run(a, thick, {}), constant(a.grid().shape(), 0.02)), 0.05);
}

TEST_P(LongObject, AtALowTiltAWidePlateGetsWideMargins) {
  const Projector a = laminography(14, 20), wide(a.geometry(), Grid({14, 141, 141}, 1.0));
  const Array plate = mapped(noise(wide.grid().shape(), 1), [](double) { return 0.02; }), y(a.geometry().shape());
  wide.apply(plate, y);
  EXPECT_LT(relative_error(run(a, y, {.iterations = 5}), plate.part(1, {0, 29}).part(2, {0, 31})), 0.05);
}

TEST_P(LongObject, ALaminographySampleThatFitsIsSolvedAsItStands) {
  for (const Index slices : {1, 3, 8, 20}) {
    const Projector a = laminography(slices);
    const Array y(a.geometry().shape());
    for (const Array& sample : {voxelize({{{}, {10, 10, 10}, 0.02}}, a.grid()), noise(a.grid().shape(), 1),
                                mapped(noise(a.grid().shape(), 2), [](double value) { return 1 + value; })}) {
      a.apply(sample, y);
      EXPECT_TRUE(identical(run(a, y, {.iterations = 2}), run(a, y, {.iterations = 2, .extend = Extend::never})))
          << slices;
    }
  }
}

}  // namespace
}  // namespace voxray::testing
