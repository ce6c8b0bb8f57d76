// The exact adjoint of Joseph's method, in bricks. Each voxel gathers from the few rays that pass within a voxel of it
// in its plane, so there are no contended atomics, and every run gives the same bits.
#include "backend/cuda/brick_plan.cuh"
#include "backend/cuda/fan.cuh"

namespace voxray::cuda {
namespace {

struct JosephAdjoint : BrickMethod {
  using Plain = plain::ProjectAdjoint<float, plain::Joseph>;

  static Plain plain(ConstArrayView views, ArrayView volume, plain::Rays rays, const BrickJob& /*job*/) {
    return {.projections = views, .volume = volume, .rays = rays, .add = true};
  }
};

/// Each pixel times its ray's length from plane to plane; and in general scenes, for each axis but the major one,
/// the reciprocal of the ray's major component.
template <class Element>
struct PackRays {
  Span<const float> views;
  plain::Rays rays;

  __device__ Element operator()(int view, int column, int row) const {
    if (row >= views.rows) return {};
    const Ray ray = ray_through(rays.poses[view], rays.optics, row, column);
    const int axis = major_axis(ray.along);
    const float value = views(view, row, column) * StepLengths(rays.poses[view], rays.optics, ray, axis, rays.voxel)();
    if constexpr (std::is_same_v<Element, float>) {
      return value;
    } else {
      const float inverse = 1 / fabsf(static_cast<float>(ray.along[axis]));
      return {axis == 0 ? 0 : inverse, axis == 1 ? 0 : inverse, axis == 2 ? 0 : inverse, value};
    }
  }
};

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
  const float fall = column.fall_per_row, beside = column.weight - fall;
#pragma unroll
  for (int first = 0; first < Z; first += L) {
    const Split row = split_nearest(fmaf(column.step, first + mid - half, column.middle - mid));
    const unsigned address = column.base + 4 * row.whole;
    float below = column.at(address, -1), here = column.at(address, 0);
#pragma unroll
    for (int i = 0; i < L; ++i) {
      const float above = column.at(address, i + 1), t = fmaf(column.step - 1, i - mid, row.rest);
      float& voxel = sum[first + i];
      voxel = fmaf(__saturatef(fmaf(-t, fall, beside)), below, voxel);
      voxel = fmaf(__saturatef(fmaf(-fabsf(t), fall, column.weight)), here, voxel);
      voxel = fmaf(__saturatef(fmaf(t, fall, beside)), above, voxel);
      below = here;
      here = above;
    }
  }
}

/// The longest run in which three rows hold every ray that comes within a voxel.
__host__ __device__ int longest_gather(float least_step, float greatest_step) {
  const int run = longest_run(least_step, greatest_step);
  return run == 8 && greatest_step < 1.11F ? 8 : run >= 4 && greatest_step < 1.199F ? 4 : 1;
}

/// For any step: three rows for each voxel, `skip` rows on from the first within its reach.
template <int Z>
__device__ void gather_singly(float (&sum)[Z], const Crossing& column, int skip) {
  const float reach = fabsf(column.step), fall = column.fall_per_row;
  const unsigned base = opaque(column.base + 4 * skip);
#pragma unroll
  for (int i = 0; i < Z; ++i) {
    const Split row = split_down(fmaf(column.step, i - (Z - 1) / 2.F, column.middle + (1 - reach)));
    const unsigned address = base + 4 * row.whole;
#pragma unroll
    for (int j = 0; j < 3; ++j) {
      const float lost = fmaf(-row.rest, fall, (skip + j + 1 - reach) * fall);
      sum[i] = fmaf(__saturatef(column.weight - fabsf(lost)), column.at(address, j), sum[i]);
    }
  }
}

template <int Z>
__device__ void gather(float (&sum)[Z], const Crossing& column, int run, int skip) {
  if constexpr (Z >= longest) {
    if (run == 8) return gather_runs<8>(sum, column);
    if (run == 4) return gather_runs<4>(sum, column);
  }
  gather_singly(sum, column, skip);
}

/// No ray steps along z, so all the rays of a detector column share their planes and their place across them.
template <int Z, int Blocks>
struct Upright : JosephAdjoint {
  using Element = float;
  using Pack = PackRays<Element>;
  static constexpr int height = Z, blocks = Blocks, most_lines = Z > 16 ? 128 : UINT8_MAX;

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

  static Packed layout(const Scene& scene) { return packed_layout<Element>(scene.columns, scene.rows); }

  __host__ __device__ static void survey(BrickView& view, const BrickJob& job, const Pose& /*pose*/, Vec3 /*middle*/,
                                         double /*depth*/) {
    const Shadow shadow = shadow_of(view, job.arc(), brick_half_width + 1, (Z - 1) / 2.F + 1);
    const Extent lines{view.column + static_cast<int>(floorf(shadow.columns.low)),
                       view.column + static_cast<int>(ceilf(shadow.columns.high))};
    const int run = view.b.z > 0 ? longest_gather(view.b.z * shadow.nearness.low, view.b.z * shadow.nearness.high) : 1;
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
    // One loop over columns and over threes of rows: nested, they would push the sums out of registers.
    for (int skip = 0; line < lines;) {
      const Sheet sheet = table.sheets[line];
      const float weight = 1 - sheet.missed(dx, dy), plane = sheet.axis == 0 ? dx : dy;
      if (weight <= 0) break;
      const float voxels_per_row = sheet.step(plane), step = reciprocal(voxels_per_row);
      const Crossing column{base + line * view.line_bytes, sheet.rise(plane) * step, step, weight,
                            weight * fabsf(voxels_per_row)};
      gather(sum, column, run, skip);
      skip = skip + 3 < 2 * fabsf(step) ? skip + 3 : 0;
      if (skip == 0) ++line;
    }
  }
};

/// Keeps in `arc_pitch` and `arc_lift` how many columns and rows from its spot a voxel's rays may lie.
__host__ __device__ void find_reach(BrickView& view, const BrickJob& job, const Pose& pose, Vec3 middle, double depth,
                                    int height) {
  view.scale = static_cast<float>(depth * depth * dot(pose.u, cross(pose.v, pose.w)));
  const Vec3 half{brick_half_width + 1, brick_half_width + 1, (height - 1) / 2.0 + 1};
  const Shadow wide = shadow_of(view, false, half.x, half.z);
  const bool parallel = job.optics == Optics::parallel;
  const Vec3 ray = parallel ? pose.w : middle - pose.origin, slack = parallel ? 1e-6 * norm(ray) * Vec3{1, 1, 1} : half;
  const auto reach = [&](const Form& form, const Bounds& bounds) {
    const float most = fmaxf(-bounds.low, bounds.high);
    const Vec3 slope{fabsf(form.x) + most * fabsf(view.depth_x), fabsf(form.y) + most * fabsf(view.depth_y),
                     fabsf(form.z) + most * fabsf(view.depth_z)};
    double widest = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const int j = (axis + 1) % 3, k = (axis + 2) % 3;
      const bool may_be_major = fabs(ray[axis]) + slack[axis] >= fmax(fabs(ray[j]) - slack[j], fabs(ray[k]) - slack[k]);
      if (may_be_major) widest = fmax(widest, slope[j] + slope[k]);
    }
    return static_cast<float>(widest) * wide.nearness.high;
  };
  view.arc_pitch = reach(view.a, wide.columns);
  view.arc_lift = reach(view.b, wide.rows);
}

/// Any flat or parallel view. With R from the source to a voxel and D a pixel's ray, the ray misses the voxel in its
/// plane by two components of R x D over D's major one; and R x D is linear in the pixel's offset from the voxel's
/// spot.
template <int Z, int Blocks>
struct General : JosephAdjoint {
  using Element = float4;
  using Pack = PackRays<Element>;
  static constexpr int height = Z, blocks = Blocks;
  static constexpr int rows_at_once = 3;  // Usually all there are; those past the reach get no weight.

  static Packed layout(const Scene& scene) { return packed_layout<Element>(scene.columns, scene.rows); }

  __host__ __device__ static void survey(BrickView& view, const BrickJob& job, const Pose& pose, Vec3 middle,
                                         double depth) {
    find_reach(view, job, pose, middle, depth, Z);
    const Shadow shadow = shadow_of(view, false, brick_half_width, (Z - 1) / 2.F);
    const auto pixels = [](const Bounds& bounds, float beyond, int from) {
      return Extent{from + static_cast<int>(floorf(bounds.low - beyond)),
                    from + static_cast<int>(bounds.high + beyond + 1)};
    };
    Extent rows = pixels(shadow.rows, view.arc_lift, view.row);
    rows.last += rows_at_once - 1;
    view.patch = make_patch<Element>(job.staging.images, pixels(shadow.columns, view.arc_pitch, view.column), rows,
                                     job.staging.room, 1);
  }

  __device__ static void add(float (&sum)[Z], const BrickJob& /*job*/, const BrickView& shared, const Table& /*table*/,
                             float dx, float dy) {
    const BrickView view = shared;
#pragma unroll
    for (int i = 0; i < Z; ++i) sum[i] += gather(view, dx, dy, i - (Z - 1) / 2.F);
  }

  __device__ static float gather(const BrickView& view, float dx, float dy, float dz) {
    const Landing spot = view.land(false, dx, dy, dz);
    const float scale = view.scale * view.depth(dx, dy, dz), column_reach = view.arc_pitch, row_reach = view.arc_lift;
    const auto gradient = [&](const Form& form, float at, float by) {
      return float3{by * fmaf(-at, view.depth_x, form.x), by * fmaf(-at, view.depth_y, form.y),
                    by * fmaf(-at, view.depth_z, form.z)};
    };
    const float3 per_column = gradient(view.b, spot.row, scale), per_row = gradient(view.a, spot.column, -scale);
    const Split left = split_down(spot.column - column_reach + 1), top = split_down(spot.row - row_reach + 1);
    unsigned line = view.base + left.whole * view.line_bytes + top.whole * chunk_bytes;
    const float first_dv = __uint_as_float(top.whole) - magic - spot.row;
    float total = 0;
    // NOLINTBEGIN(bugprone-float-loop-counter): the counters are the distances that the weights need.
#pragma unroll 1
    for (float du = __uint_as_float(left.whole) - magic - spot.column; du < column_reach;
         du += 1, line += view.line_bytes) {
      const float3 miss{du * per_column.x, du * per_column.y, du * per_column.z};
      unsigned address = line;
#pragma unroll 1
      for (float dv = first_dv; dv < row_reach; dv += rows_at_once, address += rows_at_once * chunk_bytes)
#pragma unroll
        for (int j = 0; j < rows_at_once; ++j) {
          const auto pixel = read_shared<float4>(address + j * chunk_bytes);
          const auto hat = [&](float at, float slope, float inverse) {
            return __saturatef(fmaf(-fabsf(fmaf(dv + j, slope, at)), inverse, 1));
          };
          total = fmaf(hat(miss.x, per_row.x, pixel.x) * hat(miss.y, per_row.y, pixel.y),
                       hat(miss.z, per_row.z, pixel.z) * pixel.w, total);
        }
    }
    // NOLINTEND(bugprone-float-loop-counter)
    return total;
  }
};

}  // namespace

std::unique_ptr<Backprojection> joseph_adjoint_bricks(CudaQueue& queue, const Scene& scene, Index views,
                                                      Index scratch_bytes) {
  if (steps_level(scene))
    return brick_plan<Upright<64, 2>, Upright<16, 3>, Upright<4, 3>, Upright<1, 4>>(queue, scene, views, scratch_bytes);
  if (scene.optics == Optics::arc) return nullptr;
  return brick_plan<General<8, 3>, General<1, 4>>(queue, scene, views, scratch_bytes);
}

}  // namespace voxray::cuda
