// The transpose of voxel-driven back-projection in upright scenes, which the gradient of `fbp` needs. A thread owns 32
// rows of a detector column, and visits the lines of voxels along z that land within one column of it. A block owns 32
// columns of 8 views, which share what they read through the L1 cache.
#include <algorithm>

#include "backend/common/span.hpp"
#include "backend/cuda/fan.cuh"
#include "backend/cuda/gather.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/plans.hpp"
#include "core/math.hpp"

namespace voxray::cuda {
namespace {

constexpr int columns_in_block = 32, views_in_block = 8;
/// Weights are counted from that of a line with this step. All steps are longer, so weights are below one, as runs
/// need.
constexpr float unit_step = 0.06F;

struct TransposeJob {
  Span<const float> planes;  ///< [plane][z][across], with a line of zeros after the last z.
  int axis = 0, first_plane = 0;
  const Pose* poses = nullptr;
  Optics optics = Optics::parallel;
  bool single_fan = false;
  Span<float> projections;
};

struct VoxelLine {
  const float* voxels;
  unsigned pitch, zero;
  unsigned origin;  ///< The z that `at` counts from.

  __device__ VoxelLine after(unsigned steps) const { return {voxels, pitch, zero, origin + steps}; }
  __device__ float at(int z) const { return __ldg(voxels + std::size_t{min(origin + z, zero)} * pitch); }
};

/// With `Flat`, the scene has one slice and one row, and each row takes the slice of the same number.
template <int Z, bool Flat>
__global__ void __launch_bounds__(columns_in_block* views_in_block, 3)
    transpose_kernel(const __grid_constant__ TransposeJob job) {
  // A warp is 8 columns of 4 views.
  const int view = blockIdx.x * views_in_block + threadIdx.y / 4 * 4 + threadIdx.x / 8;
  const int column = blockIdx.y * columns_in_block + threadIdx.y % 4 * 8 + threadIdx.x % 8, first_row = blockIdx.z * Z;
  if (view >= job.projections.images || column >= job.projections.columns) return;
  const Pose& pose = job.poses[view];
  const double middle_row = Flat ? 0 : first_row + (Z - 1) / 2.0;
  const Ray ray = ray_through(pose, job.optics, middle_row, column);
  if (major_axis({ray.along.x, ray.along.y, 0}) != job.axis) return;

  // A line that misses the ray by m voxels has a step of `step(plane) + step_slope * m` voxels for each row. The middle
  // row lies at `down(plane) + z_slope * m` on it, and it lands `column_slope * m / step` columns away.
  const Fan fan = fan_of(pose, job.optics, ray, job.axis);
  const auto per_step = [&](Vec3 dual) { return (job.axis == 0 ? dual.y : dual.x) / pose.to_b.z; };
  const double depth_slope = job.optics == Optics::parallel ? 0 : per_step(pose.to_d);
  const auto step_slope = static_cast<float>(depth_slope);
  const auto z_slope = static_cast<float>((middle_row - pose.row0) * depth_slope - per_step(pose.to_b));
  const auto column_slope = static_cast<float>(fabs(per_step(pose.to_a) - (column - pose.column0) * depth_slope));
  const float sign = pose.to_b.z > 0 ? 1 : -1;
  const float reach_before = sign / (column_slope + sign * step_slope),
              reach_after = sign / (column_slope - sign * step_slope);
  const Fixed across_slope(fan.across.slope), down_slope(fan.down.slope);
  Fixed across(fan.across(job.first_plane)), down(fan.down(job.first_plane));
  const auto zero = static_cast<unsigned>(job.planes.rows - 1);

  float sum[Z] = {};
  for (int n = 0; n < job.planes.images; ++n, across.bits += across_slope.bits, down.bits += down_slope.bits) {
    const auto ray_step = static_cast<float>(fan.down_step(job.first_plane + n));
    const int last = min(across.whole() + split_down(fmaf(ray_step, reach_after, across.rest())).index(),
                         static_cast<int>(job.planes.columns) - 1);
    int side = max(across.whole() + split_down(fmaf(-ray_step, reach_before, across.rest())).index() + 1, 0);
    // One loop over lines and over groups of voxels: nested, they would push the sums out of registers.
    for (int skip = 0; side <= last; side += skip == 0) {
      const float miss = (side - across.whole()) - across.rest(), step = fmaf(step_slope, miss, ray_step);
      const float per_voxel = reciprocal(fabsf(step)), nearness = unit_step * per_voxel;
      const float weight =
          __saturatef(1 - column_slope * fabsf(miss) * per_voxel) * nearness * (job.single_fan ? 1 : nearness);
      const VoxelLine line{&job.planes(n, 0, side), static_cast<unsigned>(job.planes.row_stride), zero,
                           Flat ? first_row : down.whole() - magic_bits};
      if constexpr (Flat) {
#pragma unroll
        for (int i = 0; i < Z; ++i) sum[i] = fmaf(weight, line.at(i), sum[i]);
      } else {
        const float z = fmaf(z_slope, miss, down.rest());
        if (fabsf(down.whole() + z - zero / 2.F) > zero / 2.F + (Z / 2.F + 1) * fabsf(step)) continue;
        skip = gather(sum, Crossing<VoxelLine>{line, z, step, weight, weight * per_voxel}, gather_for(step, step, Z),
                      skip);
      }
    }
  }
  const double nearness = 1 / (fabs(pose.to_b.z) * unit_step);
  const auto factor = static_cast<float>(pose.weight * nearness * (job.single_fan ? 1 : nearness));
#pragma unroll
  for (int i = 0; i < Z; ++i)
    if (first_row + i < job.projections.rows) job.projections(view, first_row + i, column) += factor * sum[i];
}

class VoxelDrivenTranspose final : public Projection {
 public:
  VoxelDrivenTranspose(CudaQueue& queue, const Scene& scene, Index scratch_bytes)
      : rays_(queue, scene),
        scratch_(queue.allocate({1, 1, std::min(scratch_bytes / Index{sizeof(float)}, packed_size(scene.volume))},
                                DType::float32)),
        job_{.optics = scene.optics, .single_fan = scene.single_fan},
        flat_(is_planar(scene)) {}

  void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    project(native(queue), scratch_, volume, views, projections, write);
  }

  void run_stack(Queue& queue, ConstArrayView slices, Range views, ArrayView rows, Write write) override {
    if (!flat_) return Projection::run_stack(queue, slices, views, rows, write);
    for (const Range part : equal_parts(slices.shape[0], UINT16_MAX)) {
      const ConstArrayView some = slices.part(0, part);
      project(native(queue), queue.allocate({1, 1, packed_size(some.shape)}, DType::float32), some, views,
              rows.part(1, part), write);
    }
  }

 private:
  static Index packed_size(const Shape& volume) { return (volume[0] + 1) * volume[1] * volume[2]; }

  void project(CudaQueue& queue, const Array& scratch, const ConstArrayView& volume, Range views, ArrayView projections,
               Write write) const {
    if (write == Write::replace) fill(queue, projections, 0);
    TransposeJob job = job_;
    job.poses = rays_.from(views.begin).poses;
    job.projections = projections;
    const int height = flat_ && volume.shape[0] < 8 ? 1 : 32;
    const auto kernel = !flat_        ? transpose_kernel<32, false>
                        : height == 1 ? transpose_kernel<1, true>
                                      : transpose_kernel<32, true>;
    const dim3 blocks(ceil_div(views.size(), views_in_block), ceil_div(projections.shape[2], columns_in_block),
                      ceil_div(projections.shape[1], height));
    for (job.axis = 0; job.axis < 2; ++job.axis) {
      ConstArrayView turned = volume;
      turned.shape = {volume.shape[2 - job.axis], volume.shape[0], volume.shape[1 + job.axis]};
      turned.strides = {volume.strides[2 - job.axis], volume.strides[0], volume.strides[1 + job.axis]};
      const auto [planes, depth, width] = turned.shape;
      for (const Range part : equal_parts(planes, count(scratch.shape) / ((depth + 1) * width))) {
        ArrayView packed = view_of(scratch.as<float>(), {part.size(), depth + 1, width});
        packed.place = scratch.place;
        convert(queue, packed.part(1, {0, depth}), turned.part(0, part));
        fill(queue, packed.part(1, {depth, depth + 1}), 0);
        job.planes = ConstArrayView(packed);
        job.first_plane = static_cast<int>(part.begin);
        launch(queue, kernel, {blocks, dim3(columns_in_block, views_in_block)}, job);
      }
    }
  }

  DeviceRays rays_;
  Array scratch_;
  TransposeJob job_;
  bool flat_;
};

/// Whether a pixel is a small angle, and a row is from 1/16 to 64 voxels tall where it is nearest. That also keeps the
/// source clear of the volume.
bool is_ordinary(const Scene& scene, const Pose& pose) {
  const Vec3 to_d = scene.optics == Optics::parallel ? Vec3{} : pose.to_d;
  const double step = depths_of(scene, pose, 0).low / std::abs(pose.to_b.z);
  const double spread = std::abs(cross(pose.to_a, to_d).z);
  return step > 1.0 / 16 && step < 64 && dot(to_d, to_d) <= spread / 4;
}

}  // namespace

std::unique_ptr<Projection> voxel_driven_transpose(CudaQueue& queue, const Scene& scene, Index scratch_bytes) {
  const auto [z, y, x] = scene.volume;
  if (scene.kind == SceneClass::general || scene.optics == Optics::arc ||
      (z + 1) * std::max(y, x) * Index{sizeof(float)} > scratch_bytes ||
      std::max(scene.rows, scene.columns) > 1 << 20 ||
      !std::ranges::all_of(scene.poses, [&](const Pose& pose) { return is_ordinary(scene, pose); }))
    return nullptr;
  return std::make_unique<VoxelDrivenTranspose>(queue, scene, scratch_bytes);
}

}  // namespace voxray::cuda
