#include "recon/fbp.hpp"
#include "recon/fbp/batch.hpp"
#include "scans.hpp"
#include "voxray/gradients.hpp"
#include "voxray/streaming.hpp"

namespace voxray::testing {
namespace {

constexpr DType f32 = DType::float32, f64 = DType::float64;

class Precisions : public OnEachDevice {
 protected:
  Array made_with(Precision precision, DType output) const {
    const Array volume = poisoned(grid.shape(), output);
    fbp(views, geometry, grid, volume, {.precision = precision}, execution());
    return volume;
  }

  static Array converted(ConstArrayView from, DType dtype) {
    const Array to(from.shape, dtype);
    copy_array(to, from);
    return to;
  }

  const Geometry geometry = Geometry::cone(cone_scan(spread(0, 360, 301), {41, 37}));
  const Grid grid{{35, 23, 25}, 1.0};
  const Array views = project_phantom(cylinder_with_bead(11), geometry);
};
VOXRAY_ON_EACH_DEVICE(Precisions);

TEST_P(Precisions, AreIndependentOfTheOutputsType) {
  const Array narrow = made_with(Precision::automatic, f32), wide = made_with(Precision::automatic, f64);
  EXPECT_TRUE(identical(made_with(Precision::float32, f32), narrow));
  EXPECT_TRUE(identical(made_with(Precision::float64, f64), wide));
  // Each is rounded once, by 6e-8 at most.
  EXPECT_LT(relative_error(made_with(Precision::float64, f32), wide), 6e-8);
  EXPECT_GT(relative_error(narrow, wide), 6e-8);

  const Array widened = made_with(Precision::float32, f64), mixed = made_with(Precision::mixed, f64);
  EXPECT_EQ(relative_error(converted(widened, f32), widened), 0);
  EXPECT_GT(relative_error(converted(mixed, f32), mixed), 0);
  for (const Array& volume : {widened, mixed, made_with(Precision::mixed, f32)})
    EXPECT_LT(relative_error(volume, wide), 2e-5);
}

TEST_P(Precisions, MixedSumsKeepWhatFloatSumsLose) {
  Circular tilted = cone_scan(spread(0, 360, 65537), {9, 11});
  const Geometry upright = Geometry::cone(tilted);
  tilted.axis_tilt_deg = 30;
  const Array offset = noise(upright.shape(), 1);
  for (Index i = 0; i < count(offset.shape); ++i) offset.as<float>()[i] += 1000;
  const Grid few({3, 4, 5}, 0.7);
  for (const Geometry& scan :
       {upright, Geometry::cone(tilted), Geometry::parallel(parallel_scan(spread(0, 180, 65537), {9, 11}))}) {
    const auto sum = [&](Precision precision) {
      const Array volume = poisoned(few.shape(), f64);
      backproject(offset, scan, few, volume, {.precision = precision}, execution());
      return volume;
    };
    const Array exact = sum(Precision::float64);
    const double narrow = relative_error(sum(Precision::float32), exact);
    const double mixed = relative_error(sum(Precision::mixed), exact);
    EXPECT_LT(mixed, narrow / 4);
    // The errors of the bursts do not add up, so the whole is as good as one rounding to float.
    EXPECT_LT(mixed, 6e-8);
  }
}

TEST_P(Precisions, MixedSplitEqualsWhole) {
  const Array whole = made_with(Precision::mixed, f64);
  for (const DType output : {f32, f64})
    for (const auto& [slab, memory] : {std::pair<Index, Index>{18, 0}, {8, 0}, {0, 150'000}}) {
      Execution limits = execution();
      limits.device_memory = memory;
      const Array parts = poisoned(grid.shape(), output);
      const RunReport run = run_fbp({array_source(views)}, geometry, grid, {.precision = Precision::mixed}, output,
                                    *array_sink(parts), limits, {.slab = slab});
      EXPECT_TRUE(slab > 0 || run.plan.block < views_in_burst) << run.plan.block;
      EXPECT_LT(relative_error(parts, whole), 2e-6) << slab;
    }
}

TEST_P(Precisions, ReachStreamingSweepsAndGradients) {
  const FbpOptions mixed{.precision = Precision::mixed}, wide{.precision = Precision::float64};
  StreamingReconstructor stream(geometry, grid, mixed, execution());
  stream.push(views);
  const Array streamed = poisoned(grid.shape(), f64);
  stream.finish(streamed);
  EXPECT_LT(relative_error(streamed, made_with(Precision::mixed, f64)), 2e-6);
  EXPECT_GT(relative_error(converted(streamed, f32), streamed), 0);

  const Grid slice = grid.part(0, {17, 18});
  const Array images = poisoned({2, 23, 25}), exact = made_with(Precision::float64, f64);
  sweep(views, std::array{Trial{geometry, slice, mixed}, Trial{geometry, slice, wide}}, images, execution());
  EXPECT_LT(relative_error(images.part(0, {0, 1}), exact.part(0, {17, 18})), 2e-5);
  EXPECT_LT(relative_error(images.part(0, {1, 2}), exact.part(0, {17, 18})), 6e-8);

  const Array gradient = poisoned(geometry.shape()), exact_gradient = poisoned(geometry.shape(), f64);
  fbp_adjoint(exact, geometry, grid, gradient, wide, execution());
  fbp_adjoint(exact, geometry, grid, exact_gradient, {}, execution());
  EXPECT_LT(relative_error(gradient, exact_gradient), 6e-8);
}

TEST_P(Precisions, ReachBatches) {
  for (const Index rows : {1, 5})
    for (const bool on_host : {true, false})
      for (const DType output : {f32, f64})
        for (const Precision precision : {Precision::mixed, Precision::float64}) {
          const Geometry scan = Geometry::cone(cone_scan(spread(0, 360, 70), {rows, 37}));
          const Grid slices({rows, 17, 19}, 0.8);
          const auto queue = device().queue();
          const Array given = noise({140, rows, 37}, 1), got({2 * rows, 17, 19}, output), want(slices.shape(), f64);
          const Array in = on_host ? given : upload(*queue, given);
          const Array out = on_host ? got : queue->allocate(got.shape, output);
          queue->finish();
          backproject_each(std::array{in.part(0, {0, 70}), in.part(0, {70, 140})}, scan, slices,
                           std::array{out.part(0, {0, rows}), out.part(0, {rows, 2 * rows})}, {.precision = precision},
                           execution());
          if (!on_host) copy_array(got, out);
          backproject(given.part(0, {70, 140}), scan, slices, want, {}, execution());
          EXPECT_LT(relative_error(got.part(0, {rows, 2 * rows}), want), precision == Precision::mixed ? 2e-5 : 6e-8);
          EXPECT_EQ(relative_error(converted(got, f32), got) > 0, output == f64);
        }
}

}  // namespace
}  // namespace voxray::testing
