// Back-projection in two dimensions: one slice, and one row that lies in it. A block owns a square of 16 N x 16 N
// voxels and a thread owns N x N of them, 16 apart. Rows are short enough to be read through the L1 cache.
#include "backend/common/span.hpp"
#include "backend/cuda/brick.cuh"
#include "backend/cuda/elementwise.cuh"
#include "backend/cuda/fan.cuh"
#include "backend/cuda/plans.hpp"

namespace voxray::cuda {
namespace {

/// A packed row has an element for each column from -1 to the one past the end, which is all zeros.
struct PlanarJob {
  float2* packed;
  const Pose* poses;
  int views, columns;
  Optics optics;
  Vec3 voxel;
  bool single_fan, add;
  Span<float> slice;
};

/// One view, from the middle of a block's square.
struct alignas(16) SquareView {
  Form column;  ///< Over the depth, this counts from `first`. Its `z` is the method's scale.
  float depth_x, depth_y;
  float reach;  ///< How many columns from its spot a voxel's rays may lie.
  int first;    ///< An element of the packed row, less `magic_bits`.
};

__device__ float2 element(const PlanarJob& job, const float2* row, unsigned index) {
  return __ldg(row + min(index, job.columns + 1U));
}

/// An element is a pixel, and the step to its right-hand neighbour.
struct VoxelDriven {
  __device__ static float2 pack(const PlanarJob& /*job*/, const Span<const float>& rows, Index view, Index column) {
    const float here = rows.or_zero(view, 0, column);
    return {here, rows.or_zero(view, 0, column + 1) - here};
  }

  __device__ static double scale(const PlanarJob& job, const Pose& pose, double depth) {
    return pose.weight / (job.single_fan ? depth : depth * depth);
  }

  template <int Count>
  __device__ static void add(float (&sum)[Count], const PlanarJob& job, const SquareView& view, const float2* row,
                             const float (&across)[Count], const float (&depth)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const float r = reciprocal(depth[i]), weight = view.column.z * r;
      const Split spot = split_down(across[i], r);
      const float2 pair = element(job, row, spot.whole + view.first);
      sum[i] = fmaf(job.single_fan ? weight : weight * r, fmaf(spot.rest, pair.y, pair.x), sum[i]);
    }
  }
};

/// The general method of adjoint.cu, of which only the z component is left. An element is the reciprocal of a ray's
/// major component, and its pixel times its length from plane to plane. A voxel meets at most `Taps` rays; with zero,
/// any number.
template <int Taps>
struct JosephAdjoint {
  __device__ static float2 pack(const PlanarJob& job, const Span<const float>& rows, Index view, Index column) {
    const Ray ray = ray_through(job.poses[view], job.optics, 0, column);
    const int axis = major_axis(ray.along);
    return {1 / fabsf(static_cast<float>(ray.along[axis])),
            rows.or_zero(view, 0, column) * StepLengths(job.poses[view], job.optics, ray, axis, job.voxel)()};
  }

  __device__ static double scale(const PlanarJob& /*job*/, const Pose& pose, double depth) {
    return depth * cross(pose.u, pose.w).z;
  }

  template <int Count>
  __device__ static void add(float (&sum)[Count], const PlanarJob& job, const SquareView& view, const float2* row,
                             const float (&across)[Count], const float (&depth)[Count]) {
    const float reach = Taps > 0 ? Taps / 2.F : view.reach;
    unsigned index[Count];
    float miss[Count], per_column[Count];
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const Split left = split_down(fmaf(across[i], reciprocal(depth[i]), 1 - reach));
      index[i] = left.whole + view.first;
      per_column[i] = view.column.z * depth[i];
      miss[i] = (1 - reach - left.rest) * per_column[i];
    }
#pragma unroll(Taps > 0 ? Taps : 1)
    for (int j = 0; j < 2 * reach; ++j)
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const float2 ray = element(job, row, index[i] + j);
        sum[i] = fmaf(__saturatef(fmaf(-fabsf(fmaf(j, per_column[i], miss[i])), ray.x, 1)), ray.y, sum[i]);
      }
  }
};

template <class Method>
struct PackRows {
  PlanarJob job;
  Span<const float> rows;

  __device__ void operator()(Index /*unused*/, Index view, Index i) const {
    job.packed[view * (job.columns + 2) + i] = Method::pack(job, rows, view, i - 1);
  }
};

template <class Method>
__device__ SquareView square_view(const PlanarJob& job, const Pose& pose, Vec3 middle, float half_width) {
  BrickView view;
  double depth = 1;
  // The source is well clear of the slice, so what is not clear is far off the detector.
  if (relate(view, depth, pose, job.optics, middle, 0) != Sight::clear) return {};
  const Shadow shadow = shadow_of(view, false, half_width + 1, 0);
  const float most = fmaxf(-shadow.columns.low, shadow.columns.high);
  const float slope = fmaxf(fabsf(view.a.x) + most * fabsf(view.depth_x), fabsf(view.a.y) + most * fabsf(view.depth_y));
  return {{view.a.x, view.a.y, static_cast<float>(Method::scale(job, pose, depth)), view.a.at},
          view.depth_x,
          view.depth_y,
          slope * shadow.nearness.high,
          static_cast<int>(view.column + 1 - magic_bits)};
}

template <class Method, int N>
__global__ void __launch_bounds__(brick_threads) planar_kernel(const __grid_constant__ PlanarJob job) {
  __shared__ uint4 memory[brick_threads * sizeof(SquareView) / sizeof(uint4)];
  auto* views = reinterpret_cast<SquareView*>(memory);
  constexpr float half_width = (N * brick_width - 1) / 2.F;
  const int2 corner = make_int2(blockIdx.x * N * brick_width, blockIdx.y * N * brick_width), mine = place_in_brick();
  const Vec3 middle{corner.x + half_width, corner.y + half_width, 0};
  float total[N * N] = {};
  const float2* row = job.packed;
  for (int first = 0; first < job.views; first += brick_threads) {
    const int count = min(job.views - first, brick_threads);
    __syncthreads();
    if (threadIdx.x < count)
      views[threadIdx.x] = square_view<Method>(job, job.poses[first + threadIdx.x], middle, half_width);
    __syncthreads();
    float sum[N * N] = {};  // Apart from the total, so that rounding does not build up over many views.
#pragma unroll(N == 1 ? 8 : 2)
    for (int k = 0; k < count; ++k, row += job.columns + 2) {
      const SquareView view = views[k];
      const Form depth_of{view.depth_x, view.depth_y, 0, 1};
      float across[N * N], depth[N * N];
#pragma unroll
      for (int i = 0; i < N * N; ++i) {
        const int x = mine.x + i % N * brick_width, y = mine.y + i / N * brick_width;
        const float dx = x - half_width, dy = y - half_width;
        across[i] = view.column(dx, dy);
        depth[i] = depth_of(dx, dy);
      }
      Method::add(sum, job, view, row, across, depth);
    }
#pragma unroll
    for (int i = 0; i < N * N; ++i) total[i] += sum[i];
  }
#pragma unroll
  for (int i = 0; i < N * N; ++i) {
    const int x = corner.x + mine.x + i % N * brick_width, y = corner.y + mine.y + i / N * brick_width;
    if (x < job.slice.columns && y < job.slice.rows) job.slice(0, y, x) = total[i] + (job.add ? job.slice(0, y, x) : 0);
  }
}

template <class Method>
class PlanarBackprojection final : public Backprojection {
 public:
  PlanarBackprojection(CudaQueue& queue, const Scene& scene, Index views, Index scratch_bytes)
      : batch_(std::clamp<Index>(scratch_bytes / (Index{sizeof(float2)} * (scene.columns + 2)), 1, views)),
        poses_(upload_bytes(queue, std::span(scene.poses))),
        packed_(queue.allocate({batch_, scene.columns + 2, 2}, DType::float32)),
        job_{.packed = static_cast<float2*>(packed_.data),
             .columns = static_cast<int>(scene.columns),
             .optics = scene.optics,
             .voxel = scene.voxel,
             .single_fan = scene.single_fan} {}

  void run(Queue& any, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    CudaQueue& queue = native(any);
    const auto squares = [&](int n) {
      return dim3(ceil_div(volume.shape[2], n * brick_width), ceil_div(volume.shape[1], n * brick_width));
    };
    const bool large = fills(queue.card(), Index{squares(2).x} * squares(2).y);
    PlanarJob job = job_;
    job.slice = volume;
    for (const Range batch : equal_parts(views.size(), batch_)) {
      job.poses = static_cast<const Pose*>(poses_.data) + views.begin + batch.begin;
      job.views = static_cast<int>(batch.size());
      job.add = write == Write::add || batch.begin > 0;
      map(queue, {1, job.views, job.columns + 2}, PackRows<Method>{job, projections.part(0, batch)});
      launch(queue, large ? planar_kernel<Method, 2> : planar_kernel<Method, 1>,
             {squares(large ? 2 : 1), brick_threads}, job);
    }
  }

 private:
  Index batch_;
  Array poses_, packed_;
  PlanarJob job_;
};

bool lies_in_fan(const Pose& pose) {
  return std::abs(pose.origin.z) + std::abs(pose.row0) < 1e-9 && pose.u.z == 0 && pose.w.z == 0 && pose.v.x == 0 &&
         pose.v.y == 0;
}

/// The most columns that a step along x or y crosses, on the slice or within `rim` voxels of it.
double columns_per_voxel(const Scene& scene, double rim) {
  const Vec3 half{middle(scene.volume[2]), middle(scene.volume[1]), 0};
  double most = 0;
  for (const Pose& pose : scene.poses) {
    const Vec3 to_d = scene.optics == Optics::parallel ? Vec3{} : pose.to_d;
    const double depth = scene.optics == Optics::parallel ? 1 : dot(to_d, half - pose.origin);
    const double nearest = depth - std::abs(to_d.x) * (half.x + rim) - std::abs(to_d.y) * (half.y + rim);
    if (nearest <= 0) return HUGE_VAL;
    for (const double column : {-1.0, static_cast<double>(scene.columns)}) {
      const Vec3 slope = (pose.to_a - (column - pose.column0) * to_d) / nearest;
      most = std::max({most, std::abs(slope.x), std::abs(slope.y)});
    }
  }
  return most;
}

}  // namespace

std::unique_ptr<Backprojection> planar_squares(CudaQueue& queue, const Scene& scene, Sampling::Kind kind, Index views,
                                               Index scratch_bytes) {
  // No square may come near the source, or have so long a shadow that floats would place it badly.
  if (scene.volume[0] > 1 || scene.rows > 1 || scene.optics == Optics::arc || scene.volume[1] > UINT16_MAX ||
      !std::ranges::all_of(scene.poses, lies_in_fan) || columns_per_voxel(scene, 4 * brick_width) > 8)
    return nullptr;
  const auto plan = [&]<class Method>(Method) -> std::unique_ptr<Backprojection> {
    return std::make_unique<PlanarBackprojection<Method>>(queue, scene, views, scratch_bytes);
  };
  if (kind != Sampling::Kind::joseph) return plan(VoxelDriven{});
  const double taps = 2 * columns_per_voxel(scene, 1) - 1e-7;
  return taps <= 2 ? plan(JosephAdjoint<2>{}) : taps <= 3 ? plan(JosephAdjoint<3>{}) : plan(JosephAdjoint<0>{});
}

}  // namespace voxray::cuda
