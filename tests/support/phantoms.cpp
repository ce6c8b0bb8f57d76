#include "support/phantoms.hpp"

#include <algorithm>
#include <map>

#include "support/arrays.hpp"

namespace voxray::testing {
namespace {

/// Calls `body(index, value)` for every voxel, with the index as (x, y, z).
template <class Body>
void for_each_voxel(ConstArrayView volume, const Body& body) {
  for (Index z = 0; z < volume.shape[0]; ++z)
    for (Index y = 0; y < volume.shape[1]; ++y)
      for (Index x = 0; x < volume.shape[2]; ++x)
        body(Vec3{static_cast<double>(x), static_cast<double>(y), static_cast<double>(z)}, at(volume, z, y, x));
}

bool inside(const Ellipsoid& part, Vec3 point, double margin) {
  const Vec3 offset = point - part.center, radii = part.radii + Vec3{margin, margin, margin};
  if (std::min({radii.x, radii.y, radii.z}) <= 0) return false;
  using voxray::dot;
  return norm(Vec3{dot(offset, part.axes.x), dot(offset, part.axes.y), dot(offset, part.axes.z)} / radii) < 1;
}

double attenuation_at(const Phantom& phantom, Vec3 point) {
  double sum = 0;
  for (const Ellipsoid& part : phantom) sum += inside(part, point, 0) ? part.attenuation : 0;
  return sum;
}

double voxel_size(const Grid& grid) { return std::max(grid.voxel()[1], grid.voxel()[2]); }

struct Mean {
  double sum = 0, count = 0;

  void add(double value) { sum += value, ++count; }
};

}  // namespace

std::vector<double> spread(double start_deg, double stop_deg, Index views) {
  std::vector<double> angles(views);
  for (Index view = 0; view < views; ++view) angles[view] = start_deg + (stop_deg - start_deg) * view / views;
  return angles;
}

Phantom cylinder_with_bead(double radius) {
  return {{{}, radius * Vec3{1, 0.9, 1000}, 0.02},
          {radius * Vec3{0.41, -0.27, 0.02}, radius / 8 * Vec3{1, 1, 1}, 0.02}};
}

double mean_near(ConstArrayView volume, const Grid& grid, Vec3 point, double radius) {
  Mean mean;
  for_each_voxel(volume, [&](Vec3 index, double value) {
    if (norm(grid.position(index) - point) <= radius) mean.add(value);
  });
  return mean.sum / mean.count;
}

double interior_error(ConstArrayView volume, const Grid& grid, const Phantom& phantom) {
  const double margin = 3 * voxel_size(grid);
  std::map<Shape, Mean> patches;
  for_each_voxel(volume, [&](Vec3 index, double value) {
    const Vec3 point = grid.position(index);
    const auto near = [&](const Ellipsoid& part) {
      return inside(part, point, margin) != inside(part, point, -margin);
    };
    if (!inside(phantom.front(), point, 0) || std::ranges::any_of(phantom, near)) return;
    const Shape patch{static_cast<Index>(index.z) / 3, static_cast<Index>(index.y) / 5,
                      static_cast<Index>(index.x) / 5};
    patches[patch].add(value - attenuation_at(phantom, point));
  });
  double worst = -1;
  for (const auto& [patch, mean] : patches) {
    if (std::isnan(mean.sum)) return NAN;
    if (mean.count >= 20) worst = std::max(worst, std::abs(mean.sum / mean.count / phantom.front().attenuation));
  }
  return worst < 0 ? NAN : worst;
}

double bead_error(ConstArrayView volume, const Grid& grid, const Phantom& phantom) {
  const Ellipsoid& bead = phantom.back();
  const Phantom rest(phantom.begin(), phantom.end() - 1);
  // The grid may cut the bead, so the voxelised bead says where its centre of mass should be.
  const auto center_of_mass = [&](ConstArrayView values, const Phantom& background) {
    Vec3 moment;
    double mass = 0;
    for_each_voxel(values, [&](Vec3 index, double value) {
      const Vec3 point = grid.position(index);
      if (!inside(bead, point, 2 * voxel_size(grid))) return;
      const double excess = value - attenuation_at(background, point);
      moment = moment + excess * index;
      mass += excess;
    });
    return moment / mass;
  };
  return norm(center_of_mass(volume, rest) - center_of_mass(voxelize({bead}, grid), {}));
}

::testing::AssertionResult is_right(ConstArrayView volume, const Grid& grid, const Phantom& phantom) {
  const double interior = interior_error(volume, grid, phantom), bead = bead_error(volume, grid, phantom);
  return ::testing::AssertionResult(interior < 0.01 && bead < 0.25)
         << "the interior is off by " << 100 * interior << "%, and the bead by " << bead << " voxels";
}

}  // namespace voxray::testing
