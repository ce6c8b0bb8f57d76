// Voxel-driven back-projection of upright scenes. A task owns a Tile. For each of its lines of voxels, it works out
// where they land in a batch of views at once, in double, and then sums those views a vector of voxels at a time.
// In the transpose, a task owns some rows of a batch of views, and spreads every line of voxels over them.
#include "backend/cpu/plans.hpp"
#include "backend/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/column_backprojection.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/landing-inl.hpp"
#include "backend/cpu/lines-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {
namespace {

/// A batch's poses side by side, about a tile's first voxel. It repeats the last one if it has to.
struct alignas(64) Poses {
  /// One of a, b and d.
  struct Coordinate {
    double first[Batch::size], per_x[Batch::size], per_y[Batch::size];

    void set(int k, Vec3 dual, Vec3 offset) {
      first[k] = dot(dual, offset);
      per_x[k] = dual.x;
      per_y[k] = dual.y;
    }
    HWY_INLINE Doubles at(int k, double x, double y) const {
      return hn::MulAdd(wide(x), load(per_x + k), hn::MulAdd(wide(y), load(per_y + k), load(first + k)));
    }
  };

  Coordinate a, b, d;
  double b_per_z[Batch::size], row0[Batch::size], column0[Batch::size], arc_pitch[Batch::size], weight[Batch::size];
  double offset[Batch::size];  ///< Of the packed view.

  Poses(std::span<const Pose> poses, Index first, const Box& box, Index view_size) {
    const Vec3 corner{static_cast<double>(box[2].begin), static_cast<double>(box[1].begin),
                      static_cast<double>(box[0].begin)};
    for (int k = 0; k < Batch::size; ++k) {
      const Index view = std::min(first + k, std::ssize(poses) - 1);
      const Pose& pose = poses[view];
      a.set(k, pose.to_a, corner - pose.origin);
      b.set(k, pose.to_b, corner - pose.origin);
      d.set(k, pose.to_d, corner - pose.origin);
      b_per_z[k] = pose.to_b.z;
      row0[k] = pose.row0;
      column0[k] = pose.column0;
      arc_pitch[k] = pose.arc_pitch;
      weight[k] = pose.weight;
      offset[k] = static_cast<double>(view * view_size);
    }
  }

  /// Where the line of voxels at (x, y) lands, on columns that are `pitch` apart.
  HWY_INLINE void land(const Scene& scene, double x, double y, Index pitch, Batch& batch) const {
    batch.to_second = scene.columns > 1 ? pitch : 0;
    for (int k = 0; k < Batch::size; k += wide_lanes) {
      const Landing<float> spot(scene.optics, a.at(k, x, y), d.at(k, x, y), load(arc_pitch + k));
      store(hn::MulAdd(b.at(k, x, y), spot.closeness, load(row0 + k)), batch.start + k);
      store(load(b_per_z + k) * spot.closeness, batch.step + k);
      batch.set_pairs(k, load(column0 + k) + spot.across, load(weight + k) * spot.weight(scene.single_fan),
                      scene.columns, load(offset + k), pitch);
    }
  }
};

class ColumnBackprojection final : public Backprojection {
 public:
  ColumnBackprojection(const Scene& scene, const Match& match, Index views, Index scratch_bytes)
      : scene_(scene),
        lines_(match, std::min(views, views_per_pass(scene)), scratch_bytes),
        sums_(Tile::tiling(scene.volume), Tile::elements) {}

  void run(Queue& /*queue*/, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    in_passes(views.size(), lines_.capacity(), write, [&](Range part, Write pass_write) {
      lines_.pack(projections.part(0, part));
      const auto poses = std::span<const Pose>(scene_.poses).subspan(views.begin + part.begin, part.size());
      sums_.run(part.size(), volume, pass_write, [&](const Box& box, Range some, float* scratch) {
        const Tile tile(box, scratch);
        for (Index first = some.begin; first < some.end; first += Batch::size)
          add_views(tile, Poses(poses, first, box, scene_.columns * lines_.pitch),
                    std::min<Index>(Batch::size, some.end - first));
        return tile;
      });
    });
  }

 private:
  void add_views(const Tile& tile, const Poses& poses, int count) const {
    const auto [slices, ys, xs] = tile.box;
    Batch batch;
    for (Index y = 0; y < ys.size(); ++y)
      for (Index x = 0; x < xs.size(); ++x) {
        poses.land(scene_, x, y, lines_.pitch, batch);
        gather(batch, count, lines_, tile.line(ys.begin + y, xs.begin + x), slices);
      }
  }

  Scene scene_;
  Lines lines_;
  ViewSums<float> sums_;
};

class ColumnBackprojectionAdjoint final : public Projection {
 public:
  ColumnBackprojectionAdjoint(const Scene& scene, const Match& match, Index scratch_bytes)
      : scene_(scene),
        pitch_(16 * std::min<Index>({5, ceil_div(scene.rows, 16) | 1, 3072 / scene.columns | 1})),
        lines_(match, scene, scratch_bytes) {}

  void run(Queue& /*queue*/, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    const Tiling tiling{{views.size(), scene_.rows, 1}, {Batch::size, pitch_, 1}};
    std::swap(volume.shape[0], volume.shape[1]);
    std::swap(volume.strides[0], volume.strides[1]);
    const Span<float> out(projections);
    in_passes(scene_.volume[1], lines_.capacity(), write, [&](Range ys, Write pass_write) {
      lines_.pack(volume.part(0, ys));
      sums_.parallel_for(tiling.tiles(), [&](Index task, float* sums) {
        const auto [some, rows, unused] = tiling[task];
        std::fill_n(sums, some.size() * view_size(), 0.0F);
        add_lines(std::span<const Pose>(scene_.poses).subspan(views.begin + some.begin, some.size()), ys, rows, sums);
        for (Index view = some.begin; view < some.end; ++view, sums += view_size())
          transpose(sums, pitch_, scene_.columns, rows.size(), &out(view, rows.begin, 0), out.row_stride, pass_write);
      });
    });
  }

 private:
  Index view_size() const { return scene_.columns * pitch_; }

  /// It goes through the lines in squares, whose shadows stay in the cache.
  void add_lines(std::span<const Pose> views, Range ys, Range rows, float* sums) const {
    const Poses poses(views, 0, {Range{}, ys, Range{}}, view_size());
    const Tiling squares{{1, ys.size(), scene_.volume[2]}, {1, Tile::across, Tile::across}};
    Batch batch;
    for (Index square = 0; square < squares.tiles(); ++square) {
      const Box box = squares[square];
      for (Index y = box[1].begin; y < box[1].end; ++y)
        for (Index x = box[2].begin; x < box[2].end; ++x) {
          poses.land(scene_, x, y, pitch_, batch);
          for (int k = 0; k < Batch::size && !lines_.shift; k += wide_lanes) {
            const Doubles z_per_row = wide(1) / load(batch.step + k);
            store((wide(rows.begin) - load(batch.start + k)) * z_per_row, batch.start + k);
            store(z_per_row, batch.step + k);
          }
          scatter(batch, std::ssize(views), lines_, lines_.line(y, x), sums, rows);
        }
    }
  }

  Scene scene_;
  /// A task's rows: an odd number of cache lines, and 3 MB of sums at most unless the detector is very wide.
  Index pitch_;
  Lines lines_;
  PerWorker<float> sums_{Batch::size * view_size()};
};

}  // namespace

std::unique_ptr<Projection> plan_column_backprojection_adjoint(const Scene& scene, Index scratch_bytes) {
  const auto match = Match::of(scene, Match::Reads::slices, Match::By::scattering);
  return match ? std::make_unique<ColumnBackprojectionAdjoint>(scene, *match, scratch_bytes) : nullptr;
}

std::unique_ptr<Backprojection> plan_column_backprojection(const Scene& scene, Index views, Index scratch_bytes) {
  const auto match = Match::of(scene, Match::Reads::rows, Match::By::gathering);
  if (!match || !match->pays(scene, scene.volume[0], views)) return nullptr;
  return std::make_unique<ColumnBackprojection>(scene, *match, views, scratch_bytes);
}

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxray::cpu {

HWY_EXPORT(plan_column_backprojection);
HWY_EXPORT(plan_column_backprojection_adjoint);

std::unique_ptr<Backprojection> column_backprojection(const Scene& scene, Index views, Index scratch_bytes) {
  return HWY_DYNAMIC_DISPATCH(plan_column_backprojection)(scene, views, scratch_bytes);
}

std::unique_ptr<Projection> column_backprojection_adjoint(const Scene& scene, Index scratch_bytes) {
  return HWY_DYNAMIC_DISPATCH(plan_column_backprojection_adjoint)(scene, scratch_bytes);
}

}  // namespace voxray::cpu
#endif
