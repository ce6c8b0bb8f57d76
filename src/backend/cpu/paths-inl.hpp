// The samples of neighbouring rays in a Brick, a ray to each lane. Compiled once for each instruction set.
#if defined(VOXRAY_CPU_PATHS) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXRAY_CPU_PATHS
#undef VOXRAY_CPU_PATHS
#else
#define VOXRAY_CPU_PATHS
#endif

#include "backend/common/plain_projection.hpp"
#include "backend/cpu/brick.hpp"
#include "backend/cpu/cells-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {

/// The rays of some columns of a view. In one row of it, sample n of a ray lies at `first + n * stride` from the
/// brick's center, in the order of its axes. These are worked out in double, and are then small enough for T.
template <class T>
class alignas(64) Strip {
 public:
  static constexpr int most = 128;

  T first[3][most], stride[3][most];
  T least[most];  ///< The lowest n. It is beyond any brick for a ray that has another major axis.

  HWY_INLINE Strip(const Scene& scene, Sampling sampling, const Pose& pose, const Brick<T>& brick, Range columns)
      : axes_(brick.axes), sampling_(sampling), parallel_(scene.optics == Optics::parallel), count_(columns.size()) {
    for (int k = 0; k < 3; ++k) {
      down_[k] = pose.v[axes_[k]];
      anchor_[k] = scene.anchor[axes_[k]] - brick.center[k];
    }
    for (Index i = 0; i < round_up(count_, lanes_of<T>); ++i) {
      const Ray ray = ray_through(pose, scene.optics, 0, static_cast<double>(columns.begin + std::min(i, count_ - 1)));
      const double from[] = {ray.from.x, ray.from.y, ray.from.z}, along[] = {ray.along.x, ray.along.y, ray.along.z};
      for (int k = 0; k < 3; ++k) {
        from_[k][i] = from[axes_[k]] - brick.center[k];
        along_[k][i] = along[axes_[k]];
      }
    }
  }

  /// As `plain::Joseph` and `plain::Interpolated` do, but with sample 0 near the center.
  HWY_INLINE void aim_at(Index row) {
    for (int i = 0; i < round_up(count_, lanes_of<T>); i += wide_lanes) {
      Doubles from[3], along[3], step[3];
      for (int k = 0; k < 3; ++k) {
        from[k] = hn::MulAdd(wide(parallel_ ? row : 0), wide(down_[k]), load(from_[k] + i));
        along[k] = hn::MulAdd(wide(parallel_ ? 0 : row), wide(down_[k]), load(along_[k] + i));
      }
      const Doubles distance =
          sampling_.kind == Sampling::Kind::joseph ? by_planes(from, along, step) : by_length(from, along, step);
      for (int k = 0; k < 3; ++k) {
        store(hn::MulAdd(distance, step[k], from[k]), first[k] + i);
        store(step[k], stride[k] + i);
      }
      const Doubles ahead = parallel_ ? wide(-far) : hn::Floor(wide(plain::source_margin) - distance) + wide(1);
      store(hn::IfThenElse(is_major(along), ahead, wide(far)), least + i);
    }
  }

  static constexpr double far = 1e30;

 private:
  using Triple = Doubles[3];

  static HWY_INLINE Doubles dot(const Triple& a, const Triple& b) {
    return hn::MulAdd(a[0], b[0], hn::MulAdd(a[1], b[1], a[2] * b[2]));
  }

  /// These two set `step`, and return how many of them lead from `from` to sample 0.
  static HWY_INLINE Doubles by_planes(const Triple& from, const Triple& along, Triple& step) {
    // The maximum keeps the lanes of other major axes finite.
    const Doubles scale =
        wide(1) / hn::Max(hn::Abs(along[0]), wide(0.5) * hn::Max(hn::Abs(along[1]), hn::Abs(along[2])));
    step[0] = hn::CopySign(wide(1), along[0]);
    for (const int k : {1, 2}) step[k] = along[k] * scale;
    return hn::Neg(from[0] * step[0]);
  }

  HWY_INLINE Doubles by_length(const Triple& from, const Triple& along, Triple& step) const {
    const Doubles scale = wide(sampling_.step) / hn::Sqrt(dot(along, along));
    const Doubles per_square = wide(1 / (sampling_.step * sampling_.step));
    for (int k = 0; k < 3; ++k) step[k] = along[k] * scale;
    const Triple anchor{wide(anchor_[0]), wide(anchor_[1]), wide(anchor_[2])};
    const Doubles to_anchor = dot(anchor, step) * per_square;
    return to_anchor - hn::Round(to_anchor) - dot(from, step) * per_square;
  }

  /// Whether `major_axis` gives the brick's.
  HWY_INLINE hn::Mask<Tag<double>> is_major(const Triple& along) const {
    const Doubles own = hn::Abs(along[0]), row = hn::Abs(along[1]), column = hn::Abs(along[2]);
    const Doubles margin = wide(major_margin);
    if (axes_[0] == 2) return own > margin * hn::Max(row, column);
    const auto level = row <= margin * hn::Max(own, column);
    return hn::And(level, axes_[0] == 1 ? own > margin * column : column <= margin * own);
  }

  alignas(64) double from_[3][most], along_[3][most];  // In row 0.
  double down_[3], anchor_[3];
  std::array<int, 3> axes_;
  Sampling sampling_;
  bool parallel_;
  Index count_;
};

/// A vector of a strip's rays. With `in_planes` every sample lies in one of the brick's planes, as Joseph's do.
template <class T, bool in_planes>
class Paths {
 public:
  /// The `count` rays from `i` on. The cells are touched only if `steps` is not zero.
  HWY_INLINE Paths(const Strip<T>& strip, int i, Index count, const Brick<T>& brick)
      : cells_(brick.cells), to_next_plane_(brick.strides[0]), middle_(all<T>(brick.middle)) {
    Vector<T> low = load(strip.least + i), high = all<T>(Strip<T>::far);
    for (int k = 0; k < 3; ++k) {
      const Vector<T> first = load(strip.first[k] + i);
      stride_[k] = load(strip.stride[k] + i);
      apart_[k] = all<T>(brick.strides[k]);
      const Vector<T> per_voxel = all<T>(1) / hn::CopySign(hn::Max(hn::Abs(stride_[k]), all<T>(1e-15)), stride_[k]);
      const Index before_center = brick.size[k] / 2;
      const T reach = in_planes && k == 0 ? 0.5 : 1, below = -before_center, above = below + brick.size[k] - 1;
      const Vector<T> one = (all(below - reach) - first) * per_voxel, other = (all(above + reach) - first) * per_voxel;
      low = hn::Max(low, hn::Ceil(hn::Min(one, other)));
      high = hn::Min(high, hn::Floor(hn::Max(one, other)));
      first_[k] = first;
    }
    const auto crosses = hn::And(hn::FirstN(tag, count), low <= high);
    low_ = hn::IfThenElseZero(crosses, low);
    end_ = hn::IfThenElseZero(crosses, high + all<T>(1));
    steps = static_cast<int>(hn::GetLane(hn::MaxOfLanes(tag, end_ - low_)));
  }

  /// From sample to sample, where a step along each of the brick's axes is `voxel` long.
  HWY_INLINE Vector<T> length(const std::array<T, 3>& voxel) const {
    Vector<T> square = hn::Zero(tag);
    for (int k = 0; k < 3; ++k) square = hn::MulAdd(stride_[k] * all(voxel[k]), stride_[k] * all(voxel[k]), square);
    return hn::Sqrt(square);
  }

  HWY_INLINE Vector<T> sum() const {
    Vector<T> sum = hn::Zero(tag);
    walk<false>([&](const Cells<T>& cells, Vector<T> deep) HWY_ATTR {
      const Vector<T> sample = cells.sample(cells_);
      sum += in_planes ? sample : mix(sample, cells.sample(cells_ + to_next_plane_), deep);
    });
    return sum;
  }

  /// The transpose of `sum`.
  HWY_INLINE void spread(Vector<T> value) const {
    walk<true>([&](const Cells<T>& cells, Vector<T> deep) HWY_ATTR {
      cells.spread(in_planes ? value : hn::NegMulAdd(value, deep, value), cells_);
      if constexpr (!in_planes) cells.spread(value * deep, cells_ + to_next_plane_);
    });
  }

  int steps = 0;  ///< The most samples that any ray has.

 private:
  static constexpr Tag<T> tag{};

  /// Calls `visit(cells, deep)` for samples that lie `deep` between the cells' plane and the next. When `staggered`,
  /// each lane starts at another sample and goes round, so that their cells seldom overlap.
  template <bool staggered, class Visit>
  HWY_INLINE void walk(const Visit& visit) const {
    constexpr int batch = 64;
    Cells<T> cells[batch];
    Vector<T> deep[batch], n = low_;
    if constexpr (staggered) n += hn::Floor(hn::Iota(tag, 0) * all(static_cast<T>(steps) / lanes_of<T>));
    for (int left = steps; left > 0; left -= batch) {
      const int count = std::min(left, batch);
      for (int i = 0; i < count; ++i) {
        cells[i] = locate(n, deep[i]);
        n += all<T>(1);
        if constexpr (staggered) n = hn::IfThenElse(n < low_ + all<T>(steps), n, low_);
      }
      for (int i = 0; i < count; ++i) visit(cells[i], in_planes ? n : deep[i]);
    }
  }

  /// Lanes past their end get the brick's spare cells, and a plane further on its border.
  HWY_INLINE Cells<T> locate(Vector<T> n, Vector<T>& deep) const {
    Vector<T> fraction[3], offset = middle_;  // A brick has fewer than 2^24 elements, so this is exact even in float.
    for (int k = 0; k < 3; ++k) {
      const Vector<T> at = hn::MulAdd(n, stride_[k], first_[k]), below = in_planes && k == 0 ? at : hn::Floor(at);
      fraction[k] = at - below;
      offset = hn::MulAdd(below, apart_[k], offset);
    }
    if constexpr (!in_planes) deep = fraction[0];
    return {truncate(hn::IfThenElse(n < end_, offset, hn::Iota(tag, 0) * all<T>(4))), fraction[1], fraction[2]};
  }

  T* cells_;
  Index to_next_plane_;
  Vector<T> first_[3], stride_[3], apart_[3], middle_, low_, end_;
};

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
