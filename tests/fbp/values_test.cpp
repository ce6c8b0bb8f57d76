// Grey scale, precision, filters, padding, borders, limits and bad input.
#include "backend/common/convert.hpp"
#include "core/math.hpp"
#include "fbp/scans.hpp"
#include "stream/source.hpp"

namespace voxray::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Values = FbpTest;
VOXRAY_ON_EACH_DEVICE(Values);

/// The least and the greatest voxel between two distances from the axis.
std::pair<double, double> extremes(ConstArrayView slice, double inner, double outer) {
  double low = HUGE_VAL, high = -HUGE_VAL;
  for (Index y = 0; y < slice.shape[1]; ++y)
    for (Index x = 0; x < slice.shape[2]; ++x) {
      const double radius = std::hypot(y - middle(slice.shape[1]), x - middle(slice.shape[2]));
      if (radius < inner || radius > outer) continue;
      low = std::min(low, at(slice, 0, y, x));
      high = std::max(high, at(slice, 0, y, x));
    }
  return {low, high};
}

Phantom disc(double radius) { return {{{}, {radius, radius, 1e6}, 1}}; }

TEST_P(Values, TheGreyScaleIsTheSameAtAnySamplingAndMagnification) {
  grid = {{9, 101, 67}, {1.5, 0.75, 1.2}};
  for (const auto& [views, magnification] : {std::pair{180, 1.2}, {720, 10.0}}) {
    Circular scan = cone_scan(spread(0, 360, views), {17, 101});
    scan.source_to_detector = magnification * scan.source_to_axis;
    scan.pixel = {1.3 * magnification, 0.9 * magnification};
    EXPECT_TRUE(right(Geometry::cone(scan), "full turn"));
  }
}

TEST_P(Values, TheDefaultPhantomOnTheDefaultGrid) {
  const Geometry geometry = Geometry::parallel(parallel_scan(spread(0, 180, 150), {41, 101}));
  phantom = default_phantom(geometry);
  grid = default_grid(geometry);
  EXPECT_TRUE(right(geometry, "half turn"));
}

TEST_P(Values, HighMagnificationCostsNoPrecision) {
  const auto image = [&](double source_to_axis) {
    const double scale = source_to_axis / 556;
    const Geometry geometry = Geometry::cone({spread(0, 360, 90), {23, 91}, 1.0, source_to_axis, 556});
    phantom = cylinder_with_bead(36 * scale);
    grid = {grid.shape(), scale};
    return reconstruct(geometry);
  };
  const Array far = image(100);
  EXPECT_LT(relative_error(image(6), far), 1e-5);
  EXPECT_LT(relative_error(image(1), far), 1e-5);
}

TEST_P(Values, DoubleIsDoubleThroughout) {
  Circular scan = cone_scan(spread(0, 220, 31));
  scan.axis_roll_deg = 2;
  const Geometry geometry = Geometry::cone(scan);
  const Array a = noise(geometry.shape(), 1, DType::float64), b = noise(geometry.shape(), 2, DType::float64);
  const Array sum(geometry.shape(), DType::float64);
  for (Index n = 0; n < count(sum.shape); ++n) sum.as<double>()[n] = a.as<double>()[n] + 1e-9 * b.as<double>()[n];
  const Array of_sum = reconstruct(sum, geometry, grid), of_a = reconstruct(a, geometry, grid);
  for (Index n = 0; n < count(of_sum.shape); ++n)
    of_sum.as<double>()[n] = (of_sum.as<double>()[n] - of_a.as<double>()[n]) * 1e9;
  EXPECT_LT(relative_error(of_sum, reconstruct(b, geometry, grid)), 1e-5);
  EXPECT_LT(relative_error(reconstruct(noise(geometry.shape(), 1), geometry, grid), of_a), 2e-5);
}

TEST_P(Values, AirBesideADiscThatFillsTheDetectorIsZero) {
  const Geometry geometry = Geometry::parallel(parallel_scan(spread(0, 180, 400), {1, 401}));
  phantom = disc(0.95 * 200.5);
  grid = default_grid(geometry);
  const Array smooth = reconstruct(geometry);
  EXPECT_TRUE(identical(smooth, reconstruct(geometry, {.padding = Padding::zero})));
  double air = 0;
  for (const double angle : spread(0, 360, 72))
    air += mean_near(smooth, grid, 197 * Vec3{sincos_deg(angle).cos, sincos_deg(angle).sin}, 2) / 72;
  EXPECT_NEAR(air, 0, 0.002);
  EXPECT_NEAR(mean_near(smooth, grid, {}, 150), 1, 0.001);
}

/// One row that sees 45 mm each way from the axis.
std::vector<Geometry> truncating_scans() {
  Circular half_fan = cone_scan(spread(0, 360, 180), {1, 55});
  half_fan.axis_column = 9;
  return {Geometry::parallel(parallel_scan(spread(0, 180, 120), {1, 91})), Geometry::cone(half_fan),
          Geometry::cone(cone_scan(spread(0, 360, 180), {1, 91})),
          Geometry::cone(cone_scan(spread(0, 220, 180), {1, 91}))};
}

TEST_P(Values, ATruncatedObjectHasNoBrightRim) {
  grid = {{1, 91, 91}, 1.0};
  for (const Geometry& geometry : truncating_scans()) {
    // Padding reaches twice the field of view. What lies beyond raises the whole slice.
    for (const auto& [overfill, error] : {std::pair{1.1, 0.01}, {1.5, 0.015}, {2.0, 0.04}, {3.0, 0.2}}) {
      phantom = disc(overfill * 45);
      const auto [low, high] = extremes(reconstruct(geometry), 0, 43.5);
      EXPECT_NEAR(low, 1, error) << overfill;
      EXPECT_NEAR(high, 1, error) << overfill;
    }
    phantom = disc(1.5 * 45);
    EXPECT_LT(extremes(reconstruct(geometry, {.padding = Padding::fixed}), 0, 43.5).second, 1.05);
    EXPECT_GT(extremes(reconstruct(geometry, {.padding = Padding::zero}), 0, 43.5).second, 2);
  }
}

TEST_P(Values, PaddingFollowsAnObjectOffTheAxisAndIgnoresItsInclusions) {
  grid = {{1, 91, 91}, 1.0};
  const Phantom oval{{{9, -5, 0}, {85, 52, 1e6}, 1}};
  const Phantom cored{disc(68)[0], disc(35)[0], {{12, 20, 0}, {7, 7, 7}, 3}};
  for (const Phantom& object : {oval, cored})
    for (const Geometry& geometry : truncating_scans()) {
      phantom = object;
      const Array slice = reconstruct(geometry);
      for (const double angle : spread(0, 360, 8))
        EXPECT_NEAR(mean_near(slice, grid, 41 * Vec3{sincos_deg(angle).cos, sincos_deg(angle).sin}, 2.5), 1, 0.08);
    }
}

TEST_P(Values, SmoothPaddingIsFixedOnNoise) {
  const Geometry geometry = Geometry::cone(cone_scan(spread(0, 360, 200)));
  const Array views = noise(geometry.shape(), 5);
  for (int positive = 0; positive < 2; ++positive) {
    EXPECT_TRUE(
        identical(reconstruct(views, geometry, grid), reconstruct(views, geometry, grid, {.padding = Padding::fixed})));
    for (float& value : std::span(views.as<float>(), count(views.shape))) value = std::abs(value);
  }
}

// One view of a cosine comes back as that cosine times pi, its frequency and the window.
TEST_P(Values, EachFilterHasItsWindow) {
  const Geometry geometry = Geometry::parallel(parallel_scan({0}, {1, 2001}));
  const auto window_at = [&](double nyquists, Filter filter, double cutoff) {
    const Array view(geometry.shape());
    for (Index n = 0; n < 2001; ++n)
      view.as<float>()[n] = std::cos(pi * nyquists * (n - 1000)) * std::pow(std::sin(pi * n / 2000), 2);
    return at(reconstruct(view, geometry, {1, 1.0}, {filter, cutoff}), 0, 0, 0) / (pi * nyquists / 2);
  };
  for (const double cutoff : {1.0, 0.6}) {
    const double frequency = 2 * cutoff / 3;
    EXPECT_NEAR(window_at(frequency, Filter::ram_lak, cutoff), 1, 1e-3);
    EXPECT_NEAR(window_at(frequency, Filter::shepp_logan, cutoff), 0.827, 1e-3);
    EXPECT_NEAR(window_at(frequency, Filter::cosine, cutoff), 0.5, 1e-3);
    EXPECT_NEAR(window_at(frequency, Filter::hamming, cutoff), 0.31, 1e-3);
    EXPECT_NEAR(window_at(frequency, Filter::hann, cutoff), 0.25, 1e-3);
  }
  EXPECT_NEAR(window_at(0.7, Filter::ram_lak, 0.6), 0, 1e-3);
  for (const double cutoff : {0.0, 1.5, std::nan("")})
    EXPECT_THAT([&] { window_at(0.5, Filter::hann, cutoff); }, throws_with("cutoff"));
}

TEST_P(Values, AnyNumberOfViews) {
  phantom = disc(9);
  grid = {{1, 9, 11}, 1.0};
  for (const Index views : {1, 2, 1023, 1024, 1025, 2047, 2048, 2049, 16385, 65537}) {
    const Array volume = reconstruct(Geometry::cone(cone_scan(spread(0, 360, views), {1, 25})));
    EXPECT_NEAR(mean_near(volume, grid, {}, 3), 1, 0.01) << views;
  }
}

TEST_P(Values, AnyNumberOfColumns) {
  phantom = disc(2000);
  grid = {{1, 5, 7}, 1.0, {0, 900, -1500}};
  EXPECT_NEAR(at(reconstruct(Geometry::parallel(parallel_scan(spread(0, 180, 50), {1, 4100}))), 0, 2, 3), 1, 0.001);
  grid = {1, 1.0};
  for (const Index columns : {1, 2, 3})
    EXPECT_TRUE(std::isfinite(at(reconstruct(Geometry::cone(cone_scan(spread(0, 360, 9), {2, columns}))), 0, 0, 0)));
}

TEST_P(Values, SlabsGiveTheWholeResult) {
  Circular scan = cone_scan(spread(0, 360, 40), {41, 61});
  scan.axis_roll_deg = -4;
  scan.axis_column = 12;
  grid = {{47, 79, 83}, 1.0};
  for (const auto& [detector, border] :
       {std::pair{Detector::flat, Border::zero}, {Detector::arc, Border::edge}, {Detector::flat, Border::wrap}}) {
    scan.detector = detector;
    const Geometry geometry = Geometry::cone(scan);
    const Array views = noise(geometry.shape(), 3), whole = reconstruct(views, geometry, grid, {.border = border});
    for (const Range slices : {Range{0, 9}, {9, 10}, {10, 44}, {44, 46}})
      EXPECT_LT(
          relative_error(reconstruct(views, geometry, grid.part(0, slices), {.border = border}), whole.part(0, slices)),
          2e-5);
  }
}

TEST_P(Values, AnyTypeAndStrides) {
  const Geometry geometry = Geometry::cone(cone_scan(spread(0, 360, 20)));
  const auto [views, rows, columns] = geometry.shape();
  const Array dense = noise(geometry.shape(), 4), storage({columns, rows, views}, DType::float64);
  const ArrayView fortran{storage.as<double>() + views - 1, DType::float64, dense.shape, {-1, views, views * rows}};
  copy_array(fortran, dense);
  const Array volume(grid.shape());
  fbp(fortran, geometry, grid, volume, {}, execution());
  EXPECT_TRUE(identical(volume, reconstruct(dense, geometry, grid)));
}

TEST_P(Values, NonFiniteValuesAreRepairedAndCounted) {
  Circular scan = cone_scan(spread(0, 360, 180));
  for (const double roll : {0.0, 0.5}) {
    scan.axis_roll_deg = roll;
    const Geometry geometry = Geometry::cone(scan);
    const Array views = project_phantom(phantom, geometry);
    for (Index view = 0; view < 180; ++view) store(views, view, 11, 30, NAN);
    store(views, 5, 12, 0, INFINITY);
    store(views, 9, 10, 50, -INFINITY);
    warnings.clear();
    EXPECT_TRUE(is_right(reconstruct(views, geometry, grid), grid, phantom));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("182 of the line integrals were not finite")));
    const Array nothing = reconstruct(poisoned(geometry.shape()), geometry, grid);
    EXPECT_EQ(dot(nothing, nothing), 0);
  }
}

TEST_P(Values, BackprojectSumsSamplesOverDepthSquared) {
  const Geometry geometry = Geometry::cone(cone_scan({0, 90, 0}));
  const Array ones = constant(geometry.shape(), 1), voxel({1, 1, 1});
  backproject(ones, geometry, {1, 1.0, {0, 26, 0}}, voxel, {}, execution());
  EXPECT_NEAR(*voxel.as<float>(), 1 + 2 / (1.1 * 1.1), 1e-6);
}

TEST_P(Values, BordersReadZeroTheEdgeOrTheOtherSide) {
  const Geometry geometry = Geometry::parallel(parallel_scan({0}, {2, 3}));
  const std::array<float, 6> view{1, 2, 4, 10, 20, 40};
  const auto slices = [&](Border border) {
    std::vector<float> volume(4 * 6);
    backproject(view_of(view.data(), {1, 2, 3}), geometry, {{4, 1, 6}, 1.0}, view_of(volume.data(), {4, 1, 6}),
                {border}, execution());
    return volume;
  };
  const auto near = [](const std::vector<float>& want) {
    return ::testing::Pointwise(::testing::FloatNear(1e-4), want);
  };
  EXPECT_THAT(slices(Border::zero),
              near({0, 0, 0, 0, 0, 0, 0, 0.5, 1.5, 3, 2, 0, 0, 5, 15, 30, 20, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_THAT(slices(Border::edge),
              near({1, 1, 1.5, 3, 4, 4, 1, 1, 1.5, 3, 4, 4, 10, 10, 15, 30, 40, 40, 10, 10, 15, 30, 40, 40}));
  EXPECT_THAT(slices(Border::wrap), near({30, 25, 15, 30, 25, 15, 3, 2.5, 1.5, 3, 2.5, 1.5,
                                          30, 25, 15, 30, 25, 15, 3, 2.5, 1.5, 3, 2.5, 1.5}));
}

TEST_P(Values, WrongArgumentsAreNamed) {
  const Geometry geometry = Geometry::cone(cone_scan(spread(0, 360, 20)));
  const Array views = noise(geometry.shape(), 1);
  EXPECT_THAT([&] { reconstruct(views.part(0, {0, 19}), geometry, grid); }, throws_with("line_integrals must have"));
  EXPECT_THAT([&] { fbp(views, geometry, grid, Array({1, 2, 3})); }, throws_with("out must have"));
  EXPECT_THAT([&] { fbp(views, geometry, {views.shape, 1.0}, views); }, throws_with("overlaps"));
  EXPECT_THAT([&] { reconstruct(views, geometry, {3, 1.0, {500, 0, 0}}); }, throws_with("outside the field of view"));
  EXPECT_THAT([&] { reconstruct(views, geometry, {3, 400.0}, {.border = Border::edge}); }, throws_with("zero border"));
}

}  // namespace
}  // namespace voxray::testing
