// Voxel-driven back-projection in bricks.
#include "backend/cuda/brick_plan.cuh"

namespace voxray::cuda {
namespace {

/// Views are packed as pairs: a pixel, and the step to its right-hand neighbour. The first line is column -1.
struct PackPairs {
  Span<const float> views;
  plain::Rays rays;

  __device__ float2 operator()(int view, int line, int row) const {
    const float here = views.or_zero(view, row, line - 1);
    return {here, views.or_zero(view, row, line) - here};
  }
};

struct PairColumn {
  static constexpr unsigned row_bytes = sizeof(float2);
  static constexpr bool weighted = true;
  unsigned base;
  float right;

  __device__ float at(unsigned address, int rows_on) const {
    const auto pair = read_shared<float2>(address + rows_on * row_bytes);
    return fmaf(right, pair.y, pair.x);
  }
};

/// Reads the views as they came: for a slice or two, and for voxels so coarse that most of a patch would go unread.
struct Direct : BrickMethod {
  using Plain = plain::Backproject<float>;
  static constexpr int height = 1, blocks = 4;
  static constexpr bool packs = false, stages = false, samples = true;

  static Plain plain(ConstArrayView views, ArrayView volume, plain::Rays rays, const BrickJob& job) {
    return {.projections = views, .volume = volume, .rays = rays, .single_fan = job.single_fan, .add = true};
  }

  __host__ __device__ static void survey(BrickView& view, const BrickJob& job, const Pose& pose, Vec3 /*middle*/,
                                         double depth) {
    view.scale = static_cast<float>(pose.weight / (job.single_fan ? depth : depth * depth));
  }

  __device__ static float weight(const BrickJob& job, const BrickView& view, float nearness) {
    return view.scale * nearness * (job.single_fan ? 1.F : nearness);
  }

  /// Between the pixel at (row, column), from the view's, and the next ones.
  __device__ static float read(const Span<const float>& views, const BrickView& view, int image, Split down,
                               Split across) {
    const int column = across.index() + view.column, row = down.index() + view.row;
    const float* pixel = &views(image, row, column);
    const auto in_row = [&](int j) {
      const bool valid = static_cast<unsigned>(row + j) < static_cast<unsigned>(views.rows);
      return interpolate(pixel + j * views.row_stride, column, views.columns, across.rest, valid);
    };
    const float upper = in_row(0);
    return fmaf(down.rest, in_row(1) - upper, upper);
  }

  template <int Z>
  __device__ static void sample(float (&sum)[Z], const BrickJob& job, const Span<const float>& views,
                                const BrickView& view, int image, float dx, float dy, float dz) {
#pragma unroll
    for (int i = 0; i < Z; ++i) {
      const Landing spot = view.land(job.arc(), dx, dy, dz + i);
      sum[i] = fmaf(weight(job, view, spot.nearness),
                    read(views, view, image, split_down(spot.row), split_down(spot.column)), sum[i]);
    }
  }
};

struct UprightDirect : Direct {
  static constexpr int height = 8, blocks = 3;

  __device__ static void sample(float (&sum)[height], const BrickJob& job, const Span<const float>& views,
                                const BrickView& view, int image, float dx, float dy, float dz) {
    const Landing spot = view.land(job.arc(), dx, dy);
    const Split across = split_down(spot.column);
#pragma unroll
    for (int i = 0; i < height; ++i) {
      const Split down = split_down(fmaf(view.b.z * spot.nearness, dz + i, spot.row));
      sum[i] = fmaf(weight(job, view, spot.nearness), read(views, view, image, down, across), sum[i]);
    }
  }
};

template <int Z, int Blocks>
struct Staged : Direct {
  using Element = float2;
  using Pack = PackPairs;
  static constexpr int height = Z, blocks = Blocks, first_column = -1;
  static constexpr bool packs = true, stages = true;

  static Packed layout(const Scene& scene) { return packed_layout<Element>(scene.columns + 1, scene.rows); }

  __host__ __device__ static void survey(BrickView& view, const BrickJob& job, const Pose& pose, Vec3 middle,
                                         double depth) {
    Direct::survey(view, job, pose, middle, depth);
    const Shadow shadow = shadow_of(view, job.arc(), brick_half_width, (Z - 1) / 2.F);
    const int line = view.column - first_column;
    const Extent lines{line + static_cast<int>(floorf(shadow.columns.low)),
                       line + static_cast<int>(floorf(shadow.columns.high))};
    const Run run = job.aligned ? aligned : run_for(view.b.z * shadow.nearness.low, view.b.z * shadow.nearness.high);
    view.patch = make_patch<Element>(job.staging.images, lines, rows_read(shadow.rows.low, shadow.rows.high, view.row),
                                     job.staging.room, run);
  }
};

template <int Z, int Blocks>
struct Upright : Staged<Z, Blocks> {
  static constexpr double most_chunks = 0.35;

  __device__ static void add(float (&sum)[Z], const BrickJob& job, const BrickView& view,
                             const BrickMethod::Table& /*table*/, float dx, float dy) {
    const Landing spot = view.land(job.arc(), dx, dy);
    const Split across = split_down(spot.column);
    add_column(sum, PairColumn{view.base + across.whole * view.line_bytes, across.rest}, view.run, spot.row,
               view.b.z * spot.nearness, Direct::weight(job, view, spot.nearness));
  }
};

/// One reciprocal for each voxel and view.
template <int Z, int Blocks>
struct General : Staged<Z, Blocks> {
  __device__ static void add(float (&sum)[Z], const BrickJob& /*job*/, const BrickView& shared,
                             const BrickMethod::Table& /*table*/, float dx, float dy) {
    const BrickView view = shared;
    // Scaled so that the square of the depth's reciprocal is the whole weight.
    const float unit = rsqrtf(view.scale), a = unit * view.a(dx, dy), b = unit * view.b(dx, dy),
                depth = unit * view.depth(dx, dy);
    const float a_step = unit * view.a.z, b_step = unit * view.b.z, depth_step = unit * view.depth_z;
#pragma unroll
    for (int i = 0; i < Z; ++i) {
      const float dz = i - (Z - 1) / 2.F, r = reciprocal(fmaf(depth_step, dz, depth));
      const Split across = split_down(fmaf(a_step, dz, a), r), down = split_down(fmaf(b_step, dz, b), r);
      const PairColumn column{view.base + across.whole * view.line_bytes, across.rest};
      const unsigned address = column.base + down.whole * PairColumn::row_bytes;
      const float here = column.at(address, 0), next = column.at(address, 1);
      sum[i] = fmaf(r * r, fmaf(down.rest, next - here, here), sum[i]);
    }
  }
};

}  // namespace

std::unique_ptr<Backprojection> voxel_driven_bricks(CudaQueue& queue, const Scene& scene, Index views,
                                                    Index scratch_bytes) {
  if (scene.kind != SceneClass::general)
    return brick_plan<Upright<64, 2>, Upright<32, 3>, Upright<16, 4>, UprightDirect, Direct>(queue, scene, views,
                                                                                             scratch_bytes);
  const auto is_ordinary = [](const Pose& pose) { return pose.weight > 1e-20 && pose.weight < 1e20; };
  if (scene.optics == Optics::arc || scene.single_fan || !std::ranges::all_of(scene.poses, is_ordinary))
    return brick_plan<Direct>(queue, scene, views, scratch_bytes);
  return brick_plan<General<32, 3>, General<8, 4>, Direct>(queue, scene, views, scratch_bytes);
}

}  // namespace voxray::cuda
