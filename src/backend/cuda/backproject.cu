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
  unsigned base;
  float right;

  __device__ float at(unsigned address) const {
    const auto pair = read_shared<float2>(address);
    return fmaf(right, pair.y, pair.x);
  }
};

template <int Z, int Blocks>
struct VoxelDriven {
  using Element = float2;
  using Pack = PackPairs;
  using Plain = plain::Backproject<float>;
  struct Table {};
  static constexpr int height = Z, blocks = Blocks, first_column = -1;
  static constexpr bool stages = Z > 1, reads_unstaged = true;

  static Packed layout(const Scene& scene) { return packed_layout<Element>(scene.columns + 1, scene.rows); }

  static Plain plain(ConstArrayView views, ArrayView volume, plain::Rays rays, const BrickJob& job) {
    return {.projections = views, .volume = volume, .rays = rays, .single_fan = job.single_fan, .add = true};
  }

  __host__ __device__ static void survey(BrickView& view, const BrickJob& job, const Pose& pose, Vec3 /*middle*/,
                                         double depth) {
    view.scale = static_cast<float>(pose.weight / (job.single_fan ? depth : depth * depth));
    const Shadow shadow = shadow_of(view, job.arc(), brick_half_width, (Z - 1) / 2.F);
    const int line = view.column - first_column;
    const Extent lines{line + static_cast<int>(floorf(shadow.columns.low)),
                       line + static_cast<int>(floorf(shadow.columns.high))};
    const int run = job.aligned    ? aligned_run
                    : view.b.z > 0 ? longest_run(view.b.z * shadow.nearness.low, view.b.z * shadow.nearness.high)
                                   : 1;
    view.patch =
        make_patch<Element>(job.packed, lines, rows_read(shadow.rows.low, shadow.rows.high, view.row), job.room, run);
  }

  __device__ static void prepare(Table& /*table*/, const BrickJob& /*job*/, const BrickView& /*view*/,
                                 const Pose& /*pose*/, int3 /*brick*/) {}

  __device__ static float weight(const BrickJob& job, const BrickView& view, float nearness) {
    return view.scale * nearness * (job.single_fan ? 1.F : nearness);
  }

  /// Straight from the packed view: for single slices, and for voxels so coarse that most of a patch would go unread.
  __device__ static float sample(const BrickJob& job, const BrickView& view, int image, float dx, float dy, float dz) {
    const Landing spot = view.land(job.arc(), dx, dy, dz);
    const Split across = split_down(spot.column), down = split_down(spot.row);
    const unsigned line = across.whole - magic_bits + (view.column - first_column);
    const unsigned row = down.whole - magic_bits + view.row;
    const auto* pairs = reinterpret_cast<const float2*>(job.packed.image(image));
    const auto at = [&](unsigned j) {
      const bool valid = line < job.packed.lines && j < 2 * job.packed.chunks;
      const float2 pair = valid ? __ldg(pairs + (std::size_t{line} * 2 * job.packed.line_stride + j)) : float2{};
      return fmaf(across.rest, pair.y, pair.x);
    };
    const float here = at(row);
    return weight(job, view, spot.nearness) * fmaf(down.rest, at(row + 1) - here, here);
  }
};

template <int Z, int Blocks>
struct Upright : VoxelDriven<Z, Blocks> {
  using Base = VoxelDriven<Z, Blocks>;

  __device__ static void add(float (&sum)[Z], const BrickJob& job, const BrickView& view,
                             const typename Base::Table& /*table*/, unsigned room, float dx, float dy) {
    const Landing spot = view.land(job.arc(), dx, dy, 0);
    const Split across = split_down(spot.column);
    const unsigned base = base_address<float2>(room, view, Base::first_column, job.magic_bits);
    add_column(sum, PairColumn{base + across.whole * view.patch.chunks * chunk_bytes, across.rest}, view.patch.run(),
               spot.row, view.b.z * spot.nearness, Base::weight(job, view, spot.nearness));
  }
};

/// One reciprocal for each voxel and view.
template <int Z, int Blocks>
struct General : VoxelDriven<Z, Blocks> {
  using Base = VoxelDriven<Z, Blocks>;

  __device__ static void add(float (&sum)[Z], const BrickJob& job, const BrickView& shared,
                             const typename Base::Table& /*table*/, unsigned room, float dx, float dy) {
    const BrickView view = shared;
    const unsigned base = base_address<float2>(room, view, Base::first_column, job.magic_bits);
    const unsigned line_bytes = view.patch.chunks * chunk_bytes;
    const float a = view.a(dx, dy), b = view.b(dx, dy), depth = view.depth(dx, dy, 0);
#pragma unroll
    for (int i = 0; i < Z; ++i) {
      const float dz = i - (Z - 1) / 2.F, r = reciprocal(fmaf(view.depth_z, dz, depth));
      const Split across = split_down(fmaf(view.a.z, dz, a), r), down = split_down(fmaf(view.b.z, dz, b), r);
      const PairColumn column{base + across.whole * line_bytes, across.rest};
      const unsigned address = column.base + down.whole * PairColumn::row_bytes;
      const float here = column.at(address), next = column.at(address + PairColumn::row_bytes);
      sum[i] = fmaf(view.scale * r * r, fmaf(down.rest, next - here, here), sum[i]);
    }
  }
};

using Direct = VoxelDriven<1, 4>;

}  // namespace

std::unique_ptr<Backprojection> voxel_driven_bricks(CudaQueue& queue, const Scene& scene, Index views,
                                                    Index scratch_bytes) {
  if (scene.kind != SceneClass::general)
    return brick_plan<Upright<64, 2>, Upright<16, 4>, Direct>(queue, scene, views, scratch_bytes);
  if (scene.optics == Optics::arc) return nullptr;
  if (scene.single_fan) return brick_plan<Direct>(queue, scene, views, scratch_bytes);
  return brick_plan<General<32, 3>, General<8, 4>, Direct>(queue, scene, views, scratch_bytes);
}

}  // namespace voxray::cuda
