// Projection by trilinear samples. A thread owns a ray, and a warp owns 32 rows of a detector column, which read
// neighbouring voxels once the volume is packed with z last.
#include "backend/common/plain_projection.hpp"
#include "backend/cuda/pack.cuh"
#include "backend/cuda/split.cuh"

namespace voxray::cuda {
namespace {

/// Zeros around a packed part of the volume, so that no sample needs a check.
constexpr int rim = 2;

/// [y][x][z], as pairs: a voxel, and the step to the one above.
struct PackColumns {
  Span<const float> volume;

  __device__ float2 operator()(int y, int x, int z) const {
    const auto at = [&](int slice) {
      return slice >= 0 && slice < volume.images ? volume.or_zero(slice, y - rim, x - rim) : 0;
    };
    const float here = at(z - rim);
    return {here, at(z - rim + 1) - here};
  }
};

struct RayJob {
  Packed packed;
  Vec3 low, high;  ///< The corners of the part's reach.
  plain::Rays rays;
  plain::Interpolated model;
  Span<float> projections;
};

constexpr int ray_rows = 32, ray_columns = 4, ray_views = 2;

__global__ void __launch_bounds__(ray_rows * ray_columns * ray_views) ray_kernel(const __grid_constant__ RayJob job) {
  const int column = blockIdx.x * ray_columns + threadIdx.y, view = blockIdx.y * ray_views + threadIdx.z;
  const int row = blockIdx.z * ray_rows + threadIdx.x;
  if (view >= job.projections.images || row >= job.projections.rows || column >= job.projections.columns) return;
  const plain::Samples samples =
      job.model(ray_through(job.rays.poses[view], job.rays.optics, row, column), job.rays.optics);
  const Interval n = samples.between(job.low, job.high);
  if (!(n.low <= n.high)) return;
  const Vec3 start = samples.first + n.low * samples.stride - job.low + Vec3{rim - 1, rim - 1, rim - 1};
  Fixed x(start.x), y(start.y), z(start.z);
  const Fixed step_x(samples.stride.x), step_y(samples.stride.y), step_z(samples.stride.z);
  const auto* pairs = reinterpret_cast<const float2*>(job.packed.data);
  const unsigned next_x = 2 * job.packed.line_stride, next_y = 2 * job.packed.image_stride;
  float sum = 0;
#pragma unroll 4
  for (int left = static_cast<int>(n.high - n.low); left >= 0; --left) {
    const unsigned at = y.whole() * next_y + x.whole() * next_x + z.whole();
    const auto along_x = [&](unsigned index) {
      const float2 near = __ldg(pairs + index), far = __ldg(pairs + (index + next_x));
      const float first = fmaf(z.rest(), near.y, near.x);
      return fmaf(x.rest(), fmaf(z.rest(), far.y, far.x) - first, first);
    };
    const float first = along_x(at);
    sum += fmaf(y.rest(), along_x(at + next_y) - first, first);
    x.bits += step_x.bits, y.bits += step_y.bits, z.bits += step_z.bits;
  }
  atomicAdd(&job.projections(view, row, column), sum * static_cast<float>(norm(samples.stride * job.rays.voxel)));
}

Packed column_layout(const Shape& volume) { return packed_layout<float2>(volume[2] + 2 * rim, volume[0] + 2 * rim); }

/// The volume is taken a few planes of y at a time. Each part has zeros around it, so their projections add up.
class InterpolatedProjection final : public Projection {
 public:
  InterpolatedProjection(CudaQueue& queue, const Scene& scene, double step, Index planes)
      : job_{.packed = column_layout(scene.volume), .model = {scene.anchor, step}},
        planes_(planes),
        rays_(queue, scene),
        scratch_(queue.allocate_bytes((planes + 2 * rim) * job_.packed.image_stride * chunk_bytes)) {
    job_.packed.data = static_cast<const uint4*>(scratch_.data);
  }

  void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    if (write == Write::replace) fill(queue, projections, 0);
    RayJob job = job_;
    for (const Range part : equal_parts(volume.shape[1], planes_)) {
      pack<float2>(native(queue), job.packed, part.size() + 2 * rim, PackColumns{volume.part(1, part)});
      job.low = plain::point_at(-1, part.begin - 1, -1);
      job.high = plain::point_at(volume.shape[0], part.end, volume.shape[2]);
      for (const Range batch : equal_parts(views.size(), UINT16_MAX)) {
        job.rays = rays_.from(views.begin + batch.begin);
        job.projections = projections.part(0, batch);
        const dim3 blocks(ceil_div(projections.shape[2], ray_columns), ceil_div(batch.size(), ray_views),
                          ceil_div(projections.shape[1], ray_rows));
        launch(native(queue), ray_kernel, {blocks, dim3(ray_rows, ray_columns, ray_views)}, job);
      }
    }
  }

 private:
  RayJob job_;
  Index planes_;
  DeviceRays rays_;
  Array scratch_;
};

}  // namespace

std::unique_ptr<Projection> interpolated_rays(CudaQueue& queue, const Scene& scene, double step, Index scratch_bytes) {
  constexpr Index most_bytes = Index{sizeof(float2)} << 31;  // Indices have 32 bits.
  const Index plane_bytes = column_layout(scene.volume).image_stride * chunk_bytes;
  const Index planes = std::min(std::min(scratch_bytes, most_bytes) / plane_bytes - 2 * rim, scene.volume[1]);
  if (planes < 1 || scene.rows < ray_rows / 8 || step > 1e3) return nullptr;
  return std::make_unique<InterpolatedProjection>(queue, scene, step, planes);
}

}  // namespace voxray::cuda
