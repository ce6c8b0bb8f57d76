// Joseph's method, interpolated sampling and their transposes, for any scene. The rays of each major axis take the
// volume a Brick at a time, a vector of neighbouring columns together. Going forward a task owns some views and reads
// every brick; the transpose owns a brick and spreads every view into it.
#include <vector>

#include "backend/cpu/plans.hpp"
#include "backend/cpu/targets.hpp"
#include "backend/scene_traits.hpp"
#include "core/ranges.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/rays.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/paths-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {
namespace {

/// In the order of `brick_axes`: one that stays in the second cache, or smaller until there are `wanted` of them.
template <class T>
Shape brick_size(const Shape& volume, int major, Index wanted) {
  constexpr Index most_voxels = (1 << 20) / 2 / sizeof(T), least_voxels = 2048, longest = 128;
  Tiling tiling;
  for (int k = 0; k < 3; ++k) {
    tiling.shape[k] = volume[2 - brick_axes(major)[k]];
    tiling.size[k] = std::min(tiling.shape[k], longest);
  }
  auto& [planes, rows, columns] = tiling.size;
  while (count(tiling.size) > (tiling.tiles() < wanted ? least_voxels : most_voxels)) {
    // Oblique rays are lost through the sides, so a brick is wider than it is deep.
    Index &side = columns > rows ? columns : rows, &edge = 2 * planes > side ? planes : side;
    edge = ceil_div(edge, 2);
  }
  for (int k = 0; k < 3; ++k) tiling.size[k] = ceil_div(tiling.shape[k], tiling.across(k));
  return tiling.size;
}

/// The rays of a scene under either model, and the bricks that they cross.
template <class T>
class Rays {
 public:
  Rays(const Scene& scene, Sampling sampling, Index wanted_bricks) : scene_(scene), sampling_(sampling) {
    for (const Pose& pose : scene.poses) majors_.push_back(major_axes(scene, pose));
    for (int major = 0; major < 3; ++major) {
      const Shape size = brick_size<T>(scene.volume, major, wanted_bricks);
      bricks[major].shape = scene.volume;
      for (int k = 0; k < 3; ++k) bricks[major].size[2 - brick_axes(major)[k]] = size[k];
      brick_elements = std::max(brick_elements, Brick<T>::elements_for(size));
    }
  }

  /// Those of `views` in which a ray may have this major axis.
  std::vector<Index> views_along(int major, Range views) const {
    std::vector<Index> some;
    for (Index view = views.begin; view < views.end; ++view)
      if (majors_[view] >> major & 1) some.push_back(view);
    return some;
  }

  /// Calls `visit(row, columns, paths, length)` for the rays in `rows` that cross the brick.
  template <class Visit>
  void trace(Index view, Range rows, const Brick<T>& brick, const Visit& visit) const {
    if (sampling_.kind == Sampling::Kind::joseph)
      trace<true>(scene_.poses[view], rows, brick, visit);
    else
      trace<false>(scene_.poses[view], rows, brick, visit);
  }

  std::array<Tiling, 3> bricks;  ///< For each major axis.
  Index brick_elements = 0;

 private:
  template <bool in_planes, class Visit>
  HWY_FLATTEN void trace(const Pose& pose, Range all_rows, const Brick<T>& brick, const Visit& visit) const {
    const Footprint seen = footprint(pose, scene_.optics, brick.box);
    const Range reached = plain::pixels_in(seen.rows, all_rows.end),
                columns = plain::pixels_in(seen.columns, scene_.columns);
    const Range rows{std::max(reached.begin, all_rows.begin), reached.end};
    std::array<T, 3> voxel;
    for (int k = 0; k < 3; ++k) voxel[k] = static_cast<T>(scene_.voxel[brick.axes[k]]);
    for (Index first = columns.begin; first < columns.end && !rows.empty(); first += Strip<T>::most) {
      const Range some{first, std::min(first + Strip<T>::most, columns.end)};
      Strip<T> strip(scene_, sampling_, pose, brick, some);
      for (Index row = rows.begin; row < rows.end; ++row) {
        strip.aim_at(row);
        for (int i = 0; i < some.size(); i += lanes_of<T>) {
          const Range own{first + i, std::min(first + i + lanes_of<T>, some.end)};
          const Paths<T, in_planes> paths(strip, i, own.size(), brick);
          if (paths.steps > 0) visit(row, own, paths, paths.length(voxel));
        }
      }
    }
  }

  Scene scene_;
  Sampling sampling_;
  std::vector<unsigned> majors_;
};

template <class T>
class RayProjection final : public Projection {
 public:
  RayProjection(const Scene& scene, Sampling sampling)
      : rays_(scene, sampling, 1), scratch_({thread_count(), 1, rays_.brick_elements}, dtype_of<T>()) {}

  void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    if (write == Write::replace) fill(queue, projections, 0);
    for (int major = 0; major < 3; ++major) {
      const std::vector<Index> some = rays_.views_along(major, views);
      if (some.empty()) continue;
      // The threads read a brick each, and then all use them all.
      for (const Range round : split({0, rays_.bricks[major].tiles()}, thread_count())) {
        std::vector<Brick<T>> bricks;
        bricks.reserve(round.size());
        for (Index n = 0; n < round.size(); ++n)
          bricks.emplace_back(rays_.bricks[major][round.begin + n], major, scratch_.as<T>() + n * scratch_.strides[0]);
        parallel_for(round.size(), [&](Index n) { bricks[n].read(volume); });
        add_bricks(bricks, some, views.begin, projections);
      }
    }
  }

 private:
  /// A pixel sums its bricks in the same order however the views and rows are shared out.
  void add_bricks(const std::vector<Brick<T>>& bricks, const std::vector<Index>& views, Index first_view,
                  const Span<T>& projections) const {
    const Index tasks = 4 * thread_count(), count = std::ssize(views);
    const Tiling tiling{{count, projections.rows, 1},
                        {ceil_div(count, tasks), ceil_div(projections.rows, ceil_div(tasks, count)), 1}};
    parallel_for(tiling.tiles(), [&](Index task) {
      const auto [own, rows, unused] = tiling[task];
      for (const Brick<T>& brick : bricks)
        for (const Index view : std::span(views).subspan(own.begin, own.size()))
          rays_.trace(view, rows, brick, [&](Index row, Range columns, const auto& paths, Vector<T> length) HWY_ATTR {
            T* pixels = &projections(view - first_view, row, columns.begin);
            store_first(hn::MulAdd(paths.sum(), length, load_first(pixels, columns.size())), pixels, columns.size());
          });
    });
  }

  Rays<T> rays_;
  Array scratch_;
};

template <class T>
class RayAdjoint final : public Backprojection {
  /// Fixed, so that the bits do not depend on the thread count.
  static constexpr Index wanted_bricks = 32;
  /// Each pass starts its sums afresh, which keeps their rounding small with thousands of views.
  static constexpr Index views_per_pass = 256;

 public:
  RayAdjoint(const Scene& scene, Sampling sampling) : rays_(scene, sampling, wanted_bricks) {}

  void run(Queue& queue, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    if (write == Write::replace) fill(queue, volume, 0);
    for (int major = 0; major < 3; ++major) {
      const std::vector<Index> some = rays_.views_along(major, views);
      scratch_.parallel_for(rays_.bricks[major].tiles(), [&](Index task, T* scratch) {
        const Brick<T> brick(rays_.bricks[major][task], major, scratch);
        for (const Range pass : equal_parts(std::ssize(some), views_per_pass)) {
          brick.clear();
          for (Index n = pass.begin; n < pass.end; ++n) add_view(projections, some[n] - views.begin, some[n], brick);
          brick.add_to(volume);
        }
      });
    }
  }

 private:
  void add_view(const Span<const T>& projections, Index image, Index view, const Brick<T>& brick) const {
    rays_.trace(view, {0, projections.rows}, brick,
                [&](Index row, Range columns, const auto& paths, Vector<T> length) HWY_ATTR {
                  paths.spread(load_first(&projections(image, row, columns.begin), columns.size()) * length);
                });
  }

  Rays<T> rays_;
  PerWorker<T> scratch_{rays_.brick_elements};
};

}  // namespace

std::unique_ptr<Projection> plan_ray_projection(const Scene& scene, Sampling sampling, DType dtype) {
  if (dtype == DType::float64) return std::make_unique<RayProjection<double>>(scene, sampling);
  return std::make_unique<RayProjection<float>>(scene, sampling);
}

std::unique_ptr<Backprojection> plan_ray_adjoint(const Scene& scene, Sampling sampling, DType dtype) {
  if (dtype == DType::float64) return std::make_unique<RayAdjoint<double>>(scene, sampling);
  return std::make_unique<RayAdjoint<float>>(scene, sampling);
}

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxray::cpu {

HWY_EXPORT(plan_ray_projection);
HWY_EXPORT(plan_ray_adjoint);

std::unique_ptr<Projection> ray_projection(const Scene& scene, Sampling sampling, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(plan_ray_projection)(scene, sampling, dtype);
}

std::unique_ptr<Backprojection> ray_adjoint(const Scene& scene, Sampling sampling, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(plan_ray_adjoint)(scene, sampling, dtype);
}

}  // namespace voxray::cpu
#endif
