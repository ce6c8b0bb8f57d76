// Voxel-driven back-projection of any scene. A task owns a box of voxels. For each view it works out in double where
// the box's middle lands, and from there where each voxel does, a vector along x at a time.
#include "backend/common/plain_projection.hpp"
#include "backend/cpu/plans.hpp"
#include "backend/cpu/targets.hpp"
#include "backend/cpu/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/row_backprojection.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/cells-inl.hpp"
#include "backend/cpu/landing-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {
namespace {

constexpr Index most_views = 256, narrow = 16, broad = 32;

/// A packed view is an image of Cells, with one of zeros above and before its own, and two after.
Index pitch_for(Index columns) { return 16 * (ceil_div(2 * (columns + 3), 16) | 1); }
Index packed_size(const Scene& scene) { return (scene.rows + 2) * pitch_for(scene.columns); }

/// The most that `dot(dual, offset)` can be, for offsets within `half`.
double most_of(Vec3 dual, Vec3 half) { return dot({std::abs(dual.x), std::abs(dual.y), std::abs(dual.z)}, half); }

/// A view as the voxels within `half` of one point see it. One at `offset` from there has, in units of the point's own
/// depth, a = dot(to_a, offset), b = dot(to_b, offset) and d = 1 + dot(to_d, offset). These give its spot as those of a
/// Pose do, less that of the point; on an arc, rows also bend.
struct Closeup {
  Spot spot;
  Vec3 to_a, to_b, to_d;
  double bend = 0;
  double rows = HUGE_VAL, columns = HUGE_VAL;  ///< Bounds on how far from `spot` they land; none beside the source.

  Closeup(const Pose& pose, Optics optics, Vec3 point, Vec3 half)
      : spot(spot_of(pose, optics, point)), to_a(pose.to_a), to_b(pose.to_b) {
    const bool arc = optics == Optics::arc;
    if (optics != Optics::parallel) {
      const Vec3 offset = point - pose.origin;
      if (dot(pose.to_d, offset) <= 1.5 * most_of(pose.to_d, half)) return;
      const double a = dot(pose.to_a, offset) / spot.depth, d = dot(pose.to_d, offset) / spot.depth;
      bend = dot(pose.to_b, offset) / spot.depth;
      to_d = (arc ? a * pose.to_a + d * pose.to_d : pose.to_d) / spot.depth;
      to_a = (d * pose.to_a - a * pose.to_d) / spot.depth;
      to_b = pose.to_b / spot.depth - bend * to_d;
    }
    const double nearest = 1 - most_of(to_d, half), across = most_of(to_a, half) / nearest;
    if (nearest < 1.0 / 3) return;
    columns = across * (arc ? pose.arc_pitch : 1);
    rows = most_of(to_b, half) / nearest + (arc ? std::abs(bend) * across * across / 2 : 0);
  }

  double reach() const { return std::max(rows, columns); }
};

/// In pixels. Further than this from a Closeup's spot, a float would not place a voxel finely enough.
constexpr double most_reach = 256;

/// Boxes are small where a voxel spans many pixels, and where there would be few of them.
Tiling boxes_of(const Scene& scene) {
  const Vec3 center = 0.5 * plain::point_at(scene.volume[0], scene.volume[1], scene.volume[2]);
  const Closeup view(scene.poses.front(), scene.optics, center, 0.5 * plain::point_at(narrow, broad, broad));
  const Tiling large{scene.volume, {narrow, broad, broad}};
  return view.reach() < most_reach / 3 && large.tiles() >= 64 ? large : Tiling{scene.volume, {narrow, narrow, narrow}};
}

/// One of a detector's axes, about the pixel before a point. What lands outside reads the zeros beside it.
template <class T>
struct DetectorAxis {
  Index pixel;
  Vector<T> start, low, high;

  HWY_INLINE DetectorAxis(double point, Index size)
      : pixel(static_cast<Index>(std::floor(point))),
        start(all<T>(point - pixel)),
        low(all<T>(-1 - pixel)),
        high(all<T>(size - pixel)) {}

  HWY_INLINE Indices<T> split(Vector<T> from_point, Vector<T>& fraction) const {
    const Vector<T> at = hn::Min(hn::Max(from_point + start, low), high), below = hn::Floor(at);
    fraction = at - below;
    return truncate(below);
  }
};

template <class T>
struct BoxSums {
  Box box;
  Span<T> sums;

  void write_to(const Span<T>& volume, Write write) const {
    for (Index z = 0; z < sums.images; ++z)
      for (Index y = 0; y < sums.rows; ++y) {
        T* row = &volume(box[0].begin + z, box[1].begin + y, box[2].begin);
        for (Index x = 0; x < box[2].size(); ++x) row[x] = sums(z, y, x) + (write == Write::add ? row[x] : 0);
      }
  }
};

template <class T>
class RowBackprojection final : public Backprojection {
 public:
  RowBackprojection(const Scene& scene, Index views, Index scratch_bytes)
      : scene_(scene),
        pitch_(pitch_for(scene.columns)),
        packed_(
            {std::max<Index>(std::min({views, most_views, scratch_bytes / Index{sizeof(T)} / packed_size(scene)}), 1),
             scene.rows + 2, pitch_},
            dtype_of<T>()),
        sums_(boxes_of(scene), narrow * broad * broad) {}

  void run(Queue& /*queue*/, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    in_passes(views.size(), packed_.shape[0], write, [&](Range part, Write pass_write) {
      pack(projections.part(0, part));
      sums_.run(part.size(), volume, pass_write, [&](const Box& box, Range some, T* scratch) {
        const Span<T> sums(view_of(scratch, {box[0].size(), box[1].size(), round_up(box[2].size(), narrow)}));
        std::fill_n(scratch, sums.images * sums.image_stride, T{});
        for (Index n = part.begin + some.begin; n < part.begin + some.end; ++n)
          add_view(scene_.poses[views.begin + n], projections.part(0, {n, n + 1}), n - part.begin, box, sums);
        return BoxSums<T>{box, sums};
      });
    });
  }

 private:
  void pack(const Span<const T>& views) const {
    const Span<T> packed(packed_);
    const Tiling bands{{views.images, packed.rows, 1}, {1, 64, 1}};
    parallel_for(bands.tiles(), [&](Index band) {
      const auto [view, rows, unused] = bands[band];
      for (Index row = rows.begin; row < rows.end; ++row) {
        T* cells = &packed(view.begin, row, 0);
        std::fill_n(cells, pitch_, T{});
        for (const Index below : {0, 1}) {
          if (row + below < 1 || row + below > views.rows) continue;
          const T* pixels = &views(view.begin, row + below - 1, 0);
          for (Index column = 0; column < views.columns; ++column) cells[2 * (column + 1) + below] = pixels[column];
        }
      }
    });
  }

  void add_view(const Pose& pose, ConstArrayView image, Index packed, const Box& box, const Span<T>& sums) const {
    const Vec3 corner = plain::point_at(box[0].begin, box[1].begin, box[2].begin);
    const Vec3 half = 0.5 * plain::point_at(sums.images - 1, sums.rows - 1, sums.columns - 1);
    const Closeup view(pose, scene_.optics, corner + half, half);
    if (view.reach() > most_reach) return add_plainly(pose, image, box, sums);
    const auto misses = [](double middle, double reach, Index size) {
      return middle + reach < -1 || middle - reach > size;
    };
    if (misses(view.spot.row, view.rows, scene_.rows) || misses(view.spot.column, view.columns, scene_.columns)) return;
    const T* cells = &Span<T>(packed_)(packed, 0, 0);
    if (scene_.optics == Optics::parallel)
      add_samples<Optics::parallel>(pose, view, half, cells, sums);
    else if (scene_.optics == Optics::arc)
      add_samples<Optics::arc>(pose, view, half, cells, sums);
    else
      add_samples<Optics::flat>(pose, view, half, cells, sums);
  }

  void add_plainly(Pose pose, ConstArrayView image, const Box& box, const Span<T>& sums) const {
    pose.origin = pose.origin - plain::point_at(box[0].begin, box[1].begin, box[2].begin);
    const plain::Backproject<T> add{image, sums, {&pose, scene_.optics}, scene_.single_fan, true};
    for (Index z = 0; z < sums.images; ++z)
      for (Index y = 0; y < sums.rows; ++y)
        for (Index x = 0; x < box[2].size(); ++x) add(z, y, x);
  }

  template <Optics optics>
  void add_samples(const Pose& pose, const Closeup& view, Vec3 half, const T* image, const Span<T> sums) const {
    const DetectorAxis<T> rows(view.spot.row, scene_.rows), columns(view.spot.column, scene_.columns);
    const Indices<T> pitch = hn::Set(IndexTag<T>{}, pitch_);
    const Indices<T> origin = hn::Set(IndexTag<T>{}, (rows.pixel + 1) * pitch_ + 2 * (columns.pixel + 1));
    const bool single_fan = scene_.single_fan;
    const Vector<T> weight = all<T>(pose.weight / view.spot.depth / (single_fan ? 1 : view.spot.depth));
    const Vector<T> arc_pitch = all<T>(pose.arc_pitch), bend = all<T>(view.bend);
    const Vector<T> a_per_y = all<T>(view.to_a.y), b_per_y = all<T>(view.to_b.y), d_per_y = all<T>(view.to_d.y);
    for (Index z = 0; z < sums.images; ++z)
      for (Index x = 0; x < sums.columns; x += lanes_of<T>) {
        const auto level = [&](Vec3 dual, double first) HWY_ATTR {
          return hn::MulAdd(hn::Iota(Tag<T>{}, 0) + all<T>(x - half.x), all<T>(dual.x),
                            all<T>(first + dual.z * (z - half.z)));
        };
        const Vector<T> a0 = level(view.to_a, 0), b0 = level(view.to_b, 0), d0 = level(view.to_d, 1);
        Vector<T> dy = all<T>(-half.y), down, right, weights[broad];
        Cells<T> cells[broad];
        for (Index y = 0; y < sums.rows; ++y, dy += all<T>(1)) {
          const Vector<T> a = hn::MulAdd(dy, a_per_y, a0), d = hn::MulAdd(dy, d_per_y, d0);
          const Landing<T, T> spot(optics, a, d, arc_pitch);
          Vector<T> b = hn::MulAdd(dy, b_per_y, b0);
          if constexpr (optics == Optics::arc) b -= bend * a * a / (spot.depth + d);
          const Indices<T> row = rows.split(b * spot.closeness, down), column = columns.split(spot.across, right);
          cells[y] = {row * pitch + origin + column + column, down, right};
          weights[y] = weight * spot.weight(single_fan);
        }
        for (Index y = 0; y < sums.rows; ++y)
          store(hn::MulAdd(weights[y], cells[y].sample(image), load(&sums(z, y, x))), &sums(z, y, x));
      }
  }

  Scene scene_;
  Index pitch_;
  Array packed_;
  ViewSums<T> sums_;
};

}  // namespace

std::unique_ptr<Backprojection> plan_row_backprojection(const Scene& scene, DType dtype, Index views,
                                                        Index scratch_bytes) {
  if (packed_size(scene) > INT32_MAX / 2) return nullptr;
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
