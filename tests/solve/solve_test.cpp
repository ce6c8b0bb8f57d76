#include "backend/common/span.hpp"
#include "solving.hpp"
#include "voxray/conversions.hpp"

namespace voxray::testing {
namespace {

class Solve : public Solving {};
VOXRAY_ON_EACH_DEVICE(Solve);

TEST_P(Solve, EveryMethodReachesThePhantom) {
  const Phantom phantom{{{0, 0, 0}, {13, 12, 9}, 0.02}, {{4, -3, 0.4}, {2, 2, 2}, 0.02}};
  const Geometry geometry = Geometry::cone(scan(60, {39, 55}, 1.3));
  const Grid grid({23, 31, 33}, 1.0);
  const Array y = project_phantom(phantom, geometry), of_voxels(y.shape);
  Projector(geometry, grid).apply(voxelize(phantom, grid), of_voxels);
  const double floor = relative_error(of_voxels, y);
  for (const Adjoint adjoint : {Adjoint::exact, Adjoint::fast})
    for (const Method method : all_methods) {
      EXPECT_TRUE(is_right(run({geometry, grid, {.adjoint = adjoint}}, y, {.method = method}), grid, phantom))
          << "method " << static_cast<int>(method) << ", adjoint " << static_cast<int>(adjoint);
      EXPECT_LT(report.residuals.back(), 1.2 * floor);
      EXPECT_EQ(report.added_slices, 0);
    }
}

TEST_P(Solve, ReachesThePhantomOnAHelix) {
  Circular turns = scan(150, {11, 41});
  turns.angles_deg = spread(0, 5 * 360, 150);
  const Geometry geometry = helical(turns, 7);
  const Phantom phantom = cylinder_with_bead(14);
  const Grid grid({15, 31, 31}, 1.0);
  EXPECT_TRUE(
      is_right(run({geometry, grid}, project_phantom(phantom, geometry), {.method = Method::tv}), grid, phantom));
}

/// By Gaussian elimination on the normal equations, with a column of A from each unit volume.
Array dense_least_squares(const Projector& a, ConstArrayView y) {
  const Index n = count(a.grid().shape());
  Array x = mapped(noise(a.grid().shape(), 0), [](double) { return 0; });
  std::vector<Array> columns;
  for (Index i = 0; i < n; ++i) {
    x.as<double>()[i] = 1;
    a.apply(x, columns.emplace_back(y.shape, DType::float64), {.device = "cpu"});
    x.as<double>()[i] = 0;
  }
  std::vector<std::vector<double>> rows(n);
  for (Index i = 0; i < n; ++i)
    for (Index j = 0; j <= n; ++j) rows[i].push_back(dot(columns[i], j < n ? ConstArrayView(columns[j]) : y));
  for (Index i = 0; i < n; ++i)
    for (Index other = 0; other < n; ++other)
      for (Index j = n; other != i && j >= i; --j) rows[other][j] -= rows[other][i] / rows[i][i] * rows[i][j];
  for (Index i = 0; i < n; ++i) x.as<double>()[i] = rows[i][n] / rows[i][i];
  return x;
}

TEST_P(Solve, CglsMatchesDenseLeastSquares) {
  for (const auto& [rows, slices] : {std::pair<Index, Index>{1, 1}, {5, 4}, {9, 4}}) {
    const Projector a(Geometry::cone(scan(14, {rows, 11}, 1.6)), Grid({slices, 5, 6}, 1.0));
    const Array exact(a.geometry().shape(), DType::float64);
    a.apply(mapped(noise(a.grid().shape(), 1), [](double value) { return 1 + value; }), exact);
    const Array y = with_noise(exact, 0.05), dense = dense_least_squares(a, y);
    EXPECT_LT(relative_error(run(a, y, {.iterations = 300}, execution(), DType::float64), dense), 1e-7)
        << rows << " rows";
    EXPECT_LT(relative_error(run(a, y, {.iterations = 300}), dense), 1e-3) << rows << " rows";
  }
}

TEST_P(Solve, BoundedCglsMeetsTheConditionsOfAMinimum) {
  const Projector a(Geometry::parallel(scan(30, {1, 25}, 1)), Grid({1, 16, 17}, 1.0));
  const Array y = with_noise(project_phantom(blob, a.geometry()), 0.01), residual(y.shape, y.dtype);
  const Array x = run(a, y, {.iterations = 150, .lower = 0, .upper = 0.045}, execution(), y.dtype),
              descent(x.shape, x.dtype);
  a.apply(x, residual);
  for (Index i = 0; i < count(y.shape); ++i) residual.as<double>()[i] = y.as<double>()[i] - residual.as<double>()[i];
  a.apply_adjoint(residual, descent);
  for (Index i = 0; i < count(x.shape); ++i) {
    const double value = x.as<double>()[i];
    EXPECT_NEAR(std::clamp(value + descent.as<double>()[i] / 30, 0.0, 0.045), value, 1e-5);
  }
}

TEST_P(Solve, SubsetsOfAnySizeHoldEachViewOnceAndGainAsManyIterations) {
  const Projector a(Geometry::cone(scan(203, {1, 21})), Grid({1, 16, 17}, 1.0));
  const Array y = project_phantom(blob, a.geometry()), start = noise(a.grid().shape(), 1);
  run(a, y, {.method = Method::sirt, .iterations = 1, .initial = start});
  const double whole = report.residuals.front();
  for (const Index subsets : {3, 6, 11, 20, 203}) {
    run(a, y, {.method = Method::sart, .iterations = 1, .subsets = subsets, .relaxation = 1e-9, .initial = start});
    EXPECT_NEAR(report.residuals.front() / whole, 1, 1e-5) << subsets;
    if (subsets > 20) continue;
    EXPECT_LT(relative_error(run(a, y, {.method = Method::sart, .iterations = 2, .subsets = subsets}),
                             run(a, y, {.method = Method::sirt, .iterations = 2 * subsets})),
              0.05)
        << subsets;
  }
}

TEST_P(Solve, NoiseOnGrazingRaysDoesNoHarm) {
  Circular tilted = scan(48, {26, 26}), rolled = scan(48, {10, 26});
  tilted.axis_tilt_deg = 35;
  rolled.axis_roll_deg = 4;
  for (const Circular& each : {tilted, rolled})
    for (const Adjoint adjoint : {Adjoint::exact, Adjoint::fast}) {
      const Projector a(Geometry::cone(each), Grid(18, 1.0), {.adjoint = adjoint});
      const Array y = with_noise(project_phantom(blob, a.geometry()), 0.005), truth = voxelize(blob, a.grid());
      for (const Method method : all_methods)
        EXPECT_LT(relative_error(run(a, y, {.method = method}), truth), 0.5) << static_cast<int>(method);
    }
}

TEST_P(Solve, DefaultsFollowTheScaleOfDataAndLengths) {
  for (const Method method : all_methods) {
    const Array plain = run({.method = method, .iterations = 5});
    for (const auto& [length, value] :
         {std::pair{1.0 / 1024, 1024.0 * 1024}, {1024, 1.0 / 1024 / 1024}, {1, 0x1p-90}, {1, 0x1p90}}) {
      Circular scaled = scan(24, {13, 21}, 2 * length);
      scaled.source_to_axis *= length;
      scaled.source_to_detector *= length;
      const Array x = run({Geometry::cone(scaled), Grid({11, 16, 17}, length)},
                          mapped(tiny_data, [&](double y) { return y * value; }), {.method = method, .iterations = 5});
      EXPECT_LT(relative_error(mapped(x, [&](double mu) { return mu * length / value; }), plain), 1e-4)
          << static_cast<int>(method);
    }
  }
}

TEST_P(Solve, SplitEqualsWhole) {
  for (const Adjoint adjoint : {Adjoint::exact, Adjoint::fast})
    for (const Method method : all_methods) {
      const Projector a(tiny.geometry(), tiny.grid(), {.adjoint = adjoint});
      const SolveOptions options{.method = method, .iterations = 4, .extend = Extend::always};
      const Execution split{.device = GetParam() + "," + GetParam(), .device_memory = 70'000};
      EXPECT_LT(relative_error(run(a, tiny_data, options, split), run(a, tiny_data, options)), 2e-5)
          << static_cast<int>(method);
    }
}

TEST_P(Solve, TakesArraysOnTheDevice) {
  const auto queue = device().queue();
  const Array y = upload(*queue, tiny_data), x = queue->allocate(tiny.grid().shape(), DType::float32), back(x.shape);
  queue->finish();
  const SolveOptions options{.method = Method::sart, .iterations = 2, .start = Start::fbp};
  for (const Index cap : {0, 110'000}) {
    solve(tiny, y, x, options, {.device = GetParam(), .device_memory = cap});
    copy_array(back, x);
    EXPECT_LT(relative_error(back, run(options)), 2e-5);
  }
}

TEST_P(Solve, KeepsToBoundsAndMask) {
  const Array mask =
      mapped(voxelize({{{}, {7, 7, 5}, 1}}, tiny.grid()), [](double part) { return part > 0.5 ? 255 : 0; });
  for (const Method method : all_methods) {
    const Array x = run({.method = method, .iterations = 8, .lower = 0.001, .upper = 0.035, .mask = mask});
    for (Index i = 0; i < count(x.shape); ++i) {
      const float value = x.as<float>()[i];
      ASSERT_TRUE(mask.as<double>()[i] == 0 ? value == 0 : value >= 0.001F && value <= 0.035F) << value;
    }
    EXPECT_LT(report.residuals.back(), 0.3);
  }
}

TEST_P(Solve, RaysOfNoWeightMayHoldAnything) {
  const Array weights = mapped(noise(tiny_data.shape, 2), [](double value) { return value < -0.8 ? 0 : 2 + value; });
  const Array spoilt = mapped(tiny_data, std::identity{});
  for (Index i = 0; i < count(weights.shape); ++i)
    if (weights.as<double>()[i] == 0) spoilt.as<double>()[i] = i % 2 ? NAN : 1e6;
  const Array truth = voxelize(blob, tiny.grid());
  for (const Method method : all_methods) {
    const SolveOptions options{.method = method, .weights = weights};
    const Array x = run(tiny, spoilt, options);
    EXPECT_TRUE(identical(x, run(options))) << static_cast<int>(method);
    EXPECT_LT(relative_error(x, truth), 1.3 * relative_error(run({.method = method}), truth))
        << static_cast<int>(method);
  }
}

TEST_P(Solve, GoesOnFromAStartingVolume) {
  const Array x = run({.method = Method::sirt, .iterations = 3});
  const double from_zero = report.residuals.front();
  solve(tiny, tiny_data, x, {.method = Method::sirt, .iterations = 2, .initial = x}, execution());
  EXPECT_LT(relative_error(x, run({.method = Method::sirt, .iterations = 5})), 1e-6);
  run({.method = Method::sirt, .iterations = 1, .start = Start::fbp});
  EXPECT_LT(report.residuals.front(), 0.3 * from_zero);
}

TEST_P(Solve, StopsAtTheToleranceOrWhenAsked) {
  run({.iterations = 500, .tolerance = 0.01});
  EXPECT_LT(report.residuals.size(), 100);
  EXPECT_TRUE(std::ranges::is_sorted(report.residuals, std::greater{}));

  const Array seen = poisoned(tiny.grid().shape());
  const Array x = run({.callback = [&](const Iterate& iterate) {
    iterate.read(seen);
    return iterate.iteration < 3;
  }});
  EXPECT_EQ(report.residuals.size(), 3);
  EXPECT_TRUE(identical(seen, x));

  Execution impatient = execution();
  double done = 0;
  impatient.monitor = {.progress = [&](std::string_view, double fraction) { done = fraction; },
                       .cancelled = [&] { return done > 0.5; }};
  EXPECT_THROW(run(tiny, tiny_data, {}, impatient), Cancelled);
}

TEST_P(Solve, NoSignalGivesZero) {
  const Array nothing = mapped(tiny_data, [](double) { return 0; });
  for (const Method method : all_methods)
    for (const auto lower : {std::optional<double>(), std::optional(0.0)})
      EXPECT_THAT(run(tiny, nothing, {.method = method, .iterations = 3, .lower = lower}),
                  ::testing::Truly([](const Array& x) { return dot(x, x) == 0; }));
}

TEST_P(Solve, SaysWhereDataIsNotFinite) {
  const Array y = mapped(tiny_data, std::identity{});
  Span<double>{y}(17, 4, 9) = NAN;
  Span<double>{y}(20, 0, 0) = HUGE_VAL;
  EXPECT_THAT([&] { run(tiny, y, {.method = Method::sart}); },
              throws_with<InvalidArgument>("2 of the values are not; the first is at view 17, row 4, column 9"));
  EXPECT_THAT([&] { run({.weights = noise(y.shape, 1)}); },
              throws_with<InvalidArgument>("weights must be finite and not negative"));
  EXPECT_THAT([&] { run({.initial = poisoned(tiny.grid().shape())}); }, throws_with<InvalidArgument>("z 0, y 0, x 0"));
}

TEST_P(Solve, DivergenceIsAnErrorAndLeavesTheOutputAlone) {
  const Array huge = mapped(tiny_data, [](double y) { return y * 3e38; }), x = noise(tiny.grid().shape(), 1);
  for (const Method method : {Method::cgls, Method::tv})
    EXPECT_THAT([&] { solve(tiny, huge, x, {.method = method}, execution()); }, throws_with("diverged"));
  EXPECT_TRUE(identical(x, noise(x.shape, 1)));
}

TEST_P(Solve, RefusesOptionsThatCannotBeRight) {
  const std::vector<std::pair<SolveOptions, std::string>> cases{
      {{.iterations = 0}, "iterations must be"},
      {{.method = Method::sart, .subsets = 25}, "subsets must be from 1 to the 24"},
      {{.subsets = 2}, "subsets is for sart and mlem"},
      {{.method = Method::sirt, .relaxation = 2}, "relaxation must"},
      {{.method = Method::tv, .tv_weight = -1}, "tv_weight must"},
      {{.lower = 1, .upper = 0}, "lower 1 and upper 0"},
      {{.tolerance = NAN}, "tolerance must"},
      {{.mask = tiny_data}, "mask must have the shape"}};
  for (const auto& each : cases) EXPECT_THAT([&] { run(each.first); }, throws_with<InvalidArgument>(each.second));
}

}  // namespace
}  // namespace voxray::testing
