#include "voxray/geometry.hpp"

#include <random>

#include "geometry/scene.hpp"
#include "support/arrays.hpp"

namespace voxray::testing {
namespace {

Circular scan() {
  return {.angles_deg = {0, 90, 33},
          .shape = {21, 40},
          .pixel = {0.5, 0.25},
          .source_to_axis = 100,
          .source_to_detector = 400};
}

Spot spot(const Geometry& geometry, Index view, Vec3 point) {
  return spot_of(pose_of(geometry, view), optics_of(geometry), point);
}

TEST(Geometry, FollowsTheStatedFrame) {
  const Geometry geometry = Geometry::cone(scan());
  EXPECT_EQ(geometry.vectors()[0], (View{{0, -100, 0}, {0, 300, 0}, {0.25, 0, 0}, {0, 0, 0.5}}));
  EXPECT_EQ(geometry.vectors()[1], (View{{100, 0, 0}, {-300, 0, 0}, {0, 0.25, 0}, {0, 0, 0.5}}));
}

TEST(Geometry, TheOriginLandsOnTheAxisPixel) {
  Circular shifted = scan();
  shifted.axis_column = 3.25;
  shifted.central_row = 17.5;
  shifted.axis_roll_deg = 4;
  shifted.axis_tilt_deg = 20;
  Circular arc = shifted;
  arc.detector = Detector::arc;
  for (const Geometry& geometry : {Geometry::cone(shifted), Geometry::parallel(shifted), Geometry::cone(arc)}) {
    EXPECT_NEAR(spot(geometry, 2, {}).column, 3.25, 1e-10);
    EXPECT_NEAR(spot(geometry, 2, {}).row, 17.5, 1e-10);
    EXPECT_GT(spot(geometry, 2, {0, 0, 1}).column, 3.25) << "with positive roll the axis leans to higher columns";
  }
}

TEST(Geometry, AxisOffsetMovesTheAxisAndNotTheDetector) {
  Circular moved = scan();
  moved.axis_offset = 0.5;
  EXPECT_NEAR(spot(Geometry::cone(moved), 2, {}).column, 19.5 + 0.5 * 4 / 0.25, 1e-10);
  EXPECT_NEAR(pose_of(Geometry::cone(moved), 2).column0, 19.5, 1e-10);
}

TEST(Geometry, RefusesWhatIsImpossibleByName) {
  const auto changed = [](auto change) {
    return [change] {
      Circular wrong = scan();
      change(wrong);
      Geometry::cone(wrong);
    };
  };
  EXPECT_THAT(changed([](Circular& c) { c.angles_deg.clear(); }), throws_with("angles"));
  EXPECT_THAT(changed([](Circular& c) { c.angles_deg[1] = NAN; }), throws_with("angles_deg"));
  EXPECT_THAT(changed([](Circular& c) { c.pixel = 0; }), throws_with("pixel"));
  EXPECT_THAT(changed([](Circular& c) { c.shape = {0, 4}; }), throws_with("shape"));
  EXPECT_THAT(changed([](Circular& c) { c.source_to_axis = -1; }), throws_with("source_to_axis"));
  EXPECT_THAT([] { Geometry::from_vectors({View{}}, {2, 2}, Beam::cone); }, throws_with("degenerate"));
  EXPECT_THAT([] { Grid({1, 0, 1}, 1.0); }, throws_with("shape"));
  EXPECT_THAT([] { require_in_view(make_scene(Geometry::cone(scan()), Grid(4, 0.1, {50, 0, 0}))); },
              throws_with("outside the field of view"));
}

TEST(Scene, SortsGeometriesIntoClasses) {
  const auto kind = [](auto make, double roll, double tilt) {
    Circular turned = scan();
    turned.axis_roll_deg = roll;
    turned.axis_tilt_deg = tilt;
    return make_scene(make(turned), Grid({5, 6, 7}, 0.1)).kind;
  };
  EXPECT_EQ(kind(Geometry::parallel, 0, 0), SceneClass::stacked);
  EXPECT_EQ(kind(Geometry::parallel, 0, 30), SceneClass::upright);
  EXPECT_EQ(kind(Geometry::cone, 0, 0), SceneClass::upright);
  EXPECT_EQ(kind(Geometry::cone, 0.01, 0), SceneClass::general);
  EXPECT_EQ(kind(Geometry::cone, 0, 30), SceneClass::general);
}

TEST(Scene, EveryVoxelLiesOnItsRayAndWithinItsRows) {
  std::mt19937 random(1);
  const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  for (int trial = 0; trial < 300; ++trial) {
    Circular drawn = scan();
    drawn.shape = {400, 300};
    drawn.source_to_axis = between(20, 100);
    drawn.axis_roll_deg = between(-10, 10);
    drawn.axis_tilt_deg = between(-30, 30);
    drawn.detector = trial % 3 == 0 ? Detector::arc : Detector::flat;
    const Geometry geometry = trial % 3 == 1 ? Geometry::parallel(drawn) : Geometry::cone(drawn);
    const Scene scene = make_scene(geometry, Grid({30, 20, 25}, {0.1, 0.15, 0.12}, {between(-1, 1), 0, 0}));
    const Vec3 voxel{between(0, 24), between(0, 19), between(10, 14)};
    const Spot seen = spot_of(scene.poses[2], scene.optics, voxel);
    const Ray ray = ray_through(scene.poses[2], scene.optics, seen.row, seen.column);
    EXPECT_LT(norm(cross(voxel - ray.from, unit(ray.along))), 1e-9);

    const Range rows = rows_reached(scene, {10, 15}, {2, 3});
    EXPECT_LE(rows.begin, seen.row);
    EXPECT_GE(rows.end - 1, seen.row);
    const auto row = static_cast<Index>(seen.row);
    const Range slices = slices_reached(scene, {row, row + 1}, {2, 3});
    EXPECT_LE(slices.begin, voxel.z);
    EXPECT_GE(slices.end - 1, voxel.z);
  }
}

}  // namespace
}  // namespace voxray::testing
