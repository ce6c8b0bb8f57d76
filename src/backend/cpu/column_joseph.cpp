// Joseph's method and its transpose for upright scenes. The rays of a detector column form a sheet, which crosses each
// plane of the volume between two lines of voxels. Going forward, a task owns some columns of a few views, and sums a
// batch of planes at a time. The transpose owns a Tile, and spreads each column over the planes that it crosses there.
#include <vector>

#include "backend/common/plain_projection.hpp"
#include "backend/cpu/plans.hpp"
#include "backend/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/column_joseph.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/lines-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {
namespace {

/// A linear function of the plane's index.
struct Linear {
  double first = 0, slope = 0;

  HWY_INLINE double at(double plane) const { return first + plane * slope; }
  HWY_INLINE Doubles operator()(Doubles plane) const { return hn::MulAdd(plane, wide(slope), wide(first)); }
};

/// Row r crosses a plane at `side` along the other of x and y, and at the height `z + r * z_per_row`.
struct Sheet {
  int axis = 0;
  Linear side, z, z_per_row;

  Sheet() = default;

  Sheet(const Pose& pose, Optics optics, Index column) {
    const Ray ray = ray_through(pose, optics, 0, static_cast<double>(column));
    axis = major_axis(ray.along);
    const Vec3 slope = ray.along / ray.along[axis], first = ray.from - ray.from[axis] * slope;
    side = {first[1 - axis], slope[1 - axis]};
    z = {first.z, slope.z};
    const double spread = pose.v.z / ray.along[axis];
    z_per_row = optics == Optics::parallel ? Linear{pose.v.z - pose.v[axis] * slope.z, 0}
                                           : Linear{-ray.from[axis] * spread, spread};
  }

  /// Multiplies the values of some rows by their rays' length from plane to plane, in mm.
  void weigh(float* values, Range rows, Vec3 voxel) const {
    const auto level = static_cast<float>(std::pow(voxel[axis], 2) + std::pow(side.slope * voxel[1 - axis], 2));
    const auto first = static_cast<float>((z.slope + rows.begin * z_per_row.slope) * voxel.z);
    const auto per_row = static_cast<float>(z_per_row.slope * voxel.z);
    for (int i = 0; i < static_cast<int>(rows.size()); ++i) {
      const float rise = first + i * per_row;
      values[i] *= std::sqrt(level + rise * rise);
    }
  }
};

class ColumnJoseph final : public Projection {
  static constexpr Index most_views = 4, task_columns = 32, pitch = Tile::pitch;

 public:
  ColumnJoseph(const Scene& scene, const Match& match, Index scratch_bytes)
      : scene_(scene), lines_(match, scene, scratch_bytes) {}

  void run(Queue& /*queue*/, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    // Neighbouring tasks differ in their views alone, and so read much the same voxels.
    Tiling tiling{{scene_.rows, scene_.columns, views.size()},
                  {Tile::tiling({scene_.rows, 1, 1}).size[0], task_columns, 1}};
    tiling.size[2] = std::clamp<Index>(tiling.tiles() / 4 / thread_count(), 1, most_views);
    std::swap(volume.shape[0], volume.shape[1]);
    std::swap(volume.strides[0], volume.strides[1]);
    in_passes(scene_.volume[1], lines_.capacity(), write, [&](Range ys, Write pass_write) {
      lines_.pack(volume.part(0, ys));
      sums_.parallel_for(tiling.tiles(), [&](Index task, float* sums) {
        project(tiling[task], &scene_.poses[views.begin], ys, sums, projections, pass_write);
      });
    });
  }

 private:
  void project(const Box& box, const Pose* poses, Range ys, float* sums, const Span<float>& projections,
               Write write) const {
    const auto [rows, columns, views] = box;
    const Index count = views.size() * columns.size();
    std::array<Sheet, most_views * task_columns> sheets;
    for (Index n = 0; n < count; ++n) {
      sheets[n] = Sheet(poses[views.begin + n / columns.size()], scene_.optics, columns.begin + n % columns.size());
      std::fill_n(sums + n * pitch, round_up(rows.size(), lanes), 0.0F);
    }
    const std::array<Range, 2> held{Range{0, scene_.volume[2]}, ys};
    for (const int axis : {0, 1})
      for (Index first = held[axis].begin; first < held[axis].end; first += Batch::size)
        for (Index n = 0; n < count; ++n)
          if (sheets[n].axis == axis) add_planes(sheets[n], held, first, rows, sums + n * pitch);
    for (Index n = 0; n < count; ++n) sheets[n].weigh(sums + n * pitch, rows, scene_.voxel);
    for (Index view = 0; view < views.size(); ++view)
      transpose(sums + view * columns.size() * pitch, pitch, columns.size(), rows.size(),
                &projections(views.begin + view, rows.begin, columns.begin), projections.row_stride, write);
  }

  /// `held` is the part of x and of y that is packed.
  void add_planes(Sheet sheet, const std::array<Range, 2>& held, Index first, Range rows, float* sums) const {
    const Range planes = held[sheet.axis], sides = held[1 - sheet.axis];
    const double entry = sheet.side.at(first), exit = sheet.side.at(first + Batch::size - 1);
    if (std::max(entry, exit) <= sides.begin - 1 || std::min(entry, exit) >= sides.end) return;
    const std::array<Index, 2> strides{lines_.pitch, lines_.pitch * scene_.volume[2]};
    const double along = strides[sheet.axis], across = strides[1 - sheet.axis], last = planes.end - 1;
    Batch batch;
    batch.to_second = sides.size() > 1 ? strides[1 - sheet.axis] : 0;
    for (int k = 0; k < Batch::size; k += wide_lanes) {
      const Doubles plane = hn::Min(counting_from(first + k), wide(last)), step = sheet.z_per_row(plane);
      store(step, batch.step + k);
      store(hn::MulAdd(wide(rows.begin), step, sheet.z(plane)), batch.start + k);
      batch.set_pairs(k, sheet.side(plane) - wide(sides.begin), wide(1), sides.size(),
                      (plane - wide(planes.begin)) * wide(along), across);
    }
    gather(batch, std::min<Index>(Batch::size, planes.end - first), lines_, sums, rows);
  }

  Scene scene_;
  Lines lines_;
  PerWorker<float> sums_{most_views * task_columns * pitch};
};

class ColumnJosephAdjoint final : public Backprojection {
 public:
  ColumnJosephAdjoint(const Scene& scene, const Match& match, Index views, Index scratch_bytes)
      : scene_(scene),
        lines_(match,
               std::min({views, views_per_pass(scene),
                         scratch_bytes / 4 / static_cast<Index>(scene.columns * sizeof(Sheet))}),
               scratch_bytes / 4 * 3),
        sheets_(lines_.capacity() * scene.columns),
        sums_(Tile::tiling(scene.volume), Tile::elements) {}

  void run(Queue& /*queue*/, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    in_passes(views.size(), lines_.capacity(), write, [&](Range part, Write pass_write) {
      const Pose* poses = scene_.poses.data() + views.begin + part.begin;
      lines_.pack(projections.part(0, part), [&](Index view, Index column) {
        Sheet& sheet = sheets_[view * scene_.columns + column] = Sheet(poses[view], scene_.optics, column);
        sheet.weigh(lines_.line(view, column), {0, scene_.rows}, scene_.voxel);
      });
      sums_.run(part.size(), volume, pass_write, [&](const Box& box, Range some, float* scratch) {
        const Tile tile(box, scratch);
        for (Index view = some.begin; view < some.end; ++view) {
          const Range columns =
              plain::pixels_in(footprint(poses[view], scene_.optics, tile.box).columns, scene_.columns);
          for (Index column = columns.begin; column < columns.end; ++column)
            add_column(tile, sheets_[view * scene_.columns + column], lines_.line(view, column));
        }
        return tile;
      });
    });
  }

 private:
  void add_column(const Tile& tile, Sheet sheet, const float* line) const {
    const Range slices = tile.box[0], planes = tile.box[2 - sheet.axis], sides = tile.box[1 + sheet.axis];
    constexpr std::array<Index, 2> strides{Tile::pitch, Tile::pitch * Tile::across};
    const double along = strides[sheet.axis], across = strides[1 - sheet.axis], last = planes.end - 1;
    Batch batch;
    batch.to_second = strides[1 - sheet.axis];
    for (int k = 0; k < Batch::size; k += wide_lanes) {
      const Doubles plane = hn::Min(counting_from(planes.begin + k), wide(last));
      batch.set_pairs(k, sheet.side(plane) - wide(sides.begin), wide(1), sides.size(), counting_from(k) * wide(along),
                      across);
      if (lines_.shift) continue;
      const Doubles step = wide(1) / sheet.z_per_row(plane);
      store(step, batch.step + k);
      store((wide(slices.begin) - sheet.z(plane)) * step, batch.start + k);
    }
    scatter(batch, planes.size(), lines_, line, tile.sums, slices);
  }

  Scene scene_;
  Lines lines_;
  std::vector<Sheet> sheets_;
  ViewSums<float> sums_;
};

}  // namespace

std::unique_ptr<Projection> plan_column_joseph(const Scene& scene, Index scratch_bytes) {
  const auto match = Match::of(scene, Match::Reads::slices, Match::By::gathering);
  if (!match || !match->pays(scene, scene.rows) || !steps_level(scene)) return nullptr;
  return std::make_unique<ColumnJoseph>(scene, *match, scratch_bytes);
}

std::unique_ptr<Backprojection> plan_column_joseph_adjoint(const Scene& scene, Index views, Index scratch_bytes) {
  const auto match = Match::of(scene, Match::Reads::rows, Match::By::scattering);
  if (!match || !match->pays(scene, scene.volume[0]) || !steps_level(scene)) return nullptr;
  return std::make_unique<ColumnJosephAdjoint>(scene, *match, views, scratch_bytes);
}

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxray::cpu {

HWY_EXPORT(plan_column_joseph);
HWY_EXPORT(plan_column_joseph_adjoint);

std::unique_ptr<Projection> column_joseph(const Scene& scene, Index scratch_bytes) {
  return HWY_DYNAMIC_DISPATCH(plan_column_joseph)(scene, scratch_bytes);
}

std::unique_ptr<Backprojection> column_joseph_adjoint(const Scene& scene, Index views, Index scratch_bytes) {
  return HWY_DYNAMIC_DISPATCH(plan_column_joseph_adjoint)(scene, views, scratch_bytes);
}

}  // namespace voxray::cpu
#endif
