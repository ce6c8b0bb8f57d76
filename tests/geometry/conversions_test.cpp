// Each toolkit's conversion against that toolkit's own formula for where a voxel lands. ASTRA and RTK themselves are
// run by the Python tests.
#include "voxray/conversions.hpp"

#include <random>

#include "core/math.hpp"
#include "geometry/conversions/fit.hpp"
#include "geometry/scene.hpp"
#include "support/arrays.hpp"

namespace voxray::testing {
namespace {

Spot spot(const Geometry& geometry, Index view, Vec3 point) {
  return spot_of(pose_of(geometry, view), optics_of(geometry), point);
}

void expect_lands(const Geometry& geometry, Index view, Vec3 point, double row, double column) {
  EXPECT_NEAR(spot(geometry, view, point).row, row, 1e-8) << "view " << view;
  EXPECT_NEAR(spot(geometry, view, point).column, column, 1e-8) << "view " << view;
}

void expect_same_shadows(const Geometry& a, const Geometry& b) {
  ASSERT_EQ(a.shape(), b.shape());
  for (Index view = 0; view < a.views(); ++view)
    for (const Vec3 point : {Vec3{}, {3, -2, 1}, {-1, 4, -2}, {2, 2, 5}})
      expect_lands(a, view, point, spot(b, view, point).row, spot(b, view, point).column);
}

Circular crooked() {
  return {.angles_deg = {5, 100, 200, 290, 370},
          .shape = {21, 40},
          .pixel = {0.5, 0.25},
          .source_to_axis = 100,
          .source_to_detector = 400,
          .axis_column = 11.25,
          .central_row = 3,
          .axis_roll_deg = 4,
          .axis_tilt_deg = -20,
          .axis_offset = 1.5};
}

// Turns by an angle in radians, written out so that they share nothing with the library's.
Vec3 turn_x(double a, Vec3 p) { return {p.x, cos(a) * p.y - sin(a) * p.z, sin(a) * p.y + cos(a) * p.z}; }
Vec3 turn_y(double a, Vec3 p) { return {cos(a) * p.x + sin(a) * p.z, p.y, cos(a) * p.z - sin(a) * p.x}; }
Vec3 turn_z(double a, Vec3 p) { return {cos(a) * p.x - sin(a) * p.y, sin(a) * p.x + cos(a) * p.y, p.z}; }

TEST(Motion, TheShadowOfAPointMovedWithTheScannerStaysPut) {
  const Rigid motion{rotation_about({0, 2, 0}, 30), {1, 2, 3}};
  for (const Geometry& still : {Geometry::cone(crooked()), Geometry::parallel(crooked())}) {
    const Spot before = spot(still, 2, {3, -2, 1});
    expect_lands(transformed(still, std::array{motion}), 2, turn_y(pi / 6, {3, -2, 1}) + Vec3{1, 2, 3}, before.row,
                 before.column);
  }
  EXPECT_THAT([] { transformed(Geometry::cone(crooked()), std::array{Rigid{{.x = {-1, 0, 0}}}}); },
              throws_with("determinant"));
  EXPECT_THAT([] { transformed(Geometry::cone(crooked()), std::vector<Rigid>(2)); },
              throws_with("each of the 5 views"));
}

TEST(Motion, AShiftMovesEveryShadowByThatManyPixels) {
  Circular arc = crooked();
  arc.detector = Detector::arc;
  const std::vector<Shift> each{{}, {}, {1.5, -7}, {}, {}}, all{{1.5, -7}};
  for (const Geometry& still : {Geometry::cone(crooked()), Geometry::parallel(crooked()), Geometry::cone(arc)}) {
    const Spot before = spot(still, 2, {3, -2, 1});
    for (const auto& shifts : {each, all})
      expect_lands(shifted(still, shifts), 2, {3, -2, 1}, before.row + 1.5, before.column - 7);
    EXPECT_TRUE(shifted(still, all).circular());
  }
}

TEST(Motion, AHelixRisesByItsPitchAboutTheOrigin) {
  const Geometry helix = helical({{0, 360, 720}, {4, 4}, 1.0, 100, 200}, 8);
  EXPECT_EQ(helix.vectors()[0].source, (Vec3{0, -100, -8}));
  EXPECT_EQ(helix.vectors()[2].center, (Vec3{0, 100, 8}));
}

TEST(Motion, TheCircleBehindVectorsIsFoundAgain) {
  const Geometry circle = Geometry::cone(crooked());
  const Circular found = fit_circular(transformed(circle, std::array{Rigid{.translation = {0, 0, 7}}}), 1e-6).value();
  expect_same_shadows(Geometry::cone(found), circle);
  EXPECT_NEAR(found.angles_deg.back(), 370, 1e-9);
  EXPECT_FALSE(fit_circular(helical(crooked(), 0.5), 0.1));
}

TEST(Matrices, TakePointsToTheirPixelsAndGiveTheGeometryBackAtAnyScale) {
  for (const Geometry& geometry : {Geometry::cone(crooked()), Geometry::parallel(crooked())}) {
    std::vector<ProjectionMatrix> matrices = to_matrices(geometry);
    const auto times_point = [&](int i) {
      const auto& m = matrices[1][i];
      return 3 * m[0] - 2 * m[1] + m[2] + m[3];
    };
    expect_lands(geometry, 1, {3, -2, 1}, times_point(1) / times_point(2), times_point(0) / times_point(2));
    for (auto& row : matrices[1])
      for (double& entry : row) entry *= -1e-3;
    expect_same_shadows(from_matrices(matrices, {21, 40}), geometry);
    const View back = from_matrices(matrices, {21, 40}, 0.25).vectors()[1], given = geometry.vectors()[1];
    EXPECT_LT(
        norm(back.source - given.source) + norm(back.center - given.center) + norm(back.row_step - given.row_step),
        1e-9);
  }
  EXPECT_THAT([] { from_matrices(std::vector<ProjectionMatrix>{ProjectionMatrix{{{1}, {2}, {0, 0, 0, 1}}}}, {2, 2}); },
              throws_with("rank"));
}

TEST(Matrices, OfTwoRowsAreFansOrParallelLines) {
  const Geometry fan =
      from_matrices(std::vector<ProjectionMatrix2d>{ProjectionMatrix2d{{{400, 4.5, 450}, {0, 1, 100}}}}, 10, 0.5);
  expect_same_shadows(fan, Geometry::cone({{0}, {1, 10}, 0.5, 100, 200}));
  const Geometry lines =
      from_matrices(std::vector<ProjectionMatrix2d>{ProjectionMatrix2d{{{0, 2, 4.5}, {0, 0, 1}}}}, 10);
  expect_same_shadows(lines, Geometry::parallel({{90}, {1, 10}, 0.5}));
}

TEST(Tigre, APixelLiesOnTheRayThatItsProjectorTraces) {
  const TigreParameters tigre{.dsd = {1500, 1400},
                              .dso = {1000, 900},
                              .n_detector = {30, 50},
                              .d_detector = {0.8, 0.6},
                              .n_voxel = {5, 7, 9},
                              .d_voxel = {1, 2, 3},
                              .angles = {{0.3, 0, 0}, {2, 0.4, -0.7}},
                              .off_origin = {{1, 2, 3}, {-2, 1, 5}},
                              .off_detector = {{0, 0}, {4, -6}},
                              .rot_detector = std::array{0.1, -0.2, 0.15},
                              .cor = {0, 2.5}};
  const auto voxel_index = [](Vec3 p) {
    p = turn_z(2, turn_y(0.4, turn_z(-0.7, p))) - Vec3{5, 1, -2} + 2.5 * Vec3{-sin(2), cos(2), 0};
    return p / Vec3{3, 2, 1} + Vec3{4, 3, 2};
  };
  const Vec3 on_detector{0, 0.6 * (41 - 24.5), 0.8 * (3 - 14.5)};
  const Vec3 pixel = turn_z(0.15, turn_y(-0.2, turn_x(0.1, on_detector))) + Vec3{-500, -6, 4};
  const auto [geometry, grid] = from_tigre(tigre);
  for (const double along : {0.3, 1.0})
    expect_lands(geometry, 1, grid.position(voxel_index(along * pixel + (1 - along) * Vec3{900, 0, 0})), 3, 41);
}

TEST(Mirt, AVoxelLandsWhereItsBackProjectorReads) {
  for (const auto& [dsd, dfs] : {std::pair{949.0, 0.0}, {949, INFINITY}, {INFINITY, 0}}) {
    const auto [geometry, grid] = from_mirt({.ns = 60,
                                             .nt = 20,
                                             .na = 8,
                                             .ds = 1.1,
                                             .dt = -1.2,
                                             .offset_s = 1.25,
                                             .offset_t = -0.5,
                                             .dso = 541,
                                             .dsd = dsd,
                                             .dfs = dfs,
                                             .orbit_deg = -200,
                                             .orbit_start_deg = 15,
                                             .source_zs = 2.0,
                                             .nx = 9,
                                             .ny = 7,
                                             .nz = 5,
                                             .dx = 3,
                                             .dy = -2,
                                             .dz = 1.5,
                                             .offset_x = 0.5,
                                             .offset_y = 1,
                                             .offset_z = -2});
    const double x = (8 - 4.5) * 3, y = (1 - 4.0) * -2, z = (4 - 0.0) * 1.5, beta = radians(15 - 200.0 * 3 / 8);
    const double across = x * cos(beta) + y * sin(beta), depth = 541 + x * sin(beta) - y * cos(beta);
    const bool arc = geometry.detector() == Detector::arc;
    // On an arc, MIRT's projector has the distance in the plane of the fan, where its back-projector has the depth.
    const double magnification = std::isinf(dsd) ? 1 : dsd / (arc ? std::hypot(across, depth) : depth);
    const double s = arc ? dsd * std::atan2(across, depth) : magnification * across;
    EXPECT_EQ(arc, dfs == 0 && !std::isinf(dsd));
    expect_lands(geometry, 3, grid.position({8, 1, 4}), magnification * (z - 2) / -1.2 + 9.5 - 0.5,
                 s / 1.1 + 29.5 + 1.25);
  }
}

TEST(Ufo, AVoxelLandsWhereItsKernelReadsWithAllSeventeenVaryingByView) {
  std::mt19937 random(3);
  for (const bool cone : {true, false}) {
    UfoParameters ufo{
        .shape = {30, 50}, .pixel = 0.2, .x_region = {{-5, 5, 0.5}}, .y_region = {{0, 7, 2}}, .z_region = {{-3, 3, 1}}};
    for (const std::string_view name : ufo_parameter_names()) {
      std::uniform_real_distribution<double> draw(0, name.find("angle") != name.npos ? 0.4 : 30);
      ufo[name] = {draw(random), draw(random), draw(random)};
    }
    for (double& y : ufo.source_position_y) y -= cone ? 300 : INFINITY;
    const auto [geometry, grid] = from_ufo(ufo);
    EXPECT_EQ(grid.shape(), (Shape{6, 4, 20}));

    const auto of = [&](const std::string& name) {
      return Vec3{ufo[name + "_x"][2], ufo[name + "_y"][2], ufo[name + "_z"][2]};
    };
    const auto turn = [&](const std::string& name, Vec3 p) {
      return turn_x(of(name).x, turn_y(of(name).y, turn_z(of(name).z, p)));
    };
    const Vec3 source = of("source_position"), detector = of("detector_position"), angle = of("detector_angle");
    const Vec3 voxel =
        turn("axis_angle", turn("volume_angle", (cone ? -source.y / (detector.y - source.y) : 1) * Vec3{3.5, 2, 1}));
    const Vec3 ray = cone ? voxel - source : Vec3{0, 1, 0}, normal = turn("detector_angle", {0, -1, 0});
    const Vec3 hit = voxel + dot(detector - voxel, normal) / dot(ray, normal) * ray;
    const Vec3 read = turn_z(-angle.z, turn_y(-angle.y, turn_x(-angle.x, hit - detector)));
    expect_lands(geometry, 2, grid.position({17, 1, 4}), read.z + ufo.center_position_z[2] - 0.5,
                 read.x + ufo.center_position_x[2] - 0.5);
  }
}

TEST(Ufo, TakesATotalAngleAndDescribesAnyCircularScan) {
  const auto half_turn =
      from_ufo({.shape = {2, 8}, .views = 2, .overall_angle = -pi, .center_position_x = 4, .center_position_z = 1});
  EXPECT_EQ(half_turn.geometry, Geometry::parallel({{0, 90}, {2, 8}}));
  EXPECT_EQ(half_turn.grid, Grid({1, 8, 8}, 1.0, {0, -0.5, -0.5}));
  for (const Geometry& geometry : {Geometry::cone(crooked()), Geometry::parallel(crooked())})
    expect_same_shadows(from_ufo(to_ufo(geometry)).geometry, geometry);
  EXPECT_THAT([] { UfoParameters{}["axis-angle"]; }, throws_with("axis-angle-x"));
}

}  // namespace
}  // namespace voxray::testing
