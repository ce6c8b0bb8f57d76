#include <random>
#include <thread>

#include "backend/common/convert.hpp"
#include "backend/devices.hpp"
#include "backend/operation.hpp"
#include "backend/scene_traits.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"

namespace voxray::testing {
namespace {

constexpr std::array operations{voxel_driven, joseph, joseph_adjoint, interpolated, interpolated_adjoint};
constexpr Operation transpose{"the transpose of voxel_driven", voxel_driven.sampling, true};

Scene scene_of(const Case& given) { return make_scene(given.geometry, given.grid); }

/// The elements of `to` plus those of `from`, in place.
void accumulate(ArrayView to, ConstArrayView from) {
  for (Index k = 0; k < to.shape[0]; ++k)
    for (Index j = 0; j < to.shape[1]; ++j)
      for (Index i = 0; i < to.shape[2]; ++i) store(to, k, j, i, at(to, k, j, i) + at(from, k, j, i));
}

/// The error at seeded elements, of which half lie on the array's faces.
double sampled_error(const Operation& operation, const Case& given, ConstArrayView input, ConstArrayView got) {
  const Reference model{given.geometry, given.grid, operation.sampling};
  std::mt19937 random(5);
  double error = 0, norm = 0;
  for (int sample = 0; sample < (operation.forward ? 3000 : 150); ++sample) {
    Shape index;
    for (int axis = 0; axis < 3; ++axis) index[axis] = static_cast<Index>(random() % got.shape[axis]);
    if (sample % 2) index[sample % 3] = sample % 4 == 1 ? 0 : got.shape[sample % 3] - 1;
    const auto [k, j, i] = index;
    const double want = operation.forward ? model.pixel(input, k, j, i) : model.voxel(input, k, j, i);
    error += std::pow(at(got, k, j, i) - want, 2);
    norm += want * want;
  }
  return std::sqrt(error / norm);
}

class Plans : public OnEachDevice {
 protected:
  static void expect_right(const Operation& operation, const Scene& scene, ConstArrayView input, ConstArrayView want,
                           const Call& call = {}) {
    for_each_variant(device(), [&](Device& variant) {
      EXPECT_LE(relative_error(operation.run(variant, scene, input, call), want), tolerance(input.dtype))
          << operation.name << " in " << name_of(input.dtype);
    });
  }

  static void check_small_cases(const Operation& operation) {
    for (const Case& given : small_cases()) {
      SCOPED_TRACE(given.name);
      const Shape shape = operation.input_shape(given);
      const Array want = operation.reference(given, noise(shape, 1));
      for (const DType dtype : {DType::float32, DType::float64})
        expect_right(operation, scene_of(given), noise(shape, 1, dtype), want);
      const Array input = noise(shape, 1, DType::float64);
      EXPECT_LE(relative_error(operation.run(device(), scene_of(given), input, {.plain = true}), want),
                tolerance(input.dtype))
          << operation.name << " through the plain plans";
    }
  }

  static void check_large_cases(const Operation& operation) {
    for (const Case& given : large_cases()) {
      SCOPED_TRACE(given.name);
      const Scene scene = scene_of(given);
      const Array input = noise(operation.input_shape(given), 2);
      EXPECT_LE(sampled_error(operation, given, input, operation.run(device(), scene, input)), tolerance(input.dtype));
      if (device().place().is_host()) continue;
      // A GPU has time for every element, through the plain kernels that the small cases vouch for.
      const Array want = operation.run(device(), scene, noise(input.shape, 2, DType::float64), {.plain = true});
      expect_right(operation, scene, input, want);
      SCOPED_TRACE("in blocks of views, with the least scratch");
      expect_right(operation, scene, input, want, {.views_per_run = 77, .least_scratch = true, .strided = true});
    }
  }

  template <class Body>
  static void for_each_typical(const Body& body) {
    for (const Case& given : typical_cases())
      for (const Operation& operation : operations) {
        SCOPED_TRACE(given.name + ", " + operation.name);
        body(given, operation, noise(operation.input_shape(given), 3));
      }
  }
};

VOXRAY_ON_EACH_DEVICE(Plans);

TEST_P(Plans, VoxelDrivenMatchesTheReference) { check_small_cases(voxel_driven); }
TEST_P(Plans, JosephMatchesTheReference) { check_small_cases(joseph); }
TEST_P(Plans, JosephAdjointMatchesTheReference) { check_small_cases(joseph_adjoint); }
TEST_P(Plans, InterpolatedMatchesTheReference) { check_small_cases(interpolated); }
TEST_P(Plans, InterpolatedAdjointMatchesTheReference) { check_small_cases(interpolated_adjoint); }
TEST_P(Plans, NearestMatchesTheReference) { check_small_cases(nearest); }
TEST_P(Plans, NearestAdjointMatchesTheReference) { check_small_cases(nearest_adjoint); }

TEST_P(Plans, VoxelDrivenHoldsAcrossBricks) { check_large_cases(voxel_driven); }
TEST_P(Plans, JosephHoldsAcrossBricks) { check_large_cases(joseph); }
TEST_P(Plans, JosephAdjointHoldsAcrossBricks) { check_large_cases(joseph_adjoint); }
TEST_P(Plans, InterpolatedHoldsAcrossBricks) { check_large_cases(interpolated); }

TEST_P(Plans, VoxelDrivenHasAnExactTranspose) {
  std::vector<Case> cases = small_cases();
  if (!device().place().is_host()) std::ranges::move(large_cases(), std::back_inserter(cases));
  for (const Case& given : cases) {
    SCOPED_TRACE(given.name);
    Scene scene = scene_of(given);
    scene.single_fan = given.geometry.rows() == 1;
    const Array x = noise(given.grid.shape(), 7, DType::float64),
                y = transpose.run(device(), scene, x, {.plain = true});
    EXPECT_NEAR(dot(x, voxel_driven.run(device(), scene, y, {.plain = true})), dot(y, y), 1e-9 * dot(y, y));
    const Call call{.views_per_run = 77, .least_scratch = true, .strided = true};
    EXPECT_LE(relative_error(transpose.run(device(), scene, noise(x.shape, 7), call), y), tolerance(DType::float32));
  }
}

TEST_P(Plans, TakeBlocksOfViewsStridesAndTheLeastScratch) {
  for_each_typical([](const Case& given, const Operation& operation, const Array& input) {
    const Array want = operation.reference(given, input), start = noise(want.shape, 4);
    expect_right(operation, scene_of(given), input, want, {.views_per_run = 3, .strided = true});
    expect_right(operation, scene_of(given), input, want, {.least_scratch = true});
    accumulate(want, start);
    SCOPED_TRACE("Write::add");
    expect_right(operation, scene_of(given), input, want, {.views_per_run = 3, .added_to = start, .plain = true});
    expect_right(operation, scene_of(given), input, want, {.least_scratch = true, .added_to = start});
  });
}

TEST_P(Plans, PartsSumToTheWhole) {
  for_each_typical([](const Case& given, const Operation& operation, const Array& input) {
    const Scene scene = scene_of(given);
    const Array sum = constant(operation.output_shape(given), 0, DType::float64);
    for (const Range slices : {Range{0, 1}, Range{1, 14}, Range{14, scene.volume[0]}}) {
      const Range reached = rows_reached(scene, slices, {0, scene.views()});
      if (reached.empty()) continue;
      for (const Range rows : {Range{reached.begin, reached.begin + 1}, Range{reached.begin + 1, reached.end}}) {
        if (rows.empty()) continue;
        const Array part = operation.run(device(), part_of(scene, slices, rows),
                                         operation.forward ? input.part(0, slices) : input.part(1, rows));
        accumulate(operation.forward ? sum.part(1, rows) : sum.part(0, slices), part);
      }
    }
    EXPECT_LE(relative_error(sum, operation.reference(given, input)), tolerance(input.dtype));
  });
}

TEST_P(Plans, TakeAStackOfSlices) {
  for (const Case& given : small_cases()) {
    if (given.grid.shape()[0] > 1 || given.geometry.rows() > 1) continue;
    for (const Operation& operation : {voxel_driven, transpose, joseph, joseph_adjoint})
      for (const Index items : {2, device().place().is_host() ? 9 : 35}) {
        SCOPED_TRACE(given.name);
        const int from = operation.forward ? 0 : 1, to = 1 - from;
        Shape input_shape = operation.input_shape(given), output_shape = operation.output_shape(given);
        input_shape[from] = output_shape[to] = items;
        const Array input = noise(input_shape, 6), want = constant(output_shape, 0, DType::float64);
        const Array exact = noise(input_shape, 6, DType::float64);
        for (Index i = 0; i < items; ++i)
          accumulate(want.part(to, {i, i + 1}),
                     operation.run(cpu_device(), scene_of(given), exact.part(from, {i, i + 1}), {.plain = true}));
        expect_right(operation, scene_of(given), input, want, {.views_per_run = 9, .strided = true, .stack = items});
      }
  }
}

TEST_P(Plans, GiveTheSameBitsOnTwoThreadsAtOnce) {
  for_each_typical([](const Case& given, const Operation& operation, const Array& input) {
    Array first, second;
    {
      const std::jthread other([&] { first = operation.run(device(), scene_of(given), input); });
      second = operation.run(device(), scene_of(given), input);
    }
    EXPECT_TRUE(identical(first, second));
  });
}

TEST_P(Plans, TakeDataOfAnyScale) {
  for_each_typical([](const Case& given, const Operation& operation, const Array& input) {
    if (!operation.forward && operation.sampling.kind == Sampling::Kind::interpolated) return;
    for (const float scale : {1e-12F, 1e24F}) {
      for (float& value : std::span(input.as<float>(), count(input.shape))) value *= scale;
      expect_right(operation, scene_of(given), input, operation.reference(given, input));
    }
  });
}

TEST_P(Plans, WeighASingleFanByOneOverDepth) {
  for (const Case& given : small_cases()) {
    if (given.grid.shape()[0] > 1 && !given.name.ends_with("circle") && !given.name.ends_with(", tilted")) continue;
    SCOPED_TRACE(given.name);
    Scene scene = scene_of(given);
    scene.single_fan = true;
    const Array input = noise(given.geometry.shape(), 5);
    expect_right(voxel_driven, scene, input,
                 Reference{given.geometry, given.grid, voxel_driven.sampling, true}.backproject(input));
  }
}

TEST_P(Plans, AdjointsAreExactOnRandomGeometries) {
  for (unsigned seed = 0; seed < 36; ++seed)
    for (const auto& [forward, adjoint] : {std::pair{joseph, joseph_adjoint}, {interpolated, interpolated_adjoint}})
      for (const DType dtype : {DType::float32, DType::float64}) {
        const Case given = random_case(seed);
        const Array x = noise(given.grid.shape(), seed, dtype), y = forward.run(device(), scene_of(given), x);
        EXPECT_NEAR(dot(x, adjoint.run(device(), scene_of(given), y)) / dot(y, y), 1, tolerance(dtype))
            << given.name << ", " << forward.name << " in " << name_of(dtype);
      }
}

TEST_P(Plans, ADenseMatrixEqualsTheTransposeOfItsAdjoint) {
  const auto matrix = [](const Operation& operation, const Case& given) {
    const Array impulse(operation.input_shape(given));
    std::vector<Array> columns;
    for (Index one = 0; one < count(impulse.shape); ++one) {
      for (Index i = 0; i < count(impulse.shape); ++i) impulse.as<float>()[i] = i == one ? 1 : 0;
      columns.push_back(operation.run(device(), scene_of(given), impulse));
    }
    return columns;
  };
  for (const double tilt : {0.0, 35.0})
    for (const auto make : {Geometry::cone, Geometry::parallel})
      for (const auto& [forward, adjoint] : {std::pair{joseph, joseph_adjoint}, {interpolated, interpolated_adjoint}}) {
        const Case given{"",
                         make({.angles_deg = {0, 45, 110},
                               .shape = {4, 5},
                               .source_to_axis = 12,
                               .source_to_detector = 15,
                               .axis_tilt_deg = tilt}),
                         Grid({3, 4, 3}, 1.0)};
        const std::vector<Array> a = matrix(forward, given), transposed = matrix(adjoint, given);
        for (std::size_t voxel = 0; voxel < a.size(); ++voxel)
          for (std::size_t pixel = 0; pixel < transposed.size(); ++pixel)
            ASSERT_NEAR(a[voxel].as<float>()[pixel], transposed[pixel].as<float>()[voxel], tolerance(DType::float32))
                << forward.name << " at a tilt of " << tilt << ": voxel " << voxel << ", pixel " << pixel;
      }
}

TEST(Scenes, AreMirroredOnlyIfReversedSlicesGiveReversedRows) {
  const auto reversed = [](ConstArrayView array, int axis) {
    ConstArrayView last = array.part(axis, {array.shape[axis] - 1, array.shape[axis]});
    last.shape = array.shape;
    last.strides[axis] = -last.strides[axis];
    return last;
  };
  Index mirrored = 0;
  for (const Case& given : small_cases()) {
    if (!is_mirrored(scene_of(given))) continue;
    ++mirrored;
    const Array volume = noise(given.grid.shape(), 8), views = joseph.reference(given, volume);
    EXPECT_LE(relative_error(joseph.reference(given, reversed(volume, 0)), reversed(views, 1)), 1e-9) << given.name;
  }
  EXPECT_GE(mirrored, 9);
}

TEST(Reference, GivesTheChordsOfABox) {
  const Grid grid({5, 20, 30}, {1, 0.5, 2});
  const Array ones = constant(grid.shape(), 1, DType::float64);
  for (const Operation& operation : {joseph, interpolated}) {
    const Reference model{
        Geometry::parallel({.angles_deg = {0, 90, 30}, .shape = {1, 1}}), grid, {operation.sampling.kind, 0.01}};
    EXPECT_NEAR(model.pixel(ones, 0, 0, 0), 10, 1e-3);
    EXPECT_NEAR(model.pixel(ones, 1, 0, 0), 60, 1e-3);
    EXPECT_NEAR(model.pixel(ones, 2, 0, 0), 20 / std::sqrt(3), 1e-3);
  }
}

}  // namespace
}  // namespace voxray::testing
