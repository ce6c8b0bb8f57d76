#include "backend/cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "support/geometries.hpp"

namespace voxray::testing {
namespace {

std::vector<double> spread(Index views, double span_deg = 360) {
  std::vector<double> angles(views);
  for (Index view = 0; view < views; ++view) angles[view] = 3.7 + span_deg * view / views;
  return angles;
}

std::vector<double> shuffled(std::vector<double> angles) {
  std::ranges::shuffle(angles, std::mt19937(1));
  return angles;
}

/// A geometry from the settings that matter to a case. Pixels are measured at the axis, and a cone's magnification is
/// 2 unless it is given.
struct Scan {
  std::vector<double> angles = spread(7);
  ImageShape shape{21, 37};
  PerAxis<double, 2> pixel = 1.0;
  double distance = 60, magnification = 2, tilt = 0, roll = 0;
  double row_shift = 0.3, column_shift = -1.4;

  Circular circular(double scale, Detector detector = Detector::flat) const {
    return {.angles_deg = angles,
            .shape = shape,
            .pixel = {pixel[0] * scale, pixel[1] * scale},
            .source_to_axis = distance,
            .source_to_detector = distance * scale,
            .axis_column = (shape[1] - 1) / 2.0 + column_shift,
            .central_row = (shape[0] - 1) / 2.0 + row_shift,
            .axis_roll_deg = roll,
            .axis_tilt_deg = tilt,
            .detector = detector};
  }
  Geometry parallel() const { return Geometry::parallel(circular(1)); }
  Geometry flat() const { return Geometry::cone(circular(magnification)); }
  Geometry arc() const { return Geometry::cone(circular(magnification, Detector::arc)); }
};

Geometry helix(const Geometry& circle, double travel) {
  return changed(circle, [&](View& view, Index index) {
    const double lift = travel * (static_cast<double>(index) / circle.views() - 0.5);
    view.center.z += lift;
    if (circle.beam() == Beam::cone) view.source.z += lift;
  });
}

Grid odd_grid() { return {{19, 17, 23}, 1.0, {0.2, -0.6, 0.9}}; }

Axes turned_about_z() { return {{0.8, 0.6, 0}, {-0.6, 0.8, 0}, {0, 0, 1}}; }
Axes oblique() { return {{2 / 3.0, 2 / 3.0, 1 / 3.0}, {-2 / 3.0, 1 / 3.0, 2 / 3.0}, {1 / 3.0, -2 / 3.0, 2 / 3.0}}; }

struct Collection {
  std::vector<Case> cases;

  /// The scan with each optics, after `alter(geometry)`.
  template <class Alter = std::identity>
  void add(const std::string& name, const Scan& scan, const Grid& grid, const Alter& alter = {}) {
    cases.push_back({"parallel, " + name, alter(scan.parallel()), grid});
    cases.push_back({"flat, " + name, alter(scan.flat()), grid});
    cases.push_back({"arc, " + name, alter(scan.arc()), grid});
  }
};

void add_steps(Collection& all) {
  const auto few = spread(3, 200);
  for (const double step : {0.25, 0.6, 1.45, 2.1, 4.0})
    all.add(fmt::format("row step {}", step),
            {.angles = few, .shape = {static_cast<Index>(33 * step), 13}, .pixel = {1 / step, 1}},
            Grid({35, 7, 9}, 1.0));
  for (const double step : {0.25, 4.0})
    all.add(fmt::format("column step {}", step),
            {.angles = few, .shape = {7, static_cast<Index>(21 * step)}, .pixel = {1, 1 / step}},
            Grid({5, 19, 18}, 1.0));
  all.add("oblong voxels", {.angles = few}, Grid({11, 21, 9}, {1.7, 0.8, 2.3}));
  all.add("very coarse voxels", {.angles = few, .shape = {50, 70}, .pixel = 0.25}, Grid({3, 4, 5}, 4.0));
  all.add("very coarse voxels, tilted", {.angles = few, .shape = {50, 70}, .pixel = 0.25, .tilt = 20},
          Grid({3, 4, 5}, 4.0));
}

void add_orientations(Collection& all) {
  const Scan scan{.angles = spread(3, 230), .shape = {19, 23}};
  const Grid grid({18, 9, 17}, 1.0);
  const auto with = [&](const std::string& name, const auto& change) {
    all.add(name, scan, grid, [&](const Geometry& geometry) { return changed(geometry, change); });
  };
  with("mirrored", [](View& view, Index) { view.column_step = -view.column_step; });
  with("flipped", [](View& view, Index) { view.row_step = -view.row_step; });
  with("flipped in one view", [](View& view, Index i) { view.row_step = (i == 1 ? -1.0 : 1.0) * view.row_step; });
  with("on its side", [](View& view, Index) { std::swap(view.column_step, view.row_step); });
  with("sheared", [](View& view, Index) { view.column_step.z += 0.4; });
  all.add("rolled", {.angles = scan.angles, .shape = scan.shape, .roll = 2}, grid);
  all.add("z-major rays", {.angles = scan.angles, .shape = scan.shape, .tilt = 62}, grid);
  all.add("rays of all three majors", {.angles = {43, 137, 222}, .shape = scan.shape, .tilt = 35}, grid);
  all.add("thin slices", {.angles = scan.angles, .shape = scan.shape, .distance = 25}, Grid({40, 7, 9}, {0.2, 1, 1}));
  all.add("grid turned about z", scan, Grid(grid.shape(), 1.0, 0.3, turned_about_z()));
  all.add("oblique grid", scan, Grid(grid.shape(), 1.0, 0.3, oblique()));
  all.add("grid upside down", scan, Grid(grid.shape(), 1.0, 0.3, {{1, 0, 0}, {0, -1, 0}, {0, 0, -1}}));
}

void add_extremes(Collection& all) {
  const Scan small{.angles = spread(5), .shape = {9, 15}};
  const Grid grid({7, 11, 12}, 1.0);
  for (const Index n : {8, 9})
    all.add(fmt::format("rays along faces, {} voxels", n),
            {.angles = {0, 45, 90, 135, 180, 270, 315}, .shape = {5, 13}, .row_shift = 0, .column_shift = 0},
            Grid({n - 4, n, n}, 1.0));
  const Scan fan{.angles = spread(23), .shape = {1, 53}, .row_shift = 0};
  all.add("one row, one slice", fan, Grid({1, 35, 41}, 1.0));
  for (const double pixel : {0.3, 0.8, 1.4})
    all.add(fmt::format("one row of pitch {}, far from the source", pixel),
            {.angles = fan.angles, .shape = {1, 131}, .pixel = pixel, .distance = 300, .row_shift = 0},
            Grid({1, 45, 37}, 1.0));
  all.add("one row, three slices", fan, Grid({3, 12, 19}, 0.8));
  all.add("one slice off the middle", {.shape = {12, 37}}, Grid({1, 21, 35}, 1.0, {2.4, 0, 0}));
  all.add("a slice for each row", {.shape = {17, 15}, .row_shift = 0}, Grid({17, 9, 10}, 1.0));
  all.add("a plane across y", {}, Grid({21, 1, 19}, 1.0));
  all.add("a plane across x", {}, Grid({21, 19, 1}, 1.0));
  all.add("one view", {.angles = {28}}, odd_grid());
  all.add("one column", {.shape = {9, 1}}, grid);
  all.add("one voxel", small, Grid(1, 1.0));
  all.add("shuffled views", {.angles = shuffled(spread(19)), .shape = small.shape}, grid);
  all.add("1025 views", {.angles = spread(1025), .shape = {2, 5}}, Grid({2, 3, 3}, 1.0));
  all.add("4100 columns", {.angles = {1, 178}, .shape = {2, 4100}, .distance = 9000}, Grid({2, 2, 4000}, 1.0));
  all.add("4100 rows", {.angles = {20}, .shape = {4100, 4}, .distance = 9000}, Grid({4000, 2, 2}, 1.0));
  all.add("source inside the grid", {.angles = spread(3), .shape = small.shape, .distance = 5.3}, grid);
  all.add("source beside the grid", {.angles = spread(3), .shape = small.shape, .distance = 9.5}, grid);
  all.add("detector through the object", {.angles = small.angles, .shape = small.shape, .magnification = 1}, grid);
  all.add("magnification 500", {.angles = small.angles, .shape = small.shape, .magnification = 500}, grid);
  all.add("distant source", {.angles = small.angles, .shape = small.shape, .distance = 2e4}, grid);
  all.add("grid mostly out of view", small, Grid({20, 37, 9}, 1.0, {9, 14, 3}));
  all.add("region far from the axis", {.angles = small.angles, .shape = {5, 2100}, .distance = 2500},
          Grid({3, 6, 7}, 1.0, {0, 700, -600}));
}

}  // namespace

std::vector<Case> typical_cases() {
  Collection all;
  all.add("circle", {}, odd_grid());
  all.add("tilted", {.tilt = 30}, odd_grid());
  all.add("helix", {.shape = {9, 37}}, odd_grid(), [](const Geometry& circle) { return helix(circle, 24); });
  all.cases.push_back({"parallel, rolled and tilted", Scan{.tilt = 12, .roll = 17}.parallel(), odd_grid()});
  return all.cases;
}

std::vector<Case> small_cases() {
  Collection all{typical_cases()};
  add_steps(all);
  add_orientations(all);
  add_extremes(all);
  return all.cases;
}

std::vector<Case> large_cases() {
  Collection all;
  const Grid tall({141, 35, 50}, 1.0, 0.4), wide({70, 67, 83}, 1.0);
  all.add("dense views", {.angles = spread(301), .shape = {139, 71}, .distance = 190}, tall);
  all.add("a slice for each row", {.angles = spread(270, 180), .shape = {70, 101}, .distance = 150, .row_shift = 0},
          wide);
  all.add("a slice for each row of a shorter detector, shuffled views",
          {.angles = shuffled(spread(45)), .shape = {41, 150}, .pixel = {1, 1.2}, .distance = 900, .row_shift = 3},
          Grid({53, 1100, 60}, 1.0));
  all.cases.push_back({"parallel, an even number of planes",
                       Scan{.angles = spread(150, 90), .shape = {66, 91}, .row_shift = 0}.parallel(),
                       Grid({66, 64, 70}, 1.0)});
  all.add("mirrored about a slice", {.angles = spread(27), .shape = {150, 231}, .distance = 410, .row_shift = 0},
          Grid({127, 170, 164}, 1.0));
  all.add("mirrored about a row, source close by",
          {.angles = spread(19, 110), .shape = {171, 181}, .pixel = {0.6, 1}, .distance = 140, .row_shift = 0},
          Grid({94, 147, 165}, 1.0));
  all.add("few shuffled views", {.angles = shuffled(spread(21)), .shape = {75, 101}, .distance = 110}, wide);
  all.add("tilted", {.angles = spread(70), .shape = {90, 101}, .distance = 200, .tilt = 30}, wide);
  all.add("half voxels", {.angles = spread(67, 100), .shape = {70, 37}, .pixel = 2.0, .distance = 190}, tall);
  all.add("double voxels", {.angles = spread(33, 50), .shape = {270, 131}, .pixel = 0.5, .distance = 190}, tall);
  all.add("helix, flipped", {.angles = spread(130, 900), .shape = {33, 71}, .distance = 120}, tall,
          [](const Geometry& circle) {
            return changed(helix(circle, 150), [](View& view, Index) { view.row_step = -view.row_step; });
          });
  all.add("one slice", {.angles = spread(520), .shape = {1, 300}, .distance = 400, .row_shift = 0},
          Grid({1, 211, 197}, 1.0));
  return all.cases;
}

Case random_case(unsigned seed) {
  std::mt19937 random(seed);
  const auto real = [&](double low, double high) { return low + (high - low) * 0x1p-32 * random(); };
  const auto whole = [&](Index low, Index high) { return low + static_cast<Index>(random() % (high - low + 1)); };
  Scan scan{.angles = std::vector<double>(whole(1, 9)),
            .shape = {whole(1, 40), whole(3, 40)},
            .pixel = {real(0.5, 2), real(0.5, 2)},
            .distance = real(30, 150),
            .magnification = real(1, 8),
            .tilt = seed % 2 ? real(-70, 70) : 0,
            .roll = seed % 4 == 1 ? real(-180, 180) : 0};
  for (double& angle : scan.angles) angle = real(0, 360);
  const Grid grid({whole(2, 36), whole(3, 20), whole(3, 20)}, {real(0.5, 2), real(0.5, 2), real(0.5, 2)},
                  real(-0.5, 0.5));
  return {fmt::format("seed {}", seed),
          seed % 3 == 0   ? scan.parallel()
          : seed % 3 == 1 ? scan.flat()
                          : scan.arc(),
          grid};
}

}  // namespace voxray::testing
