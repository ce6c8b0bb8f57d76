#include "recon/solve/sides.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "backend/common/span.hpp"
#include "core/math.hpp"
#include "core/ranges.hpp"
#include "core/statistics.hpp"
#include "recon/solve/layers.hpp"

namespace voxray {
namespace {

constexpr Index most_bands = 16, trial_views = 90, trial_width = 48, trial_iterations = 15;
/// Parts of the shadow's height: what air may read, and what matter must read above that.
constexpr double most_air = 0.15, least_matter = 0.04;
/// The part of the shadow that may miss the grid and do little harm.
constexpr double harmless = 0.002;
/// The outline may reach a little farther between the sample's views.
constexpr double slack = 1.08;
/// In fields of view, the width of an object that overfills the detector.
constexpr double least_overfill = 1.15, most_overfill = 3;
/// Next to the usual layer, the level of a side where matter piles up, and of one that is a wall.
constexpr double piled_up = 1.15, least_wall = 1.45;

/// A block of pixels whose middle ray passes the grid at the height of its slices. Lengths are in mm.
struct Cell {
  double value, noise;
  double from_axis, from_grid;  ///< How far the ray passes from the scan's axis, and from the grid's middle.
  Index row;
  bool misses_grid;  ///< With all its pixels.
  bool at_edge;      ///< Of the detector.
  bool shows_matter = false;
};

std::optional<Cell> cell_of(const Sample& sample, Vec3 axis, Index view, Range rows, Range columns) {
  const Scene& scene = sample.scene;
  const Span<const float> y(sample.images);
  const Index row = (rows.begin + rows.end) / 2;
  const auto ray_at = [&](double column) {
    return ray_through(scene.poses[view], scene.optics, static_cast<double>(row), column);
  };
  const auto distance = [&](const Ray& ray, Vec3 point) {
    const Vec3 along = ray.along * scene.voxel;
    return std::abs(cross(along, (point - ray.from) * scene.voxel).z) / std::hypot(along.x, along.y);
  };
  // Interpolation reaches half a voxel past the grid's faces; as much again is spared.
  const auto misses = [&](Index column) {
    const Ray ray = ray_at(static_cast<double>(column));
    return 2 * std::abs(cross(ray.along, scene.anchor - ray.from).z) >
           std::abs(ray.along.x) * static_cast<double>(scene.volume[1] + 2) +
               std::abs(ray.along.y) * static_cast<double>(scene.volume[2] + 2);
  };
  const Ray ray = ray_at(static_cast<double>(columns.begin) + middle(columns.size()));
  const Vec3 level{ray.along.x, ray.along.y, 0};
  const double slice = ray.from.z + ray.along.z * dot(level, scene.anchor - ray.from) / dot(level, level);
  const double half_row = std::abs(scene.poses[view].v.z) / 2;
  if (!(std::abs(slice - scene.anchor.z) <= static_cast<double>(scene.volume[0]) / 2 + half_row)) return {};
  double sum = 0, pixels = 0;
  for (Index j = rows.begin; j < rows.end; ++j)
    for (Index i = columns.begin; i < columns.end; ++i)
      if (std::isfinite(y(view, j, i))) sum += y(view, j, i), ++pixels;
  if (pixels == 0) return {};
  return Cell{
      .value = sum / pixels,
      .noise = sample.noise.deviation / std::sqrt(pixels),
      .from_axis = distance(ray, axis),
      .from_grid = distance(ray, scene.anchor),
      .row = row,
      .misses_grid = misses(columns.begin) && misses(columns.end - 1) && misses(columns.begin + columns.size() / 2),
      .at_edge = columns.begin == 0 || columns.end == scene.columns};
}

/// What the sample shows at the height of the grid.
class Shadow {
 public:
  Shadow(const Sample& sample, Vec3 axis);

  bool falls_beside_grid() const {
    return matter([](const Cell& cell) { return cell.misses_grid; }) >
           harmless * matter([](const Cell&) { return true; });
  }

  /// The row whose ends show the most matter, if any do.
  std::optional<Index> overfilled_row() const {
    std::map<Index, double> rows;
    for (const Cell& cell : cells_)
      if (cell.at_edge && cell.shows_matter) rows[cell.row] += cell.value - air_;
    if (rows.empty()) return {};
    return std::ranges::max_element(rows, {}, [](const auto& row) { return row.second; })->first;
  }

  /// How far from the grid's middle matter is seen.
  double reach() const {
    double farthest = 0;
    for (const Cell& cell : cells_)
      if (cell.shows_matter) farthest = std::max(farthest, cell.from_grid);
    return farthest;
  }

  /// How far the object goes on past the field of view, if it is an even cylinder: the square of that one's shadow
  /// falls in step with the square of the distance from its axis.
  double unseen() const {
    double n = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (const Cell& cell : cells_) {
      if (cell.from_axis < field_ / 2 || !cell.shows_matter) continue;
      const double across = std::pow(cell.from_axis / field_, 2), height = cell.value * cell.value;
      ++n, x += across, y += height, xx += across * across, xy += across * height;
    }
    const double slope = (n * xy - x * y) / (n * xx - x * x);
    const double radius = slope < 0 ? std::sqrt((x - y / slope) / n) : most_overfill;
    return field_ * (std::clamp(radius, least_overfill, most_overfill) - 1);
  }

 private:
  double matter(bool (*counts)(const Cell&)) const {
    double sum = 0;
    for (const Cell& cell : cells_)
      if (cell.shows_matter && counts(cell)) sum += cell.value - air_;
    return sum;
  }

  std::vector<Cell> cells_;
  double field_ = 0;  ///< The radius of the field of view.
  double air_ = 0;
};

Shadow::Shadow(const Sample& sample, Vec3 axis) {
  const Scene& scene = sample.scene;
  for (Index view = 0; view < scene.views(); ++view) {
    const Range seeing = rows_reached(scene, {0, scene.volume[0]}, {view, view + 1});
    if (seeing.empty()) continue;
    for (const Range rows : split(seeing, ceil_div(seeing.size(), most_bands)))
      for (const Range columns : split({0, scene.columns}, ceil_div(scene.columns, Sample::most_columns)))
        if (const auto cell = cell_of(sample, axis, view, rows, columns)) cells_.push_back(*cell);
  }
  if (cells_.empty()) return;
  field_ = std::ranges::max(cells_, {}, &Cell::from_axis).from_axis;
  std::vector<double> values, outermost;
  for (Cell& cell : cells_) {
    values.push_back(cell.value);
    // The short side of a shifted detector ends within the field of view.
    if (cell.from_axis < 0.9 * field_)
      cell.at_edge = false;
    else
      outermost.push_back(cell.value);
  }
  const double height = quantile(values, 0.99);
  air_ = std::max(0.0, std::min(quantile(outermost, 0.25), most_air * height));
  const auto is_high = [&](const Cell& cell) {
    return cell.value - air_ > std::max(least_matter * height, 4 * cell.noise);
  };
  // A cell that stands alone is a bad pixel or column.
  for (std::size_t i = 1; i < cells_.size(); ++i)
    if (is_high(cells_[i - 1]) && is_high(cells_[i])) cells_[i - 1].shows_matter = cells_[i].shows_matter = true;
}

/// An object that fills the grid's corners overfills the detector too. Only a wider one piles up at the grid's sides,
/// until there are margins. A dense wall stays there.
bool needs_room(const Task& task, Index row, Index sides, const Execution& execution) {
  const Shape& shape = task.projector.grid().shape();
  const Index bin = std::max<Index>(1, std::min(shape[1], shape[2]) / trial_width);
  const Task few = task.of_row(row, trial_views, bin, trial_iterations);
  const RoughSolution alone = solve_roughly(few, {}, execution);
  const double pile = brightest_side(alone.volume);
  if (pile <= piled_up) return false;
  const Margins margins{.sides = ceil_div(sides, bin), .all_rays = true};
  const RoughSolution wider = solve_roughly(few, margins, execution);
  const double left = brightest_side(margins.within(wider.volume)), gain = alone.misfit / wider.misfit;
  // An inclusion may keep a side as bright as a wall does, but a wall fits the data without margins.
  return (left < std::min(0.8 * pile, least_wall) && gain > 1.2) || (alone.misfit > 1e-3 && gain > 10);
}

}  // namespace

Margins margins_beside(const Task& task, const Sample& sample, const Execution& execution) {
  const Scene& scene = sample.scene;
  const Shadow shadow(sample, task.projector.grid().index({}));
  const bool beside = shadow.falls_beside_grid();
  const auto row = shadow.overfilled_row();
  if (!beside && !row) return {};
  const double radius = slack * shadow.reach() + (row ? shadow.unseen() : 0);
  const double lacking =
      1 + std::max(radius / scene.voxel.y - middle(scene.volume[1]), radius / scene.voxel.x - middle(scene.volume[2]));
  // Voxels far finer one way than the other would have no limit.
  const Index width = std::max(scene.volume[1], scene.volume[2]), zoom = voxels_per_pixel(scene)[2];
  const Index most = (3 * std::max(width, zoom * scene.columns) - width) / 2;
  const Index sides = std::lround(std::clamp(lacking, 0.0, static_cast<double>(most)));
  if (sides == 0 || (!beside && !needs_room(task, *row, sides, execution))) return {};
  const double held = (middle(std::min(scene.volume[1], scene.volume[2])) + static_cast<double>(sides)) *
                      std::min(scene.voxel.x, scene.voxel.y);
  const Index fine = zoom > 1 && sides > width ? ceil_div(width, 2) : sides;
  return {.sides = fine,
          .all_rays = sides < most || held > shadow.reach(),
          .overfills = row.has_value(),
          .beyond = sides - fine};
}

}  // namespace voxray
