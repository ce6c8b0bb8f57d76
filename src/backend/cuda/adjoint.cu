// The exact adjoint of Joseph's method for upright scenes, in bricks. Each voxel gathers from the few rays that pass
// within a voxel of it in its plane, so there are no contended atomics, and every run gives the same bits.
#include "backend/cuda/brick_plan.cuh"
#include "backend/cuda/gather.cuh"
#include "backend/cuda/pack_rays.cuh"

namespace voxray::cuda {
namespace {

/// Lines start on whole chunks, so those eight apart would meet the same banks. Each is moved down by this many rows.
template <class Value>
__device__ int skew_of(int column) {
  return copies_in<Value> == 2 ? column >> 3 & 1 : (column >> 2 & 2) | (column >> 4 & 1);
}

template <class Value>
constexpr int most_skew = chunk_bytes / sizeof(Value) - 1;

template <class Value>
struct PackSkewed {
  PackRays rays;

  __device__ Value operator()(int view, int column, int element) const {
    return value_at<Value>(element - skew_of<Value>(column), rays.views.rows,
                           [&](int row) { return row < 0 ? 0 : rays(view, column, row); });
  }
};

/// A staged detector column.
template <class Value>
struct StagedColumn {
  static constexpr unsigned row_bytes = sizeof(Value);
  unsigned base;  ///< As in column.cuh.

  __device__ StagedColumn after(unsigned rows) const { return {opaque(base + row_bytes * rows)}; }
  __device__ Value at(int row) const { return read_shared<Value>(base + row_bytes * row); }
};

/// No ray steps along z, so all the rays of a detector column share their planes and their place across them.
template <class V, int Z, int Blocks>
struct Upright : BrickMethod {
  using Plain = plain::ProjectAdjoint<float, plain::Joseph>;
  using Value = V;
  using Element = V;
  using Pack = PackSkewed<V>;
  static constexpr int height = Z, blocks = Blocks, most_lines = copies_in<V> * Z > 32 ? 128 : UINT8_MAX;

  /// One detector column, in offsets from the brick's middle.
  struct alignas(16) Sheet {
    float miss_x, miss_y, miss;  ///< How far across the plane its rays pass a voxel.
    float axis;
    Line<float> rise;  ///< From the ray of the view's `row` up to the brick's middle, in voxels.
    Line<float> step;  ///< Voxels per row.

    __device__ float missed(float dx, float dy) const { return fabsf(fmaf(miss_x, dx, fmaf(miss_y, dy, miss))); }
  };
  struct Table {
    Sheet sheets[most_lines];
  };

  static Plain plain(ConstArrayView views, ArrayView volume, plain::Rays rays, const BrickJob& /*job*/) {
    return {.projections = views, .volume = volume, .rays = rays, .add = true};
  }

  /// Twins need only the rows that reach the lower half.
  static Packed layout(const Scene& scene) {
    const Range half{0, own_part<V>(scene.volume[0])};
    const Index rows = copies_in<V> == 2 ? rows_reached(scene, half, {0, scene.views()}).end : scene.rows;
    return packed_layout<Element>(scene.columns, rows + most_skew<V>);
  }

  __host__ __device__ static void survey(BrickView& view, const BrickJob& job, const Pose& /*pose*/, Vec3 /*middle*/,
                                         double /*depth*/) {
    const Shadow shadow = shadow_of(view, job.arc(), brick_half_width + 1, (Z - 1) / 2.F + 1);
    const Extent lines{view.column + static_cast<int>(floorf(shadow.columns.low)),
                       view.column + static_cast<int>(ceilf(shadow.columns.high))};
    const int run = gather_for(view.b.z * shadow.nearness.low, view.b.z * shadow.nearness.high, Z);
    const Room room = lines.last - lines.first < most_lines ? job.staging.room : Room{.chunks = 0};
    view.patch =
        make_patch<Element>(job.staging.images, lines,
                            rows_read(shadow.rows.low, shadow.rows.high + 1 + most_skew<V>, view.row), room, run);
    view.lines = view.patch.lines > 0 ? lines.last - lines.first + 1 : 0;
  }

  __device__ static void prepare(Table& table, const BrickJob& job, const BrickView& view, const Pose& pose,
                                 int3 brick) {
    // The last warps have the least to stage.
    const int line = brick_threads - 1 - threadIdx.x;
    if (line >= view.lines) return;
    const int column = view.patch.first_line + line;
    const Ray ray = ray_through(pose, job.optics, view.row - skew_of<V>(column), column);
    const int axis = major_axis({ray.along.x, ray.along.y, 0});
    const Fan fan = fan_of(pose, job.optics, ray, axis);
    const Vec3 middle = in_planes(middle_of<Upright>(brick), axis);
    const auto slope = static_cast<float>(fan.across.slope);
    table.sheets[line] = {axis == 0 ? slope : -1.F,
                          axis == 0 ? -1.F : slope,
                          static_cast<float>(fan.across(middle.x) - middle.y),
                          static_cast<float>(axis),
                          {static_cast<float>(middle.z - fan.down(middle.x)), static_cast<float>(-fan.down.slope)},
                          {static_cast<float>(fan.down_step(middle.x)), static_cast<float>(fan.down_step.slope)}};
  }

  __device__ static void add(V (&sum)[Z], const BrickJob& job, const BrickView& view, const Table& table, float dx,
                             float dy) {
    const int lines = view.lines, run = view.run, here = view.column - view.patch.first_line;
    int line = here + 1 + split_down(view.land(job.arc(), dx, dy).column).index();
    const auto sheet_of = [sheets = address_of(table.sheets)](int n) {
      return read_shared<Sheet>(sheets + n * sizeof(Sheet));
    };
    while (line > 0 && sheet_of(line - 1).missed(dx, dy) < 1) --line;
    const unsigned base = view.base + (magic_bits - here) * view.line_bytes;
    // One loop over columns and over groups of rows: nested, they would push the sums out of registers.
    for (int skip = 0; line < lines;) {
      const Sheet sheet = sheet_of(line);
      const float weight = 1 - sheet.missed(dx, dy), plane = sheet.axis == 0 ? dx : dy;
      if (weight <= 0) break;
      const float voxels_per_row = sheet.step(plane), step = reciprocal(voxels_per_row);
      const Crossing<StagedColumn<V>> column{
          {base + line * view.line_bytes}, sheet.rise(plane) * step, step, weight, weight * fabsf(voxels_per_row)};
      skip = gather(sum, column, run, skip);
      if (skip == 0) ++line;
    }
  }
};

}  // namespace

std::unique_ptr<Backprojection> joseph_adjoint_bricks(CudaQueue& queue, const Scene& scene, Index views,
                                                      Index scratch_bytes) {
  if (!steps_level(scene)) return nullptr;
  return brick_plan<Upright<Twins, 32, 2>, Upright<float, 64, 2>, Upright<Twins, 16, 2>, Upright<float, 32, 2>,
                    Upright<Twins, 8, 2>, Upright<float, 16, 3>, Upright<float, 4, 3>, Upright<float, 1, 4>>(
      queue, scene, views, scratch_bytes, is_mirrored(scene));
}

}  // namespace voxray::cuda
