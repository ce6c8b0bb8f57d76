#include "backend/common/span.hpp"
#include "solving.hpp"
#include "voxray/fbp.hpp"

namespace voxray::testing {
namespace {

Array noisy_views(const Projector& a, ConstArrayView truth, double deviation) {
  const Array exact(a.geometry().shape());
  a.apply(truth, exact);
  return with_noise(exact, deviation);
}

class Tv : public Solving {
 protected:
  const Projector slice{Geometry::parallel({.angles_deg = spread(0, 180, 20), .shape = {1, 40}}),
                        Grid({1, 40, 40}, 1.0)};
};
VOXRAY_ON_EACH_DEVICE(Tv);

TEST_P(Tv, TvHalvesFdksErrorOnTwentyNoisyViews) {
  const Geometry geometry = Geometry::cone(scan(20, {32, 48}, 1.5));
  const Grid grid({32, 48, 48}, 0.75);
  const Phantom phantom = default_phantom(geometry);
  const Array truth = voxelize(phantom, grid), filtered(grid.shape());
  for (const double deviation : {0.0, 0.01, 0.05}) {
    const Array y = with_noise(project_phantom(phantom, geometry), deviation);
    fbp(y, geometry, grid, filtered, {}, execution());
    EXPECT_LT(relative_error(run({geometry, grid}, y, {.method = Method::tv}), truth),
              0.5 * relative_error(filtered, truth));
  }
}

TEST_P(Tv, KeepsAShellThatIsOneVoxelThick) {
  const Array truth(slice.grid().shape()), filtered(truth.shape);
  for (Index j = 0; j < 40; ++j)
    for (Index i = 0; i < 40; ++i) {
      const double radius = std::hypot((static_cast<double>(j) - 19.5) / 18, (static_cast<double>(i) - 19.5) / 14);
      Span<float>{truth}(0, j, i) = radius < 0.93 ? 0.004F : radius < 1 ? 0.02F : 0;
    }
  for (const double deviation : {0.001, 0.01}) {
    const Array y = noisy_views(slice, truth, deviation);
    fbp(y, slice.geometry(), slice.grid(), filtered, {}, execution());
    const double error = relative_error(run(slice, y, {.method = Method::tv}), truth);
    EXPECT_GT(report.negative_weight, 0);
    EXPECT_LT(error, 0.5 * relative_error(filtered, truth));
    EXPECT_LT(error, relative_error(run(slice, y, {.method = Method::tv, .lower = -HUGE_VAL}), truth));
    EXPECT_EQ(report.negative_weight, 0);
  }
}

TEST_P(Tv, DefaultWeightIsNearTheBestInHeavyNoise) {
  const Array truth = voxelize({{{}, {15, 12, 99}, 0.02}, {{4, 3, 0}, {5, 4, 99}, 0.02}}, slice.grid());
  const Array y = noisy_views(slice, truth, 0.08);  // A tenth of the peak.
  const double error = relative_error(run(slice, y, {.method = Method::tv}), truth), weight = report.tv_weight;
  for (const double factor : {0.5, 2.0})
    EXPECT_LT(error, 1.25 * relative_error(run(slice, y, {.method = Method::tv, .tv_weight = factor * weight}), truth));
}

TEST_P(Tv, LeavesNegativeMatterFree) {
  const Phantom difference{{{-7, 0, 0}, {6, 8, 99}, 0.02}, {{8, 2, 0}, {6, 5, 99}, -0.02}};
  const Phantom negative{{{8, 2, 0}, {6, 5, 99}, -0.02}};
  // No ray reads less than zero here.
  const Phantom enclosed{{{}, {18, 17, 99}, 0.02}, {{4, 1, 0}, {6, 6, 99}, -0.03}};
  for (const Phantom& phantom : {difference, negative, enclosed}) {
    const Array truth = voxelize(phantom, slice.grid());
    const Array x = run(slice, noisy_views(slice, truth, 0.003), {.method = Method::tv});
    EXPECT_EQ(report.negative_weight, 0);
    const auto inside = [](const Array& volume) { return Span<const float>{volume}(0, 21, 25); };
    EXPECT_NEAR(inside(x) / inside(truth), 1, 0.05);
    EXPECT_LT(relative_error(x, truth), 0.1);
  }
}

/// The penalties as docs/solvers.md defines them, for voxels whose shortest side is 1.
double penalties(const Span<const double>& x, const std::array<double, 3>& voxel, const SolveReport& report) {
  const Shape shape{x.images, x.rows, x.columns};
  double total = 0;
  for (Index n = 0; n < count(shape); ++n) {
    const Shape at{n / x.columns / x.rows, n / x.columns % x.rows, n % x.columns};
    double sum = 0, squares = 0;
    for (const int axis : {0, 1, 2})
      for (const Index side : {-1, 1}) {
        Shape next = at;
        next[axis] = std::clamp<Index>(at[axis] + side, 0, shape[axis] - 1);
        const double drop = std::max(0.0, x.data[n] - x(next[0], next[1], next[2])) / voxel[axis];
        sum += drop;
        squares += drop * drop;
      }
    total +=
        report.tv_weight * (0.8 * std::sqrt(squares) + 0.2 * sum) + report.negative_weight * std::max(0.0, -x.data[n]);
  }
  return total;
}

TEST_P(Tv, MinimisesWhatItSays) {
  const Projector a(Geometry::cone(scan(9, {9, 13})), Grid({4, 6, 7}, {1.5, 1.2, 1.0}));
  const Array truth = voxelize({{{}, {3, 3, 2.5}, 0.05}}, a.grid());
  Span<float>{truth}(0, 0, 0) = -0.05F;  // Too little to lift the penalty on it.
  const Array y = noisy_views(a, truth, 0.01), residual(y.shape, y.dtype);
  const Array x = run(a, y, {.method = Method::tv, .iterations = 1500, .extend = Extend::never}, execution(), y.dtype);
  ASSERT_GT(report.negative_weight, 0);
  const auto objective = [&] {
    a.apply(x, residual, {.device = "cpu"});
    return dot(residual, residual) / 2 - dot(residual, y) + dot(y, y) / 2 + penalties(x, a.grid().voxel(), report);
  };
  ASSERT_LT(x.as<double>()[0], 0);
  const double least = objective();
  // Flat regions move together or not at all, so the moves are of whole levels as well as of single voxels.
  const std::span values(x.as<double>(), count(x.shape));
  const std::vector found(values.begin(), values.end());
  for (std::size_t moved = 0; moved < values.size(); ++moved)
    for (const bool whole_level : {false, true})
      for (const double change : {-1e-5, 1e-5}) {
        for (std::size_t i = 0; i < values.size(); ++i)
          values[i] = found[i] + (i == moved || (whole_level && std::abs(found[i] - found[moved]) < 1e-6) ? change : 0);
        ASSERT_GT(objective() - least, -0.01 * 1e-5 * report.tv_weight) << moved;
      }
}

}  // namespace
}  // namespace voxray::testing
