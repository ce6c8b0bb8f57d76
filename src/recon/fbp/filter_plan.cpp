#include "recon/fbp/filter_plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "geometry/footprint.hpp"

namespace voxray {
namespace {

/// A pixel that levelling moves by less than this stays as it is. Vectors that were once stored in float are this far
/// off.
constexpr double unmoved = 1e-3;

/// With the source moving at velocity c, a ray's weight is |c x ray| / |ray| in the plane of its row. That is FDK's
/// cosine weight, and holds for a displaced axis (Gullberg et al., IEEE Trans. Med. Imaging 5, 23) and a tilted one
/// too.
Fan cone_fan(const Pose& pose, Optics optics, const Orbit::Station& station, double row, double pitch) {
  const Vec3 velocity = station.radius * station.sideways, up = (row - pose.row0) * pose.v;
  const double distance = norm(pose.w), along = dot(velocity, unit(pose.u)), ahead = dot(velocity, pose.w) / distance;
  const auto component = [&](Vec3 direction) {
    return Vec3{dot(pose.w, direction), dot(pose.u, direction), dot(up, direction)};
  };
  return {.column0 = pose.column0,
          .per_column = optics == Optics::arc ? 1 / pose.arc_pitch : 1,
          .inward = component(station.inward),
          .sideways = component(station.sideways),
          .gain = Vec3{along, -ahead * norm(pose.u) / distance, 0} / (distance * pitch)};
}

Fan fan_of(const Coverage& coverage, Index view) {
  const Pose& pose = coverage.poses[view];
  const Orbit::Station& station = coverage.orbit.stations[view];
  const Geometry& detector = coverage.detector;
  const double pitch = norm(detector.vectors()[view].column_step);
  Fan fan{.gain = {std::cos(station.tilt) / pitch, 0, 0}};
  if (detector.beam() == Beam::cone) {
    fan = cone_fan(pose, optics_of(detector), station, middle(detector.rows()), pitch);
  } else if (coverage.redundancy.half_fan.strength > 0) {  // Otherwise the plan is the same wherever the axis is.
    fan.column0 = pose.column0;
    fan.sideways = {dot(pose.origin - coverage.orbit.center, station.sideways), dot(pose.u, station.sideways), 0};
  }
  const Cell& cell = coverage.cells[view];
  fan.samples = cell.beside_gap ? 16 : 1;
  fan.angle_step = cell.size / static_cast<double>(fan.samples);
  fan.first_angle = cell.begin + fan.angle_step / 2;
  return fan;
}

Obliquity<double> obliquity_of(const Pose& pose, Optics optics, Index rows) {
  if (optics == Optics::parallel) return {};
  const double distance = norm(pose.w);
  const bool in_source_plane = rows == 1 && std::abs(pose.row0) < 1e-9;
  return {pose.row0, pose.column0, in_source_plane ? 0 : norm(pose.v) / distance,
          optics == Optics::flat ? norm(pose.u) / distance : 0};
}

Warp<double> warp_of(const Pose& level, ImageShape shape, const Pose& real, Optics optics) {
  Warp<double> warp{.row0 = level.row0, .column0 = level.column0};
  std::array<Vec3, 3> from{level.u, level.v, level.w}, to{real.to_a, real.to_b, real.to_d};
  if (optics == Optics::arc) {
    warp.arc_pitch = level.arc_pitch;
    warp.arc_pitch_change = real.arc_pitch - level.arc_pitch;
    warp.row_shift = real.row0 - level.row0;
    warp.column_shift = real.column0 - level.column0;
  } else {
    // Both detectors count from the middle pixel here, as the foot of a leaning one's normal is far away.
    warp.row0 = middle(shape[0]);
    warp.column0 = middle(shape[1]);
    const Ray ray = ray_through(level, optics, warp.row0, warp.column0);
    const Spot spot = spot_of(real, optics, ray.from + ray.along);
    warp.row_shift = spot.row - warp.row0;
    warp.column_shift = spot.column - warp.column0;
    from[2] = {};
    if (optics == Optics::parallel) to[2] = {};
    to = {(to[0] - (spot.column - real.column0) * to[2]) / spot.depth,
          (to[1] - (spot.row - real.row0) * to[2]) / spot.depth, to[2] / spot.depth};
  }
  for (int j = 0; j < 3; ++j)
    for (int i = 0; i < 3; ++i) warp.change[j][i] = dot(to[j], from[i]) - (i == j ? 1 : 0);
  if (optics != Optics::arc) warp.change[2][2] = 0;  // The middle pixel's depth is the unit.
  return warp;
}

/// Calls `body(row, move)` along the edges of a band, at the pixels that may move furthest.
template <class Body>
void for_each_extreme(const Warp<double>& warp, Range rows, Index columns, const Body& body) {
  const int parts = warp.arc_pitch != 0 ? 8 : 1;
  for (const Index row : {rows.begin, rows.end - 1})
    for (int n = 0; n <= parts; ++n) body(row, warp(row, (columns - 1) * n / parts));
}

std::vector<Warp<double>> warps_of(const Geometry& geometry, const Coverage& coverage, ImageShape level) {
  bool moved = level != ImageShape{geometry.rows(), geometry.columns()};
  std::vector<Warp<double>> warps;
  warps.reserve(geometry.views());
  for (Index view = 0; view < geometry.views(); ++view) {
    warps.push_back(warp_of(coverage.poses[view], level, pose_of(geometry, view), optics_of(geometry)));
    for_each_extreme(warps.back(), {0, level[0]}, level[1], [&](Index /*row*/, auto move) {
      moved = moved || std::abs(move.rows) > unmoved || std::abs(move.columns) > unmoved;
    });
  }
  if (!moved) return {};
  return warps;
}

/// Extends the rows past the short side, to the mirror image of the long one.
void extend_rows(FilterPlan& plan, const Coverage& coverage) {
  if (plan.redundancy.half_fan.strength == 0) return;
  const Optics optics = optics_of(coverage.detector);
  const auto columns = static_cast<double>(plan.level[1]);
  const bool short_first = coverage.axis_column < middle(plan.level[1]);
  double extra = 0;
  for (Index view = 0; view < coverage.detector.views(); ++view) {
    const Pose& pose = coverage.poses[view];
    const Vec3 sideways = coverage.orbit.stations[view].sideways;
    const Ray ray = ray_through(pose, optics, middle(plan.level[0]), short_first ? columns - 1 : 0);
    const Vec3 point = ray.from + ray.along;
    const Spot mirrored = spot_of(pose, optics, point - 2 * dot(point - coverage.orbit.center, sideways) * sideways);
    extra = std::max(extra, short_first ? -mirrored.column : mirrored.column - (columns - 1));
  }
  const double most = optics == Optics::arc ? plan.arc_pitch * radians(89) - columns / 2 - 1 : 3 * columns;
  (short_first ? plan.lead : plan.trail) =
      static_cast<Index>(std::ceil(plan.redundancy.half_fan.strength * std::max(0.0, std::min(extra - unmoved, most))));
}

}  // namespace

Range FilterPlan::rows_needed(Range rows) const {
  if (warps.empty() || rows.empty()) return rows;
  Interval real;
  for (const Warp<double>& warp : warps)
    for_each_extreme(warp, rows, level[1], [&](Index row, auto move) { real.include(row + move.rows); });
  const double slack = arc_pitch != 0 ? 1 : 0.01;
  const auto held = [&](double row) {
    return static_cast<Index>(std::clamp<double>(std::floor(row), 0, input_rows - 1));
  };
  return {held(real.low - slack - 1), held(real.high + slack + 2) + 1};
}

bool FilterPlan::treats_rows_alike() const {
  return warps.empty() && std::ranges::all_of(obliquities, [](const auto& view) { return view.per_row == 0; });
}

FilterPlan plan_filter(const Geometry& geometry, const Coverage& coverage, const FbpOptions& options) {
  require(options.cutoff > 0 && options.cutoff <= 1,
          "cutoff is a fraction of the Nyquist frequency, above 0 and at most 1, got {}", options.cutoff);
  FilterPlan plan{.input_rows = geometry.rows(),
                  .level = {coverage.detector.rows(), coverage.detector.columns()},
                  .arc_pitch = coverage.poses.front().arc_pitch,
                  .filter = options.filter,
                  .cutoff = options.cutoff,
                  .padding = options.padding,
                  .redundancy = coverage.redundancy};
  // On a helix, a voxel is in view for only a part of the scan.
  const double passes = std::max(1.0, coverage.orbit.spread(&Orbit::Station::height) / coverage.field_height());
  plan.fans.reserve(geometry.views());
  plan.obliquities.reserve(geometry.views());
  for (Index view = 0; view < geometry.views(); ++view) {
    Fan& fan = plan.fans.emplace_back(fan_of(coverage, view));
    fan.gain = passes * fan.gain;
    plan.obliquities.push_back(obliquity_of(coverage.poses[view], optics_of(geometry), plan.level[0]));
  }
  plan.warps = warps_of(geometry, coverage, plan.level);
  extend_rows(plan, coverage);
  return plan;
}

Scene filtered_scene(const FilterPlan& plan, const Coverage& coverage, const Grid& grid) {
  Scene scene = make_scene(coverage.detector, grid);
  scene.columns = plan.output_shape()[1];
  for (Pose& pose : scene.poses) {
    pose.column0 += static_cast<double>(plan.lead);
    pose.weight = 1;
  }
  return scene;
}

}  // namespace voxray
