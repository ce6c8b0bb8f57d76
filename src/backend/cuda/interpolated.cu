// Projection by trilinear samples. A thread owns a ray, and a warp owns 32 rows of a detector column, which read
// neighbouring voxels once the volume is packed with z last.
#include "backend/common/plain_projection.hpp"
#include "backend/cuda/pack.cuh"
#include "backend/cuda/split.cuh"
#include "backend/cuda/twins.cuh"

namespace voxray::cuda {
namespace {

/// Zeros around a packed part of the volume, so that no sample needs a check.
constexpr int rim = 2;

/// A voxel, and the step to the one above.
template <class Value>
struct alignas(2 * sizeof(Value)) Pair {
  Value voxel, step;

  __device__ Value at(float rest) const { return multiply_add(rest, step, voxel); }
};

/// [y][x][z]
template <class Value>
struct PackColumns {
  Span<const float> volume;

  __device__ Pair<Value> operator()(int y, int x, int z) const {
    const auto read = [&](int slice) {
      return slice >= 0 && slice < volume.images ? volume.or_zero(slice, y - rim, x - rim) : 0;
    };
    const Value here = value_at<Value>(z - rim, volume.images, read);
    return {here, value_at<Value>(z - rim + 1, volume.images, read) - here};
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

template <class Value>
__global__ void __launch_bounds__(ray_rows * ray_columns * ray_views) ray_kernel(const __grid_constant__ RayJob job) {
  const int column = blockIdx.x * ray_columns + threadIdx.y, view = blockIdx.y * ray_views + threadIdx.z;
  const int row = blockIdx.z * ray_rows + threadIdx.x;
  if (view >= job.projections.images || row >= own_part<Value>(job.projections.rows) ||
      column >= job.projections.columns)
    return;
  const plain::Samples samples =
      job.model(ray_through(job.rays.poses[view], job.rays.optics, row, column), job.rays.optics);
  const Interval n = samples.between(job.low, job.high);
  if (!(n.low <= n.high)) return;
  const Vec3 start = samples.first + n.low * samples.stride - job.low + Vec3{rim - 1, rim - 1, rim - 1};
  Fixed x(start.x), y(start.y), z(start.z);
  const Fixed step_x(samples.stride.x), step_y(samples.stride.y), step_z(samples.stride.z);
  const auto* pairs = reinterpret_cast<const Pair<Value>*>(job.packed.data);
  constexpr unsigned in_chunk = chunk_bytes / sizeof(*pairs);
  const unsigned next_x = in_chunk * job.packed.line_stride, next_y = in_chunk * job.packed.image_stride;
  Value sum{};
#pragma unroll(4 / copies_in<Value>)
  for (int left = static_cast<int>(n.high - n.low); left >= 0; --left) {
    const unsigned at = y.whole() * next_y + x.whole() * next_x + z.whole();
    const auto along_x = [&](unsigned index) {
      const Pair<Value> near = pairs[index], far = pairs[index + next_x];
      const Value first = near.at(z.rest());
      return multiply_add(x.rest(), far.at(z.rest()) - first, first);
    };
    const Value first = along_x(at);
    sum = sum + multiply_add(y.rest(), along_x(at + next_y) - first, first);
    x.bits += step_x.bits, y.bits += step_y.bits, z.bits += step_z.bits;
  }
  const auto length = static_cast<float>(norm(samples.stride * job.rays.voxel));
  for (int copy = 0; copy < copies_in<Value>; ++copy)
    if (const Destination to = destination_of<Value>(copy, row, 1, static_cast<int>(job.projections.rows));
        to.count > 0)
      atomicAdd(&job.projections(view, to.first, column), copy_of(sum, copy) * length);
}

template <class Value>
Packed column_layout(const Shape& volume) {
  return packed_layout<Pair<Value>>(volume[2] + 2 * rim, own_part<Value>(volume[0]) + 2 * rim);
}

/// The volume is taken a few planes of y at a time. Each part has zeros around it, so their projections add up.
template <class Value>
class InterpolatedProjection final : public Projection {
 public:
  InterpolatedProjection(CudaQueue& queue, const Scene& scene, double step, Index planes)
      : job_{.packed = column_layout<Value>(scene.volume), .model = {scene.anchor, step}},
        planes_(planes),
        rays_(queue, scene),
        scratch_(queue.allocate_bytes((planes + 2 * rim) * job_.packed.image_stride * chunk_bytes)) {
    job_.packed.data = static_cast<const uint4*>(scratch_.data);
  }

  void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    if (write == Write::replace) fill(queue, projections, 0);
    RayJob job = job_;
    for (const Range part : equal_parts(volume.shape[1], planes_)) {
      pack<Pair<Value>>(native(queue), job.packed, part.size() + 2 * rim, PackColumns<Value>{volume.part(1, part)});
      job.low = plain::point_at(-1, part.begin - 1, -1);
      job.high = plain::point_at(own_part<Value>(volume.shape[0]), part.end, volume.shape[2]);
      for (const Range batch : equal_parts(views.size(), UINT16_MAX)) {
        job.rays = rays_.from(views.begin + batch.begin);
        job.projections = projections.part(0, batch);
        const dim3 blocks(ceil_div(projections.shape[2], ray_columns), ceil_div(batch.size(), ray_views),
                          ceil_div(own_part<Value>(projections.shape[1]), ray_rows));
        launch(native(queue), ray_kernel<Value>, {blocks, dim3(ray_rows, ray_columns, ray_views)}, job);
      }
    }
  }

 private:
  RayJob job_;
  Index planes_;
  DeviceRays rays_;
  Array scratch_;
};

template <class Value>
std::unique_ptr<Projection> plan(CudaQueue& queue, const Scene& scene, double step, Index scratch_bytes) {
  constexpr Index most_bytes = Index{sizeof(float2)} << 31;  // Indices have 32 bits.
  const Index plane_bytes = column_layout<Value>(scene.volume).image_stride * chunk_bytes;
  const Index planes = std::min(std::min(scratch_bytes, most_bytes) / plane_bytes - 2 * rim, scene.volume[1]);
  if (planes < 1 || scene.rows < ray_rows / 8 || step > 1e3) return nullptr;
  return std::make_unique<InterpolatedProjection<Value>>(queue, scene, step, planes);
}

}  // namespace

std::unique_ptr<Projection> interpolated_rays(CudaQueue& queue, const Scene& scene, double step, Index scratch_bytes) {
  // The anchor places the samples, so it must be its own mirror image too.
  const bool twins =
      scene.rows > ray_rows && is_mirrored(scene) && std::abs(scene.anchor.z - middle(scene.volume[0])) < 1e-7;
  return (twins ? plan<Twins> : plan<float>)(queue, scene, step, scratch_bytes);
}

}  // namespace voxray::cuda
