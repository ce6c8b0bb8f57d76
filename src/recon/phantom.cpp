#include "voxray/phantom.hpp"

#include <algorithm>

#include "backend/common/convert.hpp"
#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/ranges.hpp"
#include "core/text.hpp"
#include "geometry/scene.hpp"

namespace voxray {
namespace {

constexpr Index run_length = 128;

void check(const Phantom& phantom) {
  for (const Ellipsoid& part : phantom) {
    const Vec3 radii = part.radii;
    require(std::min({radii.x, radii.y, radii.z}) > 0 && std::isfinite(norm(radii)),
            "an ellipsoid's radii must be positive and finite, got ({}, {}, {})", radii.x, radii.y, radii.z);
    require(std::isfinite(norm(part.center) + part.attenuation),
            "an ellipsoid's center and attenuation must be finite");
  }
}

/// The frame in which an ellipsoid is the unit ball.
class BallFrame {
 public:
  explicit BallFrame(const Ellipsoid& part)
      : center_(part.center),
        x_(part.axes.x / part.radii.x),
        y_(part.axes.y / part.radii.y),
        z_(part.axes.z / part.radii.z) {}

  Vec3 point(Vec3 at) const { return step(at - center_); }
  Ray ray(const Ray& ray) const { return {point(ray.from), step(ray.along)}; }

 private:
  Vec3 step(Vec3 offset) const { return {dot(offset, x_), dot(offset, y_), dot(offset, z_)}; }

  Vec3 center_, x_, y_, z_;
};

/// The length of the ray inside the unit ball, in units of `ray.along`, from `start` on.
double chord(const Ray& ray, double start) {
  const Vec3 moment = cross(ray.from, ray.along);
  const double speed2 = dot(ray.along, ray.along), inside = speed2 - dot(moment, moment);
  if (inside <= 0) return 0;
  const double inverse = 1 / speed2, half = std::sqrt(inside) * inverse, nearest = -dot(ray.from, ray.along) * inverse;
  return std::clamp(nearest + half - start, 0.0, 2 * half);
}

/// Whether the plane of two rays, which share their start or their direction, passes the unit ball by.
bool plane_misses(const Ray& first, const Ray& last) {
  const Vec3 normal = cross(first.along, (last.from - first.from) + (last.along - first.along));
  return std::abs(dot(normal, first.from)) > norm(normal);
}

/// The fraction of a voxel that lies in the ellipsoid.
double filling(const Ellipsoid& part, const Grid& grid, Vec3 index, int samples) {
  const auto radius = [&, frame = BallFrame(part)](Vec3 at) { return norm(frame.point(grid.position(at))); };
  const auto& [dz, dy, dx] = grid.voxel();
  const double margin = norm({dx, dy, dz}) / 2 / std::min({part.radii.x, part.radii.y, part.radii.z});
  if (const double here = radius(index); std::abs(here - 1) > margin) return here < 1 ? 1 : 0;
  const auto offset = [&](int n) { return (n + 0.5) / samples - 0.5; };
  double inside = 0;
  for (int k = 0; k < samples; ++k)
    for (int j = 0; j < samples; ++j)
      for (int i = 0; i < samples; ++i) inside += radius(index + Vec3{offset(i), offset(j), offset(k)}) < 1;
  return inside / (samples * samples * samples);
}

}  // namespace

Phantom default_phantom(const Geometry& geometry) {
  const Grid grid = default_grid(geometry);
  const auto half = [&](int axis) { return static_cast<double>(grid.shape()[axis]) * grid.voxel()[axis] / 2; };
  double radius = std::min(half(1), half(2)), height = half(0);
  if (geometry.beam() == Beam::cone) {  // A cone's field is narrower, and lower at its rim, than the grid.
    const Vec3 source = geometry.vectors().front().source;
    const double distance = std::hypot(source.x, source.y);
    if (distance > 0) radius *= distance / std::hypot(distance, radius);
  }
  // A detector of a few rows gets a slab through the middle of the body, and sees every insert.
  if (geometry.rows() < 8) height = radius;
  const Vec3 scale{radius, radius, height};
  const double lift = geometry.rows() < 8 ? 0 : 1, body = 0.75 / radius, bead = 0.06 * radius;
  const SinCos turn = sincos_deg(30);
  const Axes turned{{turn.cos, turn.sin, 0}, {-turn.sin, turn.cos, 0}};
  return {{{}, scale * Vec3{0.85, 0.75, 0.8}, body},
          {scale * Vec3{-0.42, 0.12, 0.05 * lift}, scale * Vec3{0.12, 0.28, 0.4}, -body, turned},
          {scale * Vec3{0.12, -0.44, -0.1 * lift}, scale * Vec3{0.24, 0.13, 0.3}, body / 2, turned},
          {scale * Vec3{0, 0.48, -0.15 * lift}, scale * Vec3{0.12, 0.12, 0.35}, body / 10},
          {scale * Vec3{0.45, 0.22, 0.04 * lift}, {bead, bead, std::min(bead, 0.3 * height)}, 2 * body}};
}

void project_phantom(const Phantom& phantom, const Geometry& geometry, ArrayView images, Index first_view,
                     Index first_row) {
  check(phantom);
  require(images.place.is_host(), "a phantom is projected into an array on the host, got one on {}",
          describe(images.place));
  const Index views = images.shape[0], rows = images.shape[1], columns = images.shape[2];
  require(first_view >= 0 && first_view + views <= geometry.views() && first_row >= 0 &&
              first_row + rows <= geometry.rows() && columns == geometry.columns(),
          "images of {} from view {} and row {} are not a part of the geometry's {}", describe(images.shape),
          first_view, first_row, describe(geometry.shape()));
  const Optics optics = optics_of(geometry);
  const double start = optics == Optics::parallel ? -HUGE_VAL : 0;
  parallel_for(views * rows, [&](Index line) {
    const Index view = line / rows, row = line % rows;
    const Pose pose = pose_of(geometry, first_view + view);
    // In runs, so that an arc's angles are worked out once for all the ellipsoids, and stay in the cache.
    for (const Range run : split({0, columns}, run_length)) {
      std::array<Ray, run_length> rays;
      std::array<double, run_length> sums{};
      for (Index i = 0; i < run.size(); ++i) rays[i] = ray_through(pose, optics, first_row + row, run.begin + i);
      for (const Ellipsoid& part : phantom) {
        const BallFrame frame(part);
        if (optics != Optics::arc && plane_misses(frame.ray(rays[0]), frame.ray(rays[run.size() - 1]))) continue;
        for (Index i = 0; i < run.size(); ++i) sums[i] += part.attenuation * chord(frame.ray(rays[i]), start);
      }
      for (Index i = 0; i < run.size(); ++i)
        store(images, view, row, run.begin + i, sums[i] == 0 ? 0 : sums[i] * norm(rays[i].along));
    }
  });
}

Array project_phantom(const Phantom& phantom, const Geometry& geometry, DType dtype) {
  Array images(geometry.shape(), dtype);
  project_phantom(phantom, geometry, images);
  return images;
}

Array voxelize(const Phantom& phantom, const Grid& grid, DType dtype, int samples) {
  check(phantom);
  require(samples >= 1 && samples <= 64, "samples must be from 1 to 64, got {}", samples);
  const Shape shape = grid.shape();
  Array volume(shape, dtype);
  parallel_for(shape[0] * shape[1], [&](Index line) {
    const Index z = line / shape[1], y = line % shape[1];
    for (Index x = 0; x < shape[2]; ++x) {
      const Vec3 index{static_cast<double>(x), static_cast<double>(y), static_cast<double>(z)};
      double sum = 0;
      for (const Ellipsoid& part : phantom) sum += part.attenuation * filling(part, grid, index, samples);
      store(volume, z, y, x, sum);
    }
  });
  return volume;
}

}  // namespace voxray
