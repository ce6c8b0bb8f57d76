// Joseph's method, interpolated sampling and their transposes, for any scene. The volume is taken a brick at a time,
// with a border of zeros, so that no sample tests its bounds and floats place it finely enough. A vector holds
// consecutive samples of one ray. Going forward a task owns some views and reads every brick; the transpose owns a
// brick and scatters every view into it.
#include "backend/common/plain_projection.hpp"
#include "backend/cpu/plans.hpp"
#include "backend/cpu/targets.hpp"
#include "backend/cpu/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/rays.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {
namespace {

/// A box of voxels in scratch memory. Its border takes the taps of samples up to a rounding error beyond their reach.
template <class T>
struct Brick {
  static constexpr Index border = 2;

  static Shape strides_for(const Shape& shape) {
    // Odd, to spread a ray over the cache's sets.
    return contiguous_strides({0, (shape[1] + 2 * border) | 1, (shape[2] + 2 * border) | 1});
  }
  static Index elements_for(const Shape& shape) { return (shape[0] + 2 * border) * strides_for(shape)[0]; }

  Box box;
  Shape strides, center;
  T* middle;  ///< The voxel at `center`.

  Brick(const Box& voxels, T* scratch) : box(voxels), strides(strides_for(shape_of(box))), middle(scratch) {
    std::fill_n(scratch, elements_for(shape_of(box)), T{});
    for (int axis = 0; axis < 3; ++axis) {
      center[axis] = box[axis].begin + box[axis].size() / 2;
      middle += (border + box[axis].size() / 2) * strides[axis];
    }
  }

  /// Calls `body(own, volume's, count)` for each row.
  template <class Element, class Body>
  void for_each_row(const Span<Element>& volume, const Body& body) const {
    for (Index z = box[0].begin; z < box[0].end; ++z)
      for (Index y = box[1].begin; y < box[1].end; ++y)
        body(middle + (z - center[0]) * strides[0] + (y - center[1]) * strides[1] + box[2].begin - center[2],
             &volume(z, y, box[2].begin), box[2].size());
  }
};

/// A ray's samples in a brick, numbered from the middle one. An axis on which they all lie at whole numbers, such as
/// Joseph's major axis or z in a single slice, needs no interpolation and only moves the offset.
template <class T>
struct Path {
  int begin = 0, end = 0;
  int axes = 0;  ///< How many are interpolated along, in the order x, y, z.
  T position[3], step[3];
  int stride[3];
  int offset = 0, offset_step = 0;
  T length = 0;  ///< From sample to sample, in mm.

  Path() = default;

  HWY_INLINE Path(const plain::Samples& samples, const Brick<T>& brick, Vec3 voxel) {
    const auto [zs, ys, xs] = brick.box;
    const Interval n = samples.between(plain::point_at(zs.begin - 1, ys.begin - 1, xs.begin - 1),
                                       plain::point_at(zs.end, ys.end, xs.end));
    if (!(n.low <= n.high)) return;
    const int count = static_cast<int>(n.high - n.low) + 1;
    length = static_cast<T>(norm(samples.stride * voxel));
    begin = -(count / 2);
    end = begin + count;
    const Vec3 middle = samples.first + (n.low - begin) * samples.stride -
                        plain::point_at(brick.center[0], brick.center[1], brick.center[2]);
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      const double at = middle[axis], by = samples.stride[axis];
      const int apart = static_cast<int>(brick.strides[2 - axis]);
      const bool whole = std::abs(at - std::rint(at)) + count * std::abs(by - std::rint(by)) < 1e-12;
      if (whole && (axis < 2 || axes > 0)) {
        offset += static_cast<int>(std::rint(at)) * apart;
        offset_step += count > 1 ? static_cast<int>(std::rint(by)) * apart : 0;
      } else {
        position[axes] = static_cast<T>(at);
        step[axes] = static_cast<T>(by);
        stride[axes++] = apart;
      }
    }
  }

  /// The offsets of the lowest taps of a vector of samples. Lanes past the end repeat the last sample.
  template <int count>
  HWY_INLINE Offsets<T> locate(int first, Vector<T> (&fraction)[count]) const {
    const Vector<T> n = hn::Min(hn::Iota(Tag<T>{}, 0) + all<T>(first), all<T>(end - 1));
    // A brick has fewer than 2^24 elements, so this is exact even in float.
    Vector<T> total = hn::MulAdd(n, all<T>(offset_step), all<T>(offset));
    for (int axis = 0; axis < count; ++axis) {
      const Vector<T> at = hn::MulAdd(n, all(step[axis]), all(position[axis])), below = hn::Floor(at);
      fraction[axis] = at - below;
      total = hn::MulAdd(below, all<T>(stride[axis]), total);
    }
    return truncate(total);
  }
};

template <int axes, class T>
HWY_INLINE Vector<T> interpolate(const Path<T>& path, const T* voxels, Offsets<T> offset, const Vector<T>* fraction) {
  if constexpr (axes == 0) {
    return hn::GatherIndex(Tag<T>{}, voxels, offset);
  } else {
    if (axes == 1 && path.stride[0] == 1) return gather_between(voxels, offset, fraction[0]);
    return mix(interpolate<axes - 1>(path, voxels, offset, fraction),
               interpolate<axes - 1>(path, voxels + path.stride[axes - 1], offset, fraction), fraction[axes - 1]);
  }
}

template <int axes, class T>
HWY_INLINE T sum_along(const Path<T>& path, const T* voxels) {
  Vector<T> sum = hn::Zero(Tag<T>{}), fraction[axes];
  for (int first = path.begin; first < path.end; first += lanes_of<T>) {
    const Offsets<T> offset = path.locate(first, fraction);
    sum +=
        hn::IfThenElseZero(hn::FirstN(Tag<T>{}, path.end - first), interpolate<axes>(path, voxels, offset, fraction));
  }
  return hn::GetLane(hn::SumOfLanes(Tag<T>{}, sum));
}

template <int axes, class T>
HWY_INLINE void spread_along(const Path<T>& path, T value, T* voxels) {
  constexpr int taps = 1 << axes;
  T* corners[taps] = {voxels};
  for (int axis = 0; axis < axes; ++axis)
    for (int tap = 0; tap < 1 << axis; ++tap) corners[tap + (1 << axis)] = corners[tap] + path.stride[axis];
  for (int first = path.begin; first < path.end; first += lanes_of<T>) {
    alignas(64) hwy::MakeSigned<T> offsets[lanes_of<T>];
    alignas(64) T shares[taps][lanes_of<T>];
    Vector<T> fraction[axes], share[taps] = {all(value)};
    store(path.locate(first, fraction), offsets);
    for (int axis = 0; axis < axes; ++axis)
      for (int tap = 0; tap < 1 << axis; ++tap) {
        share[tap + (1 << axis)] = share[tap] * fraction[axis];
        share[tap] -= share[tap + (1 << axis)];
      }
    for (int tap = 0; tap < taps; ++tap) store(share[tap], shares[tap]);
    const int count = std::min(lanes_of<T>, path.end - first);
    for (int lane = 0; lane < count; ++lane)
      for (int tap = 0; tap < taps; ++tap) corners[tap][offsets[lane]] += shares[tap][lane];
  }
}

/// The rays of a scene under either model.
class Rays {
 public:
  Rays(const Scene& scene, Sampling sampling) : scene(scene), sampling_(sampling) {}

  /// The rows and columns whose rays may cross a box.
  std::array<Range, 2> pixels(Index view, const Box& box, Range rows) const {
    const Footprint seen = footprint(scene.poses[view], scene.optics, box);
    const Range reached = plain::pixels_in(seen.rows, rows.end);
    return {Range{std::max(reached.begin, rows.begin), reached.end}, plain::pixels_in(seen.columns, scene.columns)};
  }

  /// Calls `visit(row, column, path)` for the rays in `rows` that cross the brick.
  template <class T, class Visit>
  HWY_FLATTEN void trace(Index view, Range all_rows, const Brick<T>& brick, const Visit& visit) const {
    constexpr Index strip = 64;
    const Pose& pose = scene.poses[view];
    const Optics optics = scene.optics;
    const auto [rows, columns] = pixels(view, brick.box, all_rows);
    std::array<Ray, strip> top;
    std::array<Path<T>, strip> paths;
    for (Index first = columns.begin; first < columns.end; first += strip) {
      const Index count = std::min(strip, columns.end - first);
      for (Index i = 0; i < count; ++i) top[i] = ray_through(pose, optics, 0, static_cast<double>(first + i));
      for (Index row = rows.begin; row < rows.end; ++row) {
        for (Index i = 0; i < count; ++i) {
          const Vec3 down = static_cast<double>(row) * pose.v;
          const Ray ray = optics == Optics::parallel ? Ray{top[i].from + down, top[i].along}
                                                     : Ray{top[i].from, top[i].along + down};
          const plain::Samples samples = sampling_.kind == Sampling::Kind::joseph
                                             ? plain::Joseph{}(ray, optics)
                                             : plain::Interpolated{scene.anchor, sampling_.step}(ray, optics);
          paths[i] = Path<T>(samples, brick, scene.voxel);
        }
        // A loop of its own, so that the paths' divisions overlap.
        for (Index i = 0; i < count; ++i)
          if (paths[i].begin < paths[i].end) visit(row, first + i, paths[i]);
      }
    }
  }

  const Scene scene;

 private:
  Sampling sampling_;
};

/// Bricks of up to 2 MB, or smaller until there are `wanted` of them.
template <class T>
Tiling bricks_of(const Shape& volume, Index wanted) {
  constexpr Index most_voxels = (2 << 20) / sizeof(T), longest = 128, shortest = 32;
  Tiling tiling{volume, {std::min(volume[0], longest), std::min(volume[1], longest), std::min(volume[2], longest)}};
  while (true) {
    Index& edge = *std::ranges::max_element(tiling.size);
    if (count(tiling.size) <= most_voxels && (tiling.tiles() >= wanted || edge <= shortest)) break;
    edge = ceil_div(edge, 2);
  }
  for (int axis = 0; axis < 3; ++axis) tiling.size[axis] = ceil_div(volume[axis], tiling.across(axis));
  return tiling;
}

template <class T>
class RayProjection final : public Projection {
 public:
  RayProjection(const Scene& scene, Sampling sampling)
      : rays_(scene, sampling), bricks_(bricks_of<T>(scene.volume, 1)) {}

  void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    if (views.empty()) return;
    if (write == Write::replace) fill(queue, projections, 0);
    // A pixel sums its bricks in the same order however the views and rows are shared out.
    const Index tasks = 4 * thread_count(), rows = rays_.scene.rows;
    const Tiling tiling{{views.size(), rows, 1},
                        {std::min<Index>(ceil_div(views.size(), tasks), 16),
                         ceil_div(rows, ceil_div(thread_count(), views.size())), 1}};
    scratch_.parallel_for(tiling.tiles(), [&](Index task, T* scratch) {
      for (Index brick = 0; brick < bricks_.tiles(); ++brick)
        add_brick(volume, bricks_[brick], scratch, views.begin, tiling[task], projections);
    });
  }

 private:
  void add_brick(const Span<const T>& volume, const Box& box, T* scratch, Index first_view, const Box& pixels,
                 const Span<T>& projections) const {
    Range views = pixels[0];
    while (!views.empty() && std::ranges::any_of(rays_.pixels(first_view + views.begin, box, pixels[1]), &Range::empty))
      ++views.begin;
    if (views.empty()) return;
    const Brick<T> brick(box, scratch);
    brick.for_each_row(volume, [](T* own, const T* given, Index count) { std::copy_n(given, count, own); });
    for (Index view = views.begin; view < views.end; ++view)
      rays_.trace(first_view + view, pixels[1], brick, [&](Index row, Index column, const Path<T>& path) HWY_ATTR {
        const T sum = path.axes == 1   ? sum_along<1>(path, brick.middle)
                      : path.axes == 2 ? sum_along<2>(path, brick.middle)
                                       : sum_along<3>(path, brick.middle);
        projections(view, row, column) += sum * path.length;
      });
  }

  Rays rays_;
  Tiling bricks_;
  PerWorker<T> scratch_{Brick<T>::elements_for(bricks_.size)};
};

template <class T>
class RayAdjoint final : public Backprojection {
  /// Fixed, so that the bits do not depend on the thread count.
  static constexpr Index wanted_bricks = 16;

 public:
  RayAdjoint(const Scene& scene, Sampling sampling)
      : rays_(scene, sampling), bricks_(bricks_of<T>(scene.volume, wanted_bricks)) {}

  void run(Queue& /*queue*/, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    // Each pass starts its sums afresh, which keeps their rounding small with thousands of views.
    constexpr Index views_per_pass = 256;
    scratch_.parallel_for(bricks_.tiles(), [&](Index task, T* scratch) {
      in_passes(views.size(), views_per_pass, write, [&](Range part, Write pass_write) {
        const Brick<T> brick(bricks_[task], scratch);
        for (Index view = part.begin; view < part.end; ++view) add_view(projections, view, views.begin + view, brick);
        brick.for_each_row(Span<T>(volume),
                           [&](const T* own, T* row, Index count) { write_row(own, count, row, pass_write); });
      });
    });
  }

 private:
  void add_view(const Span<const T>& projections, Index image, Index view, const Brick<T>& brick) const {
    rays_.trace(view, {0, projections.rows}, brick, [&](Index row, Index column, const Path<T>& path) HWY_ATTR {
      const T value = projections(image, row, column) * path.length;
      if (path.axes == 1)
        spread_along<1>(path, value, brick.middle);
      else if (path.axes == 2)
        spread_along<2>(path, value, brick.middle);
      else
        spread_along<3>(path, value, brick.middle);
    });
  }

  Rays rays_;
  Tiling bricks_;
  PerWorker<T> scratch_{Brick<T>::elements_for(bricks_.size)};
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
