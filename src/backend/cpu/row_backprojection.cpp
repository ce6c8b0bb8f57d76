// Voxel-driven back-projection of any scene. A task owns a box of voxels. For a row of them it works out where each
// lands, in double, and then samples a vector at a time: from a Window where they share a detector row, as they do in
// a single slice, and otherwise by gathers.
#include "backend/common/span.hpp"
#include "backend/cpu/plans.hpp"
#include "backend/cpu/targets.hpp"
#include "backend/cpu/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/row_backprojection.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/landing-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {
namespace {

constexpr Shape task_size{8, 16, 128};
constexpr Index most_views = 256;

/// A packed view has a row and a column of zeros before its own, two rows after, and room for a window at each end.
Index pitch_for(Index columns) { return 16 * (ceil_div(1 + columns + 2 * lanes, 16) | 1); }
Index packed_size(const Scene& scene) { return (scene.rows + 3) * pitch_for(scene.columns); }

/// Where a row of voxels lands in a packed view.
template <class T>
struct alignas(64) Spots {
  hwy::MakeSigned<T> offset[task_size[2]];
  T down[task_size[2]], right[task_size[2]], weight[task_size[2]];
};

/// Rows move down by this much, so that rounding does not take a sample in the middle of a row into the one above.
template <class T>
constexpr T row_nudge = std::is_same_v<T, float> ? 1e-9 : 0;

/// Interpolates along the rows, for a vector of spots from `i` on.
template <class T>
HWY_INLINE Vector<T> sample_rows(const T* image, const Spots<T>& spots, Index i) {
  const Offsets<T> offset = load(spots.offset + i);
  if constexpr (std::is_same_v<T, float>) {
    const std::int32_t first = std::min(spots.offset[i], spots.offset[i + lanes - 1]);
    const Ints index = offset - all(first);
    if (hn::AllTrue(ints, hn::And(index > all(-1), index < all(2 * lanes - 1)))) {
      const auto window = Window<2>::at(image + first);
      return mix(window[index], window[index + all(1)], load(spots.right + i));
    }
  }
  return gather_between(image, offset, load(spots.right + i));
}

template <class T>
void add_samples(const Spots<T>& spots, const T* image, Index pitch, T* sums, Index count) {
  for (Index i = 0; i < count; i += lanes_of<T>) {
    const Vector<T> down = load(spots.down + i);
    Vector<T> sample = sample_rows(image, spots, i);
    if (!hn::AllFalse(Tag<T>{}, down > all(2 * row_nudge<T>)))
      sample = mix(sample, sample_rows(image + pitch, spots, i), down);
    store(hn::MulAdd(load(spots.weight + i), sample, load(sums + i)), sums + i);
  }
}

template <class T>
class RowBackprojection final : public Backprojection {
 public:
  RowBackprojection(const Scene& scene, Index views, Index scratch_bytes)
      : scene_(scene),
        pitch_(pitch_for(scene.columns)),
        packed_(
            {std::max<Index>(std::min({views, most_views, scratch_bytes / Index{sizeof(T)} / packed_size(scene)}), 1),
             scene.rows + 3, pitch_},
            dtype_of<T>()) {}

  void run(Queue& /*queue*/, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    const Tiling tiling{scene_.volume, task_size};
    in_passes(views.size(), packed_.shape[0], write, [&](Range part, Write pass_write) {
      pack(projections.part(0, part));
      const auto poses = std::span<const Pose>(scene_.poses).subspan(views.begin + part.begin, part.size());
      sums_.parallel_for(tiling.tiles(),
                         [&](Index task, T* sums) { backproject(poses, tiling[task], sums, volume, pass_write); });
    });
  }

 private:
  void pack(const Span<const T>& views) const {
    const Span<T> packed(packed_);
    parallel_for(views.images, [&](Index view) {
      for (Index row = -1; row < views.rows + 2; ++row) {
        std::fill_n(&packed(view, row + 1, 0), pitch_, T{});
        if (row >= 0 && row < views.rows) std::copy_n(&views(view, row, 0), views.columns, &packed(view, row + 1, 1));
      }
    });
  }

  void backproject(std::span<const Pose> poses, const Box& box, T* sums, const Span<T>& volume, Write write) const {
    const auto [zs, ys, xs] = box;
    const Index width = round_up(xs.size(), 16);
    std::fill_n(sums, zs.size() * ys.size() * width, T{});
    const Span<T> packed(packed_);
    Spots<T> spots;
    for (Index view = 0; view < std::ssize(poses); ++view) {
      const Footprint seen = footprint(poses[view], scene_.optics, box);
      if (seen.rows.high < -1 || seen.rows.low > scene_.rows || seen.columns.high < -1 ||
          seen.columns.low > scene_.columns)
        continue;
      T* row = sums;
      for (Index z = zs.begin; z < zs.end; ++z)
        for (Index y = ys.begin; y < ys.end; ++y, row += width) {
          locate(poses[view], {static_cast<double>(xs.begin), static_cast<double>(y), static_cast<double>(z)}, width,
                 spots);
          add_samples(spots, &packed(view, 0, 0), pitch_, row, xs.size());
        }
    }
    for (Index z = zs.begin; z < zs.end; ++z)
      for (Index y = ys.begin; y < ys.end; ++y, sums += width)
        write_row(sums, xs.size(), &volume(z, y, xs.begin), write);
  }

  /// A voxel that lands outside the detector reads the zeros beside it.
  void locate(const Pose& pose, Vec3 first, int count, Spots<T>& HWY_RESTRICT spots) const {
    const Vec3 offset = first - pose.origin;
    const double a = dot(pose.to_a, offset), b = dot(pose.to_b, offset), d = dot(pose.to_d, offset);
    for (int i = 0; i < count; i += wide_lanes) {
      const Doubles x = counting_from(i);
      const Landing<T> spot(scene_.optics, hn::MulAdd(x, wide(pose.to_a.x), wide(a)),
                            hn::MulAdd(x, wide(pose.to_d.x), wide(d)), wide(pose.arc_pitch));
      const Doubles rise = hn::MulAdd(x, wide(pose.to_b.x), wide(b));
      const Doubles row =
          clamp(hn::MulAdd(rise, spot.closeness, wide(pose.row0 + 1 + row_nudge<T>)), 0, scene_.rows + 1);
      const Doubles column = clamp(spot.across + wide(pose.column0 + 1), 0, scene_.columns + 1);
      const Doubles top = hn::Floor(row), left = hn::Floor(column);
      const Doubles element = hn::MulAdd(top, wide(pitch_), left);
      if constexpr (std::is_same_v<T, float>)
        store(element, spots.offset + i);
      else
        store(truncate(element), spots.offset + i);
      store(row - top, spots.down + i);
      store(column - left, spots.right + i);
      store(wide(pose.weight) * spot.weight(scene_.single_fan), spots.weight + i);
    }
  }

  Scene scene_;
  Index pitch_;
  Array packed_;
  PerWorker<T> sums_{count(task_size)};
};

}  // namespace

std::unique_ptr<Backprojection> plan_row_backprojection(const Scene& scene, DType dtype, Index views,
                                                        Index scratch_bytes) {
  if (packed_size(scene) > INT32_MAX) return nullptr;
  if (dtype == DType::float64) return std::make_unique<RowBackprojection<double>>(scene, views, scratch_bytes);
  return std::make_unique<RowBackprojection<float>>(scene, views, scratch_bytes);
}

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxray::cpu {

HWY_EXPORT(plan_row_backprojection);

std::unique_ptr<Backprojection> row_backprojection(const Scene& scene, DType dtype, Index views, Index scratch_bytes) {
  return HWY_DYNAMIC_DISPATCH(plan_row_backprojection)(scene, dtype, views, scratch_bytes);
}

}  // namespace voxray::cpu
#endif
