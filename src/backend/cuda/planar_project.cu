// Joseph's projection in two dimensions, of one slice or of a stack. A thread owns a ray in up to four slices, and a
// block owns 32 columns of 8 views, which share what they read through the L1 cache.
#include "backend/common/plain_projection.hpp"
#include "backend/cuda/fan.cuh"
#include "backend/cuda/pack.cuh"
#include "backend/cuda/split.cuh"

namespace voxray::cuda {
namespace {

constexpr int rim = 2, columns_in_block = 32, views_in_block = 8, stacked = 4;

/// One voxel of several slices.
template <int Slices>
struct alignas(4 * Slices) Voxels {
  float of_slice[Slices];
};

/// For each group of slices, lines of y or of x between zeros.
template <int Slices, int Axis>
struct PackLines {
  Span<const float> slices;

  __device__ Voxels<Slices> operator()(int group, int line, int element) const {
    Voxels<Slices> voxels{};
    for (int i = 0; i < Slices && group * Slices + i < slices.images; ++i)
      voxels.of_slice[i] = Axis == 0 ? slices.or_zero(group * Slices + i, element - rim, line)
                                     : slices.or_zero(group * Slices + i, line, element - rim);
    return voxels;
  }
};

struct RayJob {
  Packed lines[2];  ///< Across x, and across y.
  plain::Rays rays;
  Span<float> rows;
  bool add;
};

template <int Slices>
__global__ void __launch_bounds__(columns_in_block* views_in_block)
    planar_ray_kernel(const __grid_constant__ RayJob job) {
  // A warp is 16 columns of 2 views.
  const int view = blockIdx.x * views_in_block + threadIdx.y / 2 * 2 + threadIdx.x / 16;
  const int column = blockIdx.y * columns_in_block + threadIdx.y % 2 * 16 + threadIdx.x % 16;
  const bool exists = view < job.rows.images && column < job.rows.columns;
  const Ray ray = ray_through(job.rays.poses[exists ? view : 0], job.rays.optics, 0, column);
  const int axis = major_axis(ray.along);
  const Packed& lines = job.lines[axis];
  const plain::Samples samples = plain::Joseph{}(ray, job.rays.optics);
  const double width = job.lines[1 - axis].lines, last = lines.lines - 1;
  const Interval n = samples.between(axis == 0 ? Vec3{-0.5, -1, -1} : Vec3{-1, -0.5, -1},
                                     axis == 0 ? Vec3{last + 0.5, width, 1} : Vec3{width, last + 0.5, 1});
  const int count = exists && n.low <= n.high ? static_cast<int>(n.high - n.low) + 1 : 0;
  const double onward = samples.stride[axis] > 0 ? 1 : -1;
  const Vec3 start = in_planes(samples.first + (count == 0 ? 0 : onward > 0 ? n.low : n.high) * samples.stride, axis);
  const int first = count == 0 ? 0 : __double2int_rn(start.x);

  // The line's number and the place along it make one position.
  const Index pitch = lines.line_stride * (chunk_bytes / sizeof(Voxels<Slices>));
  Fixed at(start.y + rim), stride(onward * in_planes(samples.stride, axis).y);
  at.bits += first * pitch << 32;
  stride.bits += pitch << 32;
  const auto* voxels = reinterpret_cast<const Voxels<Slices>*>(lines.image(blockIdx.z));
  float sum[Slices] = {};
  const auto add_lines = [&](int left) {
#pragma unroll(8 / Slices)
    for (; left > 0; --left, at.bits += stride.bits) {
      const Voxels<Slices> here = voxels[at.whole()], next = (voxels + at.whole())[1];
#pragma unroll
      for (int i = 0; i < Slices; ++i)
        sum[i] = fmaf(at.rest(), next.of_slice[i], fmaf(1 - at.rest(), here.of_slice[i], sum[i]));
    }
  };
  // Rays that enter early catch up first, so that from then on a warp reads one line at a time.
  int latest = first;
  for (int lanes = 16; lanes > 0; lanes /= 2) latest = max(latest, __shfl_xor_sync(~0U, latest, lanes));
  const int early = min(count, latest - first);
  add_lines(early);
  __syncwarp();
  add_lines(count - early);
  if (!exists) return;
  const auto length = static_cast<float>(norm(samples.stride * job.rays.voxel));
#pragma unroll
  for (int i = 0; i < Slices; ++i)
    if (const Index slice = blockIdx.z * Slices + i; slice < job.rows.rows) {
      float& pixel = job.rows(view, slice, column);
      pixel = sum[i] * length + (job.add ? pixel : 0);
    }
}

template <int Slices>
std::array<Packed, 2> line_layouts(const Shape& volume) {
  return {packed_layout<Voxels<Slices>>(volume[2], volume[1] + 2 * rim),
          packed_layout<Voxels<Slices>>(volume[1], volume[2] + 2 * rim)};
}

template <int Slices>
Index packed_bytes(const Shape& volume) {
  const auto [of_x, of_y] = line_layouts<Slices>(volume);
  return (of_x.image_stride + of_y.image_stride) * ceil_div(volume[0], Slices) * chunk_bytes;
}

class PlanarProjection final : public Projection {
 public:
  PlanarProjection(CudaQueue& queue, const Scene& scene)
      : rays_(queue, scene), scratch_(queue.allocate_bytes(packed_bytes<1>(scene.volume))) {}

  void run(Queue& queue, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    project<1>(native(queue), scratch_, volume, views, projections, write);
  }

  void run_stack(Queue& queue, ConstArrayView slices, Range views, ArrayView rows, Write write) override {
    if (slices.shape[0] < stacked) return Projection::run_stack(queue, slices, views, rows, write);
    for (const Range part : equal_parts(slices.shape[0], UINT16_MAX)) {
      const ConstArrayView some = slices.part(0, part);
      project<stacked>(native(queue), native(queue).allocate_bytes(packed_bytes<stacked>(some.shape)), some, views,
                       rows.part(1, part), write);
    }
  }

 private:
  template <int Slices>
  void project(CudaQueue& queue, const Array& scratch, ConstArrayView slices, Range views, ArrayView rows,
               Write write) const {
    const Index groups = ceil_div(slices.shape[0], Slices);
    auto [of_x, of_y] = line_layouts<Slices>(slices.shape);
    of_x.data = static_cast<const uint4*>(scratch.data);
    of_y.data = of_x.data + groups * of_x.image_stride;
    pack<Voxels<Slices>>(queue, of_x, groups, PackLines<Slices, 0>{slices});
    pack<Voxels<Slices>>(queue, of_y, groups, PackLines<Slices, 1>{slices});
    const dim3 blocks(ceil_div(views.size(), views_in_block), ceil_div(rows.shape[2], columns_in_block), groups);
    launch(queue, planar_ray_kernel<Slices>, {blocks, dim3(columns_in_block, views_in_block)},
           RayJob{{of_x, of_y}, rays_.from(views.begin), rows, write == Write::add});
  }

  DeviceRays rays_;
  Array scratch_;
};

}  // namespace

std::unique_ptr<Projection> planar_rays(CudaQueue& queue, const Scene& scene, Index scratch_bytes) {
  const Index bytes = packed_bytes<1>(scene.volume);
  if (!is_planar(scene) || bytes > std::min<Index>(scratch_bytes, INT32_MAX) ||
      std::max({scene.columns, scene.volume[1], scene.volume[2]}) > 1 << 20)
    return nullptr;
  return std::make_unique<PlanarProjection>(queue, scene);
}

}  // namespace voxray::cuda
