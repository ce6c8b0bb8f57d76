#include "solving.hpp"

namespace voxray::testing {
namespace {

class WideObject : public Solving {
 protected:
  static Phantom rod(double radius) { return {{{}, {radius, 0.9 * radius, 1e4}, 0.02}, {{3, -2, 0}, {4, 4, 4}, 0.01}}; }

  static Geometry half_fan(Index columns) {
    Circular shifted = scan(60, {1, columns});
    shifted.axis_column = 5;
    return Geometry::cone(shifted);
  }

  double error(const Projector& a, const Phantom& phantom, const SolveOptions& options, double noise = 0) {
    const Array y = with_noise(project_phantom(phantom, a.geometry()), noise);
    return relative_error(run(a, y, options), voxelize(phantom, a.grid()));
  }

  bool is_solved_as_it_stands(const Projector& a, ConstArrayView y) {
    return identical(run(a, y, {.iterations = 2}), run(a, y, {.iterations = 2, .extend = Extend::never}));
  }

  const Grid slice{{1, 28, 30}, 1.0};
};
VOXRAY_ON_EACH_DEVICE(WideObject);

TEST_P(WideObject, ARegionOfItIsRight) {
  for (const Projector& a :
       {Projector(Geometry::parallel(scan(61, {1, 70}, 1)), slice),
        Projector(Geometry::cone(scan(60, {1, 76})), Grid({1, 16, 24}, 1.0, {0, 5, -6})),
        Projector(half_fan(44), slice), Projector(Geometry::cone(scan(40, {10, 76})), Grid({4, 20, 20}, 1.0))}) {
    for (const Method method : all_methods)
      EXPECT_LT(error(a, rod(29), {.method = method, .iterations = 15}), 0.1) << static_cast<int>(method);
    EXPECT_GT(error(a, rod(29), {.extend = Extend::never}), 1.5);
  }
}

TEST_P(WideObject, MayOverfillTheDetector) {
  for (const Projector& a :
       {Projector(Geometry::parallel(scan(61, {1, 30}, 1)), slice), Projector(Geometry::cone(scan(60, {1, 30})), slice),
        Projector(half_fan(21), slice), Projector(Geometry::cone(scan(40, {6, 30})), Grid({4, 30, 30}, 1.0))})
    for (const double radius : {25, 36}) {
      for (const Method method : all_methods)
        EXPECT_LT(error(a, rod(radius), {.method = method, .iterations = 15}), 0.2)
            << static_cast<int>(method) << " at " << radius;
      EXPECT_GT(error(a, rod(radius), {.extend = Extend::never}), 0.9);
    }
}

TEST_P(WideObject, IsFoundUnderNoise) {
  for (const Index columns : {30, 76})
    EXPECT_LT(error({Geometry::cone(scan(60, {1, columns})), slice}, rod(29), {.method = Method::tv}, 0.05), 0.2);
}

TEST_P(WideObject, IgnoresRaysOfNoWeight) {
  const Projector a(Geometry::cone(scan(60, {1, 76})), slice);
  const Array y = mapped(project_phantom(rod(29), a.geometry()), std::identity());
  const Array weights = mapped(y, [](double) { return 1; });
  for (Index i = 0; i < count(y.shape); i += 11) y.as<double>()[i] = NAN, weights.as<double>()[i] = 0;
  EXPECT_LT(relative_error(run(a, y, {.weights = weights}), voxelize(rod(29), slice)), 0.15);
}

TEST_P(WideObject, MayOverfillTheDetectorFromOffTheAxis) {
  const Phantom aside{{{9, 3, 0}, {19, 17, 1e4}, 0.02}, {{3, -2, 0}, {4, 4, 4}, 0.01}};
  for (const Projector& a : {Projector(Geometry::parallel(scan(61, {1, 30}, 1)), slice),
                             Projector(Geometry::cone(scan(40, {6, 30})), Grid({4, 30, 30}, 1.0))})
    for (const Method method : all_methods)
      EXPECT_LT(error(a, aside, {.method = method}), 0.15) << static_cast<int>(method);
}

TEST_P(WideObject, IsFoundThoughDenseMatterLiesAtTheGridsSide) {
  const Phantom lumpy{{{}, {30, 27, 1e4}, 0.02}, {{14, 0, 0}, {3, 9, 1e4}, 0.03}};
  const Projector a(Geometry::parallel(scan(61, {1, 30}, 1)), slice);
  EXPECT_LT(error(a, lumpy, {}), error(a, lumpy, {.extend = Extend::never}) / 5);
}

TEST_P(WideObject, AZoomIsRightWithFewFineVoxels) {
  const Geometry fan = Geometry::cone(scan(60, {1, 48}));
  for (const Projector& a :
       {Projector(fan, Grid({1, 24, 24}, 0.25, {0, -2, 6})), Projector(fan, Grid({1, 16, 16}, 1e-3, {0, 9, 0})),
        Projector(Geometry::cone(scan(40, {12, 48})), Grid({8, 20, 20}, 0.2, {2, -2, 6}))})
    for (const double radius : {20, 30}) {
      for (const Method method : all_methods)
        EXPECT_LT(error(a, rod(radius), {.method = method}, 0.005), 0.15)
            << static_cast<int>(method) << " at " << radius;
      EXPECT_GT(error(a, rod(radius), {.extend = Extend::never}), 2);
    }
  std::string note;
  Execution where = execution();
  where.monitor.note = [&](std::string_view text) { note += text; };
  run({fan, Grid({1, 16, 16}, 1e-3)}, project_phantom(rod(20), fan), {.iterations = 1}, where);
  EXPECT_NE(note.find(" 8 more voxels at each side"), std::string::npos) << note;
}

TEST_P(WideObject, AZoomKeepsToTheOptions) {
  const Projector a(Geometry::cone(scan(60, {1, 48})), Grid({1, 24, 24}, 0.25, {0, -2, 6}));
  const Array clean = project_phantom(rod(20), a.geometry()), y = with_noise(clean, 0.02);
  const Array smooth = run(a, y, {.method = Method::tv}, execution(), DType::float64);
  EXPECT_NEAR(report.residuals.back(), relative_error(y, clean), 0.2 * relative_error(y, clean));
  EXPECT_LT(relative_error(run(a, y, {.method = Method::tv, .tv_weight = report.tv_weight}), smooth), 0.03);
  const Execution split{.device = GetParam() + "," + GetParam(), .device_memory = 300'000};
  EXPECT_LT(relative_error(run(a, y, {.method = Method::sart}, split), run(a, y, {.method = Method::sart})), 1e-4);
  const Array weights = constant(y.shape, 1, DType::float64), truth = voxelize(rod(20), a.grid());
  for (Index i = 0; i < count(y.shape); i += 11) y.as<double>()[i] = NAN, weights.as<double>()[i] = 0;
  EXPECT_LT(relative_error(run(a, y, {.method = Method::tv, .weights = weights, .initial = truth}), truth), 0.1);
}

TEST_P(WideObject, VoxelsFinerThanThePixelsStartFromCoarserOnes) {
  const Phantom egg{{{}, {9, 8, 4}, 0.02}, {{3, -2, 0}, {2, 2, 2}, 0.01}};
  const Projector a(Geometry::cone(scan(40, {10, 24})), Grid({27, 60, 60}, 1.0 / 3));
  for (const Method method : {Method::cgls, Method::sart, Method::mlem})
    EXPECT_LT(error(a, rod(9), {.method = method}), 0.25) << static_cast<int>(method);
  EXPECT_LT(error(a, egg, {.method = Method::sart}), 0.25);
  EXPECT_GT(error(a, egg, {.method = Method::sart, .extend = Extend::never}), 0.5);
}

TEST_P(WideObject, OneThatFitsIsSolvedAsItStands) {
  const Array block = mapped(noise(slice.shape(), 1), [](double) { return 0.02; });
  const Array box = mapped(block, [](double mu) { return 4 * mu; });
  copy_array(box.part(1, {2, 26}).part(2, {2, 28}), block.part(1, {2, 26}).part(2, {2, 28}));
  for (const Geometry& geometry : {Geometry::parallel(scan(61, {1, 30}, 1)), Geometry::cone(scan(60, {1, 32})),
                                   Geometry::cone(scan(20, {1, 70})), half_fan(22), half_fan(40)})
    for (const Array& object : {voxelize(rod(13), slice), block, box}) {
      const Projector a(geometry, slice);
      const Array y(geometry.shape());
      a.apply(object, y);
      const Array offset = mapped(y, [](double value) { return value + 0.05; });
      for (const Array& data : {y, with_noise(y, 0.03), offset, with_noise(offset, 0.01)})
        EXPECT_TRUE(is_solved_as_it_stands(a, data)) << geometry.columns() << " columns";
    }
}

TEST_P(WideObject, ABadColumnIsNotMatter) {
  const Projector a(Geometry::cone(scan(40, {1, 70})), slice);
  const Array y = project_phantom(rod(13), a.geometry());
  copy_array(y.part(2, {4, 5}), y.part(2, {35, 36}));
  EXPECT_TRUE(is_solved_as_it_stands(a, y));
}

}  // namespace
}  // namespace voxray::testing
