#include "voxray/sweep.hpp"

#include <atomic>

#include "fbp/scans.hpp"
#include "recon/fbp.hpp"
#include "recon/fbp/filter_plan.hpp"

namespace voxray::testing {
namespace {

class Sweeps : public FbpTest {
 protected:
  void expect_as_separate_runs(ConstArrayView views, const std::vector<Trial>& trials) {
    const Shape slice = trials[0].grid.shape();
    const Array images = poisoned({std::ssize(trials), slice[1], slice[2]});
    EXPECT_EQ(sweep(views, trials, images, execution()).sharpness.size(), trials.size());
    for (Index n = 0; n < std::ssize(trials); ++n) {
      const Trial& trial = trials[n];
      EXPECT_LT(
          relative_error(images.part(0, {n, n + 1}), reconstruct(views, trial.geometry, trial.grid, trial.options)),
          2e-5);
      if (n > 0) {
        EXPECT_GT(relative_error(images.part(0, {n, n + 1}), images.part(0, {0, 1})), 2e-4);
      }
    }
  }

  /// The best of `values` for a noisy scan of the default phantom.
  double best(const Geometry& geometry, const Grid& slice, std::string_view parameter,
              const std::vector<double>& values) {
    const Array views = project_phantom(default_phantom(geometry), geometry), grain = noise(views.shape, 7);
    for (Index n = 0; n < count(views.shape); ++n) views.as<float>()[n] += 0.03F * grain.as<float>()[n];
    const Array images({std::ssize(values), slice.shape()[1], slice.shape()[2]});
    return values[sweep(views, vary({geometry, slice}, parameter, values), images, execution()).best];
  }
};
VOXRAY_ON_EACH_DEVICE(Sweeps);

TEST_P(Sweeps, RollOnAnOffCentreSliceEqualsSeparateRuns) {
  const Geometry geometry = Geometry::cone(cone_scan(spread(0, 360, 24), {61, 51}));
  expect_as_separate_runs(noise(geometry.shape(), 1),
                          vary({geometry, {{1, 41, 43}, 1.0, {17, 0, 0}}}, "axis_roll_deg", spread(-5, 6, 11)));
}

TEST_P(Sweeps, EveryParameterEqualsSeparateRuns) {
  const Geometry geometry = Geometry::cone(cone_scan(spread(0, 360, 12), {31, 33}));
  const Array views = noise(geometry.shape(), 2);
  const Trial base{geometry, {{5, 21, 23}, 1.0, {4, 1, 0}}, {.border = Border::edge}};
  EXPECT_EQ(sweep_parameters().size(), 10 + 17);
  for (const std::string& name : sweep_parameters()) {
    SCOPED_TRACE(name);
    double start = name == "cutoff" ? 0.2 : name == "pixel" ? 2 : 0;
    if (name.starts_with("center") || name == "axis-column" || name == "central-row") start = 15;
    if (name.starts_with("source-to") || name == "detector-position-y") start = 200;
    if (name == "source-position-y") start = -130;
    expect_as_separate_runs(views, vary(base, name, std::array{start, start + 0.4, start + 0.8}));
  }
}

TEST_P(Sweeps, UfosCentreIsTheAxisColumnPlusAHalf) {
  const Trial base{Geometry::cone(cone_scan(spread(0, 220, 30))), grid};
  const Trial ufo = vary(base, "center-position-x", std::array{43.5})[0],
              own = vary(base, "axis-column", std::array{43.0})[0];
  const Array views = noise(base.geometry.shape(), 3);
  EXPECT_LT(relative_error(reconstruct(views, ufo.geometry, ufo.grid), reconstruct(views, own.geometry, own.grid)),
            2e-5);
}

TEST_P(Sweeps, SharpnessPeaksAtTheRightValue) {
  const Grid slice({1, 91, 91}, 1.0);
  for (const double stop : {180, 360}) {
    Circular scan = parallel_scan(spread(0, stop, 150), {3, 91});
    scan.axis_column = 46.5;
    EXPECT_EQ(best(Geometry::parallel(scan), slice, "axis-column", spread(41, 52, 22)), 46.5) << stop;
  }
  for (const double stop : {220, 360}) {
    Circular scan = cone_scan(spread(0, stop, 150), {5, 91});
    scan.axis_column = 43.5;
    EXPECT_EQ(best(Geometry::cone(scan), slice, "axis-column", spread(38, 49, 22)), 43.5) << stop;
  }
  // Most of these values give half-fan weights, which keep an outline sharp when they reach it.
  Circular narrow = cone_scan(spread(0, 360, 90), {4, 48});
  narrow.axis_column = 25.5;
  EXPECT_EQ(best(Geometry::cone(narrow), {{1, 48, 48}, 1.0}, "axis-column", spread(21.5, 30.5, 9)), 25.5);

  Circular scan = cone_scan(spread(0, 360, 120), {91, 91});
  scan.axis_roll_deg = 2;
  EXPECT_EQ(best(Geometry::cone(scan), {{1, 91, 91}, 1.0, {24, 0, 0}}, "axis-roll", spread(-5, 6, 11)), 2);
}

TEST_P(Sweeps, ReadsEachViewOnce) {
  struct Counted final : Source {
    std::shared_ptr<Source> inner;
    mutable std::atomic<Index> rows_read = 0;
    Shape shape() const override { return inner->shape(); }
    DType dtype() const override { return inner->dtype(); }
    void read(Index image, Range rows, void* to) const override {
      rows_read += rows.size();
      inner->read(image, rows, to);
    }
  };
  const Geometry geometry = Geometry::cone(cone_scan(spread(0, 360, 20)));
  const Array views = noise(geometry.shape(), 4);
  const auto source = std::make_shared<Counted>();
  source->inner = array_source(views);
  run_sweep({source}, vary({geometry, grid}, "axis-column", spread(40, 50, 10)), Array({10, 79, 83}), execution());
  EXPECT_LE(source->rows_read, 20 * 5);
}

TEST(Sweep, TheAxisOfAHalfTurnDoesNotChangeTheFiltering) {
  const auto trials =
      vary({Geometry::parallel(parallel_scan(spread(0, 180, 90))), {5, 1.0}}, "axis-column", std::array{30.2, 51.0});
  const auto plan = [](const Trial& trial) { return plan_filter(trial.geometry, coverage_of(trial.geometry), {}); };
  EXPECT_TRUE(plan(trials[0]) == plan(trials[1]));
}

TEST(Sweep, WrongArgumentsAreNamed) {
  const Trial base{Geometry::parallel(parallel_scan(spread(0, 180, 9))), {5, 1.0}};
  const Array views = noise(base.geometry.shape(), 1);
  const std::array one{1.0};
  EXPECT_THAT([&] { vary(base, "centre", one); }, throws_with("axis-column"));
  EXPECT_THAT([&] { vary(base, "source-to-axis", one); }, throws_with("parallel beam"));
  EXPECT_THAT([&] { vary({as_vectors(base.geometry), base.grid}, "axis-roll", one); }, throws_with("free vectors"));
  EXPECT_THAT([&] { sweep(views, {}, Array({1, 5, 5})); }, throws_with("at least one value"));
  EXPECT_THAT([&] { sweep(views, std::array{base}, Array({1, 5, 5})); }, throws_with("one slice"));
  EXPECT_THAT([&] { sweep(views, vary(base, "z", one), Array({2, 5, 5})); }, throws_with("one image for each"));
}

}  // namespace
}  // namespace voxray::testing
