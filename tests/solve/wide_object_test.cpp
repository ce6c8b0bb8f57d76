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

TEST_P(WideObject, GetsBoundedMarginsOfVeryFineVoxels) {
  const Projector a(Geometry::parallel(scan(30, {1, 20}, 1)), Grid({1, 16, 16}, 1e-3));
  std::string note;
  Execution where = execution();
  where.monitor.note = [&](std::string_view text) { note += text; };
  run(a, project_phantom(rod(9), a.geometry()), {.iterations = 1}, where);
  EXPECT_NE(note.find(" 22 more voxels at each side"), std::string::npos) << note;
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
