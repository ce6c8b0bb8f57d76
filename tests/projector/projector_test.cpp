#include "voxray/projector.hpp"

#include <future>
#include <numbers>
#include <random>

#include "stream/source.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/phantoms.hpp"

namespace voxray::testing {
namespace {

constexpr ProjectorOptions interpolated{.model = Model::interpolated}, fast{.adjoint = Adjoint::fast};

Circular scan(Index views = 13, ImageShape shape = {15, 27}) {
  return {.angles_deg = spread(5, 365, views),
          .shape = shape,
          .pixel = {1.7, 1.4},
          .source_to_axis = 40,
          .source_to_detector = 70};
}

Projector small(ProjectorOptions options = {}) { return {Geometry::cone(scan()), Grid({11, 14, 17}, 1.0), options}; }

Array forward(const Projector& a, ConstArrayView x, const Execution& execution) {
  Array y = poisoned(a.geometry().shape(), x.dtype);
  a.apply(x, y, execution);
  return y;
}

Array adjoint(const Projector& a, ConstArrayView y, const Execution& execution) {
  Array x = poisoned(a.grid().shape(), y.dtype);
  a.apply_adjoint(y, x, execution);
  return x;
}

/// Every kind of beam and detector, tilted or not, in 3-D and 2-D, with oblong voxels and pixels.
std::vector<std::pair<Geometry, Grid>> setups(Index views) {
  const Grid grid({24, 30, 34}, {0.6, 0.5, 0.45}, {0.3, -0.4, 0.2}), slice({1, 30, 34}, {7.0, 0.5, 0.45});
  Circular flat = scan(views, {48, 64});
  flat.pixel = 0.5;
  flat.source_to_axis = 25;
  flat.source_to_detector = 40;
  Circular arc = flat, tilted = flat;
  arc.detector = Detector::arc;
  tilted.axis_tilt_deg = 35;
  tilted.axis_roll_deg = 8;
  std::vector<std::pair<Geometry, Grid>> all;
  for (const Circular& each : {flat, arc, tilted}) all.emplace_back(Geometry::cone(each), grid);
  for (const Circular& each : {flat, tilted}) all.emplace_back(Geometry::parallel(each), grid);
  flat.shape[0] = arc.shape[0] = 1;
  for (const Geometry& each : {Geometry::cone(flat), Geometry::cone(arc), Geometry::parallel(flat)})
    all.emplace_back(each, slice);
  return all;
}

using Projectors = OnEachDevice;
VOXRAY_ON_EACH_DEVICE(Projectors);

TEST_P(Projectors, GiveTheChordsOfEllipsoids) {
  const Phantom phantom{{{0.5, -0.5, 0}, {6, 5, 5.5}, 0.1}, {{2, 1, 0}, {2, 2.5, 3}, 0.05}};
  for (const auto& [geometry, grid] : setups(5))
    for (const ProjectorOptions options : {ProjectorOptions{}, interpolated}) {
      const Array volume = voxelize(phantom, grid.shape()[0] > 1 ? grid : Grid(grid.shape(), {0.01, 0.5, 0.45}));
      const Array got = forward({geometry, grid, options}, volume, execution()),
                  want = project_phantom(phantom, geometry);
      // Voxels blur the edges, so only long chords are exact. The longest gives 1.4.
      double error = 0, total = 0;
      for (Index i = 0; i < count(want.shape); ++i) {
        if (want.as<float>()[i] < 0.7) continue;
        error += got.as<float>()[i] - want.as<float>()[i];
        total += want.as<float>()[i];
        ASSERT_NEAR(got.as<float>()[i], want.as<float>()[i], 0.07);
      }
      EXPECT_LT(std::abs(error) / total, 0.005);
    }
}

TEST_P(Projectors, RaysAlongVoxelFacesLeaveNoStripes) {
  for (const Index n : {16, 17})
    for (const Index columns : {8, 9})
      for (const ProjectorOptions options : {ProjectorOptions{}, interpolated}) {
        const Projector a(
            Geometry::parallel({.angles_deg = {0, 90, 180, 270, 45, 135}, .shape = {columns, columns}, .pixel = 0.5}),
            Grid(n, 0.5), options);
        const Array y = forward(a, constant(a.grid().shape(), 1), execution());
        const double side = 0.5 * static_cast<double>(n);
        for (Index view = 0; view < 6; ++view)
          for (Index i = 0; i < columns; ++i) {
            const double off_axis = 0.5 * std::abs(static_cast<double>(i) - static_cast<double>(columns - 1) / 2);
            const double chord = view < 4 ? side : std::numbers::sqrt2 * side - 2 * off_axis;
            // Interpolation rounds the box's corners, and fixed steps do not end at its faces.
            const double tolerance = view < 4 || options.model == Model::joseph ? 1e-4 : 0.25;
            EXPECT_NEAR(at(y, view, i, i), chord, tolerance) << n << " voxels, view " << view << ", column " << i;
          }
      }
}

TEST_P(Projectors, TheAdjointIsExactOnRandomGeometries) {
  std::mt19937 random(7);
  const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  for (unsigned trial = 0; trial < 16; ++trial) {
    Circular some = scan(static_cast<Index>(between(1, 12)),
                         {static_cast<Index>(between(4, 20)), static_cast<Index>(between(8, 30))});
    some.pixel = {between(0.5, 3), between(0.5, 3)};
    some.axis_offset = between(-2, 2);
    some.axis_tilt_deg = trial % 3 == 0 ? between(-60, 60) : 0;
    some.detector = trial % 8 == 1 ? Detector::arc : Detector::flat;
    const Grid grid({between(3, 14), between(5, 20), between(5, 20)},
                    {between(0.5, 2), between(0.5, 2), between(0.5, 2)});
    const Projector a(trial % 2 ? Geometry::cone(some) : Geometry::parallel(some), grid,
                      trial % 5 < 3 ? ProjectorOptions{} : interpolated);
    for (const auto& [dtype, tolerance] : {std::pair{DType::float32, 2e-5}, {DType::float64, 1e-11}}) {
      const Array x = noise(grid.shape(), trial, dtype), y = forward(a, x, execution());
      EXPECT_NEAR(dot(x, adjoint(a, y, execution())) / dot(y, y), 1, tolerance) << "trial " << trial;
    }
  }
}

TEST_P(Projectors, TheFastAdjointHasTheExactOnesScale) {
  for (const auto& [geometry, grid] : setups(24)) {
    const Array y = project_phantom({{{1, 0, 0}, {7, 6, 6}, 0.1}}, geometry);
    const Array exact = adjoint({geometry, grid}, y, execution()),
                quick = adjoint({geometry, grid, fast}, y, execution());
    EXPECT_NEAR(dot(quick, exact) / dot(exact, exact), 1, 0.003);
    EXPECT_LT(relative_error(quick, exact), 0.05);  // The exact one has a moire pattern.
  }
}

TEST_P(Projectors, SplitEqualsWhole) {
  for (const ProjectorOptions options : {ProjectorOptions{}, interpolated, fast}) {
    const Projector a = small(options);
    const Array x = noise(a.grid().shape(), 1), y = forward(a, x, execution()), back = adjoint(a, y, execution());
    for (const Execution& split : {Execution{.device = GetParam() + "," + GetParam()},
                                   {.device = GetParam() + ",cpu"},
                                   {.device = GetParam(), .device_memory = 34'000}}) {
      EXPECT_LT(relative_error(forward(a, x, split), y), 2e-5);
      EXPECT_LT(relative_error(adjoint(a, y, split), back), 2e-5);
    }
    EXPECT_THAT([&] { forward(a, x, {.device = GetParam(), .device_memory = 1000}); },
                throws_with<OutOfMemory>("device memory"));
  }
}

TEST_P(Projectors, AnyLayoutGivesTheBitsOfAContiguousCopy) {
  const Projector a = small(fast);
  const Array stored = noise({17, 14, 11}, 2), copy(a.grid().shape());
  const ConstArrayView turned{stored.as<float>() + 10, DType::float32, copy.shape, {-1, 11, 14 * 11}};
  copy_array(copy, turned);
  const Array y = forward(a, copy, execution()), wide = poisoned({13, 15, 54});
  const ArrayView every_other{wide.data, DType::float32, y.shape, {15 * 54, 54, 2}};
  a.apply(turned, every_other, execution());
  EXPECT_TRUE(identical(every_other, y));
  EXPECT_TRUE(std::isnan(at(wide, 3, 3, 3)));
  EXPECT_TRUE(identical(adjoint(a, every_other, execution()), adjoint(a, y, execution())));
}

TEST_P(Projectors, WorkOnTheDevicesOwnArraysAndKeepTheirMemory) {
  const Projector a = small(fast);
  const auto queue = device().queue();
  const Array x = noise(a.grid().shape(), 3), back = poisoned(x.shape);
  const Array on_x = upload(*queue, x), on_y = queue->allocate(a.geometry().shape(), DType::float32),
              on_back = queue->allocate(x.shape, DType::float32);
  queue->finish();
  Execution on_stream = execution();
  on_stream.stream = 0;
  for (const Execution& each : {execution(), on_stream, execution(), on_stream}) {
    a.apply(on_x, on_y, each);
    a.apply_adjoint(on_y, on_back, each);
  }
  device().queue(0)->finish();
  copy_array(back, on_back);
  EXPECT_LT(relative_error(back, adjoint(a, forward(a, x, execution()), execution())), 2e-5);
}

TEST_P(Projectors, ThreadsGetTheSameBits) {
  const Projector a = small();
  const Array x = noise(a.grid().shape(), 4);
  const auto round_trip = [&] { return adjoint(a, forward(a, x, execution()), execution()); };
  const Array first = round_trip();
  std::vector<std::future<Array>> others(12);
  for (auto& other : others) other = std::async(std::launch::async, round_trip);
  for (auto& other : others) EXPECT_TRUE(identical(other.get(), first));
}

TEST_P(Projectors, ShuffledViewsAreTheSameViews) {
  const Projector a = small();
  const std::vector<Index> order{7, 0, 12, 3, 9, 1, 11, 5, 2, 8};
  const Array x = noise(a.grid().shape(), 5), y = forward(a, x, execution());
  const Array shuffled = forward({a.geometry().select(order), a.grid()}, x, execution());
  for (Index i = 0; i < 10; ++i)
    EXPECT_LT(relative_error(shuffled.part(0, {i, i + 1}), y.part(0, {order[i], order[i] + 1})), 2e-5);
}

TEST_P(Projectors, AStackEqualsItsSlices) {
  for (const ProjectorOptions options : {ProjectorOptions{}, interpolated, fast}) {
    const Projector one(Geometry::parallel(scan(9, {1, 27})), Grid({1, 14, 17}, {0.3, 1.2, 1.0}, {0, 1, -2}), options);
    const Projector five = one.stacked(5).value();
    const Array x = noise(five.grid().shape(), 6), y = forward(five, x, execution()),
                back = adjoint(five, y, execution());
    for (const Index i : {0, 3, 4}) {
      EXPECT_LT(relative_error(y.part(1, {i, i + 1}), forward(one, x.part(0, {i, i + 1}), execution())), 2e-5);
      EXPECT_LT(relative_error(back.part(0, {i, i + 1}), adjoint(one, y.part(1, {i, i + 1}), execution())), 2e-5);
    }
  }
  EXPECT_FALSE(Projector(Geometry::cone(scan(9, {1, 27})), Grid({1, 14, 17}, 1.0)).stacked(5));
}

TEST_P(Projectors, AFanTakesAStackOfSlices) {
  Circular arc = scan(9, {1, 27}), raised = arc;
  arc.detector = Detector::arc;
  raised.central_row = 0.2;
  for (const Circular& each : {scan(9, {1, 27}), arc, raised})
    for (const ProjectorOptions options : {ProjectorOptions{}, interpolated, fast}) {
      const Projector a(Geometry::cone(each), Grid({1, 14, 17}, 1.0), options);
      const Array x = noise({11, 14, 17}, 6), batch({11, 9, 27}), alone({9, 11, 27}), back(x.shape);
      for (Index i = 0; i < 11; ++i) {
        a.apply(x.part(0, {i, i + 1}), alone.part(1, {i, i + 1}), execution());
        a.apply_adjoint(alone.part(1, {i, i + 1}), back.part(0, {i, i + 1}), execution());
      }
      const ArrayView item_by_item{batch.data, batch.dtype, alone.shape, {27, 9 * 27, 1}};
      for (const Execution& where :
           {execution(), Execution{.device = GetParam(), .device_memory = 100'000}, {.device = GetParam() + ",cpu"}})
        for (const ArrayView& y : {item_by_item, ArrayView(batch.data, batch.dtype, alone.shape)}) {
          const Array got = poisoned(x.shape);
          std::fill_n(batch.as<float>(), count(batch.shape), NAN);
          a.apply(x, y, where);
          a.apply_adjoint(y, got, where);
          EXPECT_LT(relative_error(y, alone), 2e-5);
          EXPECT_LT(relative_error(got, back), 2e-5);
        }
      EXPECT_THROW(a.apply(x, alone.part(1, {0, 10}), execution()), InvalidArgument);
    }
}

TEST_P(Projectors, ASmallRegionIsAPartOfTheWhole) {
  const Grid whole({21, 14, 17}, 1.0);
  const Geometry geometry = Geometry::cone(scan(13, {41, 27}));
  const Array y = noise(geometry.shape(), 7);
  for (const ProjectorOptions options : {ProjectorOptions{}, fast})
    for (const Range slices : {Range{14, 19}, {3, 4}}) {
      const Projector a(geometry, whole, options), region(geometry, whole.part(0, slices), options);
      EXPECT_LT(relative_error(adjoint(region, y, execution()), adjoint(a, y, execution()).part(0, slices)), 2e-5);
      const Array x = constant(whole.shape(), 0), some = noise(region.grid().shape(), 8);
      copy_array(x.part(0, slices), some);
      EXPECT_LT(relative_error(forward(region, some, execution()), forward(a, x, execution())), 2e-5);
    }
}

TEST_P(Projectors, TheNormIsWhatThePowerMethodTendsTo) {
  const Projector a(Geometry::cone(scan(5, {9, 11})), Grid({8, 6, 7}, 1.0));
  Array x = noise(a.grid().shape(), 7, DType::float64);
  double norm = 0;
  for (int step = 0; step < 400; ++step) {
    const double length = std::sqrt(dot(x, x));
    std::for_each_n(x.as<double>(), count(x.shape), [&](double& value) { value /= length; });
    const Array y = forward(a, x, {.device = "cpu"});
    norm = std::sqrt(dot(y, y));
    x = adjoint(a, y, {.device = "cpu"});
  }
  EXPECT_NEAR(a.norm(execution()) / norm, 1, 1e-4);
}

TEST(Projector, NamesWhatIsWrong) {
  const Projector a = small();
  const Array x(a.grid().shape()), y(a.geometry().shape());
  const auto refuses = [](const char* words) { return throws_with<InvalidArgument>(words); };
  EXPECT_THAT([&] { a.apply(y, y); }, refuses("the volume must have the shape 11 x 14 x 17"));
  EXPECT_THAT([&] { a.apply_adjoint(y, x.part(0, {0, 3})); }, refuses("out must have the shape"));
  EXPECT_THAT([&] { a.apply({y.as<float>() + 99, DType::float32, x.shape}, y); }, refuses("out overlaps the volume"));
  EXPECT_THAT([&] { a.apply(x, {y.data, y.dtype, y.shape, {0, 27, 1}}); }, refuses("out overlaps itself"));
  EXPECT_THAT([&] { a.apply({nullptr, x.dtype, x.shape}, y); }, refuses("no data"));
  EXPECT_THAT([&] { a.apply({x.data, x.dtype, x.shape, x.strides, {77}}, y); }, refuses("cuda:77"));
  EXPECT_THAT([&] { a.apply(x, y, {.memory = -1}); }, refuses("memory must be"));
  for (const double step : {0.0, -1.0, std::nan("")})
    EXPECT_THAT([&] { small({.step = step}); }, refuses("step must be"));
  EXPECT_THAT([&] { Projector(a.geometry(), Grid(4, 1.0, {900, 0, 0})); }, refuses("outside the field of view"));
}

TEST(Projector, TakesInterleavedPartsOfOneArray) {
  const Projector a(Geometry::parallel({.angles_deg = {0, 30, 60, 90}, .shape = {4, 4}}), Grid(4, 1.0));
  const Array both = noise({4, 4, 8}, 8);
  EXPECT_NO_THROW(a.apply(both.part(2, {0, 4}), both.part(2, {4, 8})));
  EXPECT_NO_THROW(a.apply({both.data, both.dtype, {4, 4, 4}, {32, 8, 2}},
                          {both.as<float>() + 1, both.dtype, {4, 4, 4}, {32, 8, 2}}));
  EXPECT_THROW(a.apply(both.part(2, {0, 4}), both.part(2, {3, 7})), InvalidArgument);
}

TEST(Projector, WarnsOfRadians) {
  const Projector a(Geometry::parallel({.angles_deg = spread(0, std::numbers::pi, 30), .shape = {1, 9}}),
                    Grid({1, 6, 6}, 1.0));
  std::vector<std::string> heard;
  const Execution execution{.device = "cpu",
                            .monitor = {.warn = [&](std::string_view text) { heard.emplace_back(text); }}};
  for (int call = 0; call < 2; ++call) forward(a, noise({1, 6, 6}, 9), execution);
  EXPECT_THAT(heard, ::testing::ElementsAre(::testing::HasSubstr("radians")));
  EXPECT_THAT(small().warnings(), ::testing::IsEmpty());
}

TEST(Projector, CanBeCancelledAndCompared) {
  const Projector a = small();
  EXPECT_THROW(forward(a, noise(a.grid().shape(), 1), {.monitor = {.cancelled = [] { return true; }}}), Cancelled);
  EXPECT_EQ(a, small());
  EXPECT_NE(a, small(fast));
}

}  // namespace
}  // namespace voxray::testing
