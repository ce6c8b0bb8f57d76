// The exact adjoint of Joseph's method for upright scenes, in bricks. Each voxel gathers from the few rays that pass
// within a voxel of it in its plane, so there are no contended atomics, and every run gives the same bits.
#include "backend/cuda/brick_plan.cuh"
#include "backend/cuda/pack_rays.cuh"

namespace voxray::cuda {
namespace {

/// A staged detector column, as a column of voxels sees it.
struct Crossing {
  unsigned base;       ///< As in column.cuh.
  float middle;        ///< The row whose ray passes the middle of the brick's height.
  float step;          ///< Rows per voxel.
  float weight;        ///< From the distance across, from 0 to 1.
  float fall_per_row;  ///< A ray's weight is `weight - fall_per_row * |row - the voxel's row|`, or zero.

  __device__ float at(unsigned address, int rows_on) const { return read_shared<float>(address + 4 * rows_on); }
};

/// Runs of L voxels share L + 2 rows, as in column.cuh, and each takes three of them.
template <int L, int Z>
__device__ void gather_runs(float (&sum)[Z], const Crossing& column) {
  constexpr float mid = (L - 1) / 2.F, half = (Z - 1) / 2.F;
  const float fall = column.fall_per_row, beside = column.weight - fall, drift = (column.step - 1) * fall;
#pragma unroll
  for (int first = 0; first < Z; first += L) {
    const Split row = split_nearest(fmaf(column.step, first + mid - half, column.middle - mid));
    const unsigned address = column.base + 4 * row.whole;
    float below = column.at(address, -1), here = column.at(address, 0);
#pragma unroll
    for (int i = 0; i < L; ++i) {
      const float above = column.at(address, i + 1), t = fmaf(drift, i - mid, row.rest * fall);
      float& voxel = sum[first + i];
      voxel = fmaf(__saturatef(beside - t), below, voxel);
      voxel = fmaf(__saturatef(column.weight - fabsf(t)), here, voxel);
      voxel = fmaf(__saturatef(beside + t), above, voxel);
      below = here;
      here = above;
    }
  }
}

/// For any step. The rows between two voxels are shared between those two, so each is read once. This takes `Rows` of
/// them, from `skip` on; `Falling` is for a negative step.
template <int Rows, bool Falling = false, int Z>
__device__ void gather_between(float (&sum)[Z], const Crossing& column, int skip = 0) {
  const float step = fabsf(column.step), fall = column.fall_per_row;
  const unsigned base = opaque(column.base + 4 * skip);
  const auto row_of = [&](int i) { return split_down(fmaf(step, i - (Z - 1) / 2.F, column.middle)); };
  const auto voxel = [&](int i) -> float& { return sum[Falling ? Z - 1 - i : i]; };
  Split lower = row_of(-1);
#pragma unroll
  for (int i = 0; i <= Z; ++i) {
    const Split upper = row_of(i);
    const unsigned address = base + 4 * lower.whole;
    const int count = static_cast<int>(upper.whole - lower.whole) - skip;
    float total = count > 0 ? column.at(address, 1) : 0, moment = 0;
#pragma unroll
    for (int j = 1; j < Rows; ++j) {
      const float value = j < count ? column.at(address, j + 1) : 0;
      total += value;
      moment = j == 1 ? value : fmaf(j, value, moment);
    }
    const float first = skip + 1 - lower.rest;
    moment = Rows == 1 ? first * total : fmaf(first, total, moment);
    if (i > 0) voxel(i - 1) = fmaf(-fall, moment, fmaf(column.weight, total, voxel(i - 1)));
    if (i < Z) voxel(i) = fmaf(fall, moment, voxel(i));
    lower = upper;
  }
}

/// How a view's columns are gathered.
enum Gather { one_row = 1, two_rows, three_rows, runs_of_4, many_rows, falling, runs_of_8 };

/// In a run of L the step is within 1 / (L - 1) of one, and three rows hold every ray that comes within a voxel.
__host__ __device__ Gather gather_for(float least_step, float greatest_step, int height) {
  if (greatest_step < 0) return falling;
  if (height >= 8 && least_step > 0.858F && greatest_step < 1.11F) return runs_of_8;
  if (height >= 8 && least_step > 0.667F && greatest_step < 1.199F) return runs_of_4;
  return greatest_step < 2.99F ? static_cast<Gather>(1 + static_cast<int>(greatest_step + 0.01F)) : many_rows;
}

/// Gives the number of rows between two voxels that are done, or zero when all are.
template <int Z>
__device__ int gather(float (&sum)[Z], const Crossing& column, int how, int skip) {
  constexpr int many = Z > 32 ? 3 : 5;
  if constexpr (Z >= 8) {
    if (how == runs_of_8) return gather_runs<8>(sum, column), 0;
    if (how == runs_of_4) return gather_runs<4>(sum, column), 0;
  }
  if (how == one_row) return gather_between<1>(sum, column), 0;
  if (how == two_rows) return gather_between<2>(sum, column), 0;
  if (how == three_rows) return gather_between<3>(sum, column), 0;
  if (how == falling)
    gather_between<2, true>(sum, column, skip), skip += 2;
  else
    gather_between<many>(sum, column, skip), skip += many;
  return skip < fabsf(column.step) + 0.01F ? skip : 0;
}

/// No ray steps along z, so all the rays of a detector column share their planes and their place across them.
template <int Z, int Blocks>
struct Upright : BrickMethod {
  using Plain = plain::ProjectAdjoint<float, plain::Joseph>;
  using Element = float;
  using Pack = PackRays;
  static constexpr int height = Z, blocks = Blocks, most_lines = Z > 32 ? 128 : UINT8_MAX;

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

  static Packed layout(const Scene& scene) { return packed_layout<Element>(scene.columns, scene.rows); }

  __host__ __device__ static void survey(BrickView& view, const BrickJob& job, const Pose& /*pose*/, Vec3 /*middle*/,
                                         double /*depth*/) {
    const Shadow shadow = shadow_of(view, job.arc(), brick_half_width + 1, (Z - 1) / 2.F + 1);
    const Extent lines{view.column + static_cast<int>(floorf(shadow.columns.low)),
                       view.column + static_cast<int>(ceilf(shadow.columns.high))};
    const int run = gather_for(view.b.z * shadow.nearness.low, view.b.z * shadow.nearness.high, Z);
    const Room room = lines.last - lines.first < most_lines ? job.staging.room : Room{.chunks = 0};
    view.patch = make_patch<Element>(job.staging.images, lines,
                                     rows_read(shadow.rows.low, shadow.rows.high + 1, view.row), room, run);
    view.lines = view.patch.lines > 0 ? lines.last - lines.first + 1 : 0;
  }

  __device__ static void prepare(Table& table, const BrickJob& job, const BrickView& view, const Pose& pose,
                                 int3 brick) {
    // The last warps have the least to stage.
    const int line = brick_threads - 1 - threadIdx.x;
    if (line >= view.lines) return;
    const Ray ray = ray_through(pose, job.optics, view.row, view.patch.first_line + line);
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

  __device__ static void add(float (&sum)[Z], const BrickJob& job, const BrickView& view, const Table& table, float dx,
                             float dy) {
    const int lines = view.lines, run = view.run, here = view.column - view.patch.first_line;
    int line = here + 1 + split_down(view.land(job.arc(), dx, dy).column).index();
    while (line > 0 && table.sheets[line - 1].missed(dx, dy) < 1) --line;
    const unsigned base = view.base + (magic_bits - here) * view.line_bytes;
    // One loop over columns and over groups of rows: nested, they would push the sums out of registers.
    for (int skip = 0; line < lines;) {
      const Sheet sheet = table.sheets[line];
      const float weight = 1 - sheet.missed(dx, dy), plane = sheet.axis == 0 ? dx : dy;
      if (weight <= 0) break;
      const float voxels_per_row = sheet.step(plane), step = reciprocal(voxels_per_row);
      const Crossing column{base + line * view.line_bytes, sheet.rise(plane) * step, step, weight,
                            weight * fabsf(voxels_per_row)};
      skip = gather(sum, column, run, skip);
      if (skip == 0) ++line;
    }
  }
};

}  // namespace

std::unique_ptr<Backprojection> joseph_adjoint_bricks(CudaQueue& queue, const Scene& scene, Index views,
                                                      Index scratch_bytes) {
  if (!steps_level(scene)) return nullptr;
  return brick_plan<Upright<64, 2>, Upright<32, 2>, Upright<16, 3>, Upright<4, 3>, Upright<1, 4>>(queue, scene, views,
                                                                                                  scratch_bytes);
}

}  // namespace voxray::cuda
