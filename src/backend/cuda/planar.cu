// Back-projection in two dimensions: one slice and one row that lies in it, or a stack of such. A block owns a square
// of 16 N x 16 N voxels in a few slices, and a thread owns N x N of them, 16 apart. Rows are short enough to be read
// through the L1 cache.
#include "backend/common/span.hpp"
#include "backend/cuda/brick.cuh"
#include "backend/cuda/elementwise.cuh"
#include "backend/cuda/fan.cuh"
#include "backend/cuda/plans.hpp"

namespace voxray::cuda {
namespace {

/// A packed row has an element for each column from -1 to the one past the end, which is all zeros.
struct PlanarJob {
  void* packed;  ///< [group of slices][view][element]
  const Pose* poses;
  int views, columns;
  Optics optics;
  Vec3 voxel;
  bool single_fan, add;
  Span<float> slices;
};

/// One view, from the middle of a block's square.
struct alignas(16) SquareView {
  Form column;  ///< Over the depth, this counts from `first`. Its `z` is the method's scale.
  float depth_x, depth_y;
  float reach;  ///< How many columns from its spot a voxel's rays may lie.
  int first;    ///< An element of the packed row, less `magic_bits`.
};

template <int Count>
struct alignas(Count == 2 ? 8 : 16) Floats {
  float of[Count];
};

template <class Element>
__device__ Element element(const PlanarJob& job, const Element* row, unsigned index) {
  __builtin_assume(__isGlobal(row));
  return row[min(index, job.columns + 1U)];
}

/// An element holds, for each slice, a pixel and the step to its right-hand neighbour; of parallel rays, weighted.
template <int Slices = 1>
struct VoxelDriven {
  using Element = Floats<2 * Slices>;
  using Stacked = VoxelDriven<4>;
  static constexpr int slices = Slices;

  __device__ static Element pack(const PlanarJob& job, const Span<const float>& rows, Index view, Index first,
                                 Index column) {
    const float weight = job.optics == Optics::parallel ? static_cast<float>(job.poses[view].weight) : 1;
    Element pairs;
#pragma unroll
    for (int i = 0; i < Slices; ++i) {
      pairs.of[2 * i] = weight * rows.or_zero(view, first + i, column);
      pairs.of[2 * i + 1] = weight * rows.or_zero(view, first + i, column + 1) - pairs.of[2 * i];
    }
    return pairs;
  }

  __device__ static double scale(const PlanarJob& job, const Pose& pose, double depth) {
    return pose.weight / (job.single_fan ? depth : depth * depth);
  }

  template <bool Parallel, int Count>
  __device__ static void add(float (&sum)[Count][Slices], const PlanarJob& job, const SquareView& view,
                             const Element* row, const float (&across)[Count], const float (&depth)[Count]) {
    const float single = job.single_fan ? view.column.z : 0, squared = view.column.z - single;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const float r = reciprocal(depth[i]), weight = Parallel ? 1 : r * fmaf(squared, r, single);
      const Split spot = Parallel ? split_down(across[i]) : split_down(across[i], r);
      const Element pairs = element(job, row, spot.whole + view.first);
#pragma unroll
      for (int k = 0; k < Slices; ++k)
        sum[i][k] = fmaf(weight, fmaf(spot.rest, pairs.of[2 * k + 1], pairs.of[2 * k]), sum[i][k]);
    }
  }
};

/// With R from the source to a voxel and D a pixel's ray, the ray misses the voxel in its line by R x D over D's major
/// component. An element is the reciprocal of that component, and then each slice's pixel times the ray's length from
/// line to line. A voxel meets at most `Taps` rays; with zero, any number.
template <int Taps, int Slices = 1>
struct JosephAdjoint {
  using Element = Floats<1 + Slices>;
  using Stacked = JosephAdjoint<Taps, 7>;
  static constexpr int slices = Slices;

  __device__ static Element pack(const PlanarJob& job, const Span<const float>& rows, Index view, Index first,
                                 Index column) {
    const Ray ray = ray_through(job.poses[view], job.optics, 0, column);
    const int axis = major_axis(ray.along);
    const float length = StepLengths(job.poses[view], job.optics, ray, axis, job.voxel)();
    Element packed{{1 / fabsf(static_cast<float>(ray.along[axis]))}};
#pragma unroll
    for (int i = 0; i < Slices; ++i) packed.of[1 + i] = rows.or_zero(view, first + i, column) * length;
    return packed;
  }

  __device__ static double scale(const PlanarJob& /*job*/, const Pose& pose, double depth) {
    return depth * cross(pose.u, pose.w).z;
  }

  template <bool Parallel, int Count>
  __device__ static void add(float (&sum)[Count][Slices], const PlanarJob& job, const SquareView& view,
                             const Element* row, const float (&across)[Count], const float (&depth)[Count]) {
    const float reach = Taps > 0 ? Taps / 2.F : view.reach;
    unsigned index[Count];
    float miss[Count], per_column[Count];
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const Split left = split_down(fmaf(across[i], Parallel ? 1 : reciprocal(depth[i]), 1 - reach));
      index[i] = left.whole + view.first;
      per_column[i] = Parallel ? view.column.z : view.column.z * depth[i];
      miss[i] = (1 - reach - left.rest) * per_column[i];
    }
#pragma unroll(Taps > 0 ? Taps : 1)
    for (int j = 0; j < 2 * reach; ++j)
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const Element ray = element(job, row, index[i] + j);
        const float weight = __saturatef(fmaf(-fabsf(fmaf(j, per_column[i], miss[i])), ray.of[0], 1));
#pragma unroll
        for (int k = 0; k < Slices; ++k) sum[i][k] = fmaf(weight, ray.of[1 + k], sum[i][k]);
      }
  }
};

template <class Method>
struct PackRows {
  PlanarJob job;
  Span<const float> rows;

  __device__ void operator()(Index group, Index view, Index i) const {
    static_cast<typename Method::Element*>(job.packed)[(group * job.views + view) * (job.columns + 2) + i] =
        Method::pack(job, rows, view, group * Method::slices, i - 1);
  }
};

template <class Method>
__device__ SquareView square_view(const PlanarJob& job, const Pose& pose, Vec3 middle, float half_width) {
  BrickView view;
  double depth = 1;
  // The source is well clear of the slice, so what is not clear is far off the detector.
  if (relate(view, depth, pose, job.optics, middle, {half_width + 1, half_width + 1, 0}) != Sight::clear) return {};
  const Shadow shadow = shadow_of(view, false, half_width + 1, 0);
  const float most = fmaxf(-shadow.columns.low, shadow.columns.high);
  const float slope = fmaxf(fabsf(view.a.x) + most * fabsf(view.depth_x), fabsf(view.a.y) + most * fabsf(view.depth_y));
  return {{view.a.x, view.a.y, static_cast<float>(Method::scale(job, pose, depth)), view.a.at},
          view.depth_x,
          view.depth_y,
          slope * shadow.nearness.high,
          static_cast<int>(view.column + 1 - magic_bits)};
}

template <class Method, int N, bool Parallel>
__global__ void __launch_bounds__(brick_threads, 3) planar_kernel(const __grid_constant__ PlanarJob job) {
  __shared__ uint4 memory[brick_threads * sizeof(SquareView) / sizeof(uint4)];
  auto* views = reinterpret_cast<SquareView*>(memory);
  constexpr float half_width = (N * brick_width - 1) / 2.F;
  const int2 corner = make_int2(blockIdx.x * N * brick_width, blockIdx.y * N * brick_width), mine = place_in_brick();
  const Vec3 middle{corner.x + half_width, corner.y + half_width, 0};
  float total[N * N][Method::slices] = {};
  const auto* row =
      static_cast<const typename Method::Element*>(job.packed) + Index{blockIdx.z} * job.views * (job.columns + 2);
  for (int first = 0; first < job.views; first += brick_threads) {
    const int count = min(job.views - first, brick_threads);
    __syncthreads();
    if (threadIdx.x < count)
      views[threadIdx.x] = square_view<Method>(job, job.poses[first + threadIdx.x], middle, half_width);
    __syncthreads();
    float sum[N * N][Method::slices] = {};  // Apart from the total, so that rounding does not build up over many views.
#pragma unroll(N* Method::slices == 1 ? 8 : 2)
    for (int k = 0; k < count; ++k, row += job.columns + 2) {
      const SquareView view = views[k];
      asm("" : "+l"(row));  // Keeps an element's address to one multiply-add.
      const Form depth_of{view.depth_x, view.depth_y, 0, 1};
      float across[N * N], depth[N * N];
#pragma unroll
      for (int i = 0; i < N * N; ++i) {
        const int x = mine.x + i % N * brick_width, y = mine.y + i / N * brick_width;
        const float dx = x - half_width, dy = y - half_width;
        across[i] = view.column(dx, dy);
        depth[i] = depth_of(dx, dy);
      }
      Method::template add<Parallel>(sum, job, view, row, across, depth);
    }
#pragma unroll
    for (int i = 0; i < N * N * Method::slices; ++i) total[i % (N * N)][i / (N * N)] += sum[i % (N * N)][i / (N * N)];
  }
#pragma unroll
  for (int i = 0; i < N * N; ++i) {
    const int x = corner.x + mine.x + i % N * brick_width, y = corner.y + mine.y + i / N * brick_width;
#pragma unroll
    for (int k = 0; k < Method::slices; ++k)
      if (const Index z = blockIdx.z * Method::slices + k;
          z < job.slices.images && y < job.slices.rows && x < job.slices.columns)
        job.slices(z, y, x) = total[i][k] + (job.add ? job.slices(z, y, x) : 0);
  }
}

template <class Method>
class PlanarBackprojection final : public Backprojection {
 public:
  PlanarBackprojection(CudaQueue& queue, const Scene& scene, Index views, Index scratch_bytes)
      : batch_(std::clamp<Index>(scratch_bytes / (Index{sizeof(float2)} * (scene.columns + 2)), 1, views)),
        rays_(queue, scene),
        packed_(queue.allocate({batch_, scene.columns + 2, 2}, DType::float32)),
        job_{.columns = static_cast<int>(scene.columns),
             .optics = scene.optics,
             .voxel = scene.voxel,
             .single_fan = scene.single_fan} {}

  void run(Queue& queue, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    if (fills(native(queue).card(),
              ceil_div(volume.shape[2], 2 * brick_width) * ceil_div(volume.shape[1], 2 * brick_width)))
      gather<Method, 2>(native(queue), packed_, projections, views, volume, write);
    else
      gather<Method, 1>(native(queue), packed_, projections, views, volume, write);
  }

  void run_stack(Queue& queue, ConstArrayView rows, Range views, ArrayView slices, Write write) override {
    using Stacked = Method::Stacked;
    if (slices.shape[0] < 4) return Backprojection::run_stack(queue, rows, views, slices, write);
    for (const Range part : equal_parts(slices.shape[0], UINT16_MAX)) {
      const Index lines = ceil_div(part.size(), Stacked::slices) * std::min(batch_, views.size());
      const Array packed =
          native(queue).allocate_bytes(lines * (job_.columns + 2) * Index{sizeof(typename Stacked::Element)});
      gather<Stacked, 1>(native(queue), packed, rows.part(1, part), views, slices.part(0, part), write);
    }
  }

 private:
  template <class Used, int N>
  void gather(CudaQueue& queue, const Array& packed, ConstArrayView rows, Range views, ArrayView slices,
              Write write) const {
    const dim3 blocks(ceil_div(slices.shape[2], N * brick_width), ceil_div(slices.shape[1], N * brick_width),
                      ceil_div(slices.shape[0], Used::slices));
    PlanarJob job = job_;
    job.packed = packed.data;
    job.slices = slices;
    for (const Range batch : equal_parts(views.size(), batch_)) {
      job.poses = rays_.from(views.begin + batch.begin).poses;
      job.views = static_cast<int>(batch.size());
      job.add = write == Write::add || batch.begin > 0;
      map(queue, {blocks.z, job.views, job.columns + 2}, PackRows<Used>{job, rows.part(0, batch)});
      launch(queue, job.optics == Optics::parallel ? planar_kernel<Used, N, true> : planar_kernel<Used, N, false>,
             {blocks, brick_threads}, job);
    }
  }

  Index batch_;
  DeviceRays rays_;
  Array packed_;
  PlanarJob job_;
};

/// The most columns that a step along x or y crosses, on the slice or within `rim` voxels of it.
double columns_per_voxel(const Scene& scene, double rim) {
  double most = 0;
  for (const Pose& pose : scene.poses) {
    const Vec3 to_d = scene.optics == Optics::parallel ? Vec3{} : pose.to_d;
    const double nearest = depths_of(scene, pose, rim).low;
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
  if (!is_planar(scene) || scene.kind == SceneClass::general || scene.optics == Optics::arc ||
      scene.volume[1] > UINT16_MAX || columns_per_voxel(scene, 4 * brick_width) > 8)
    return nullptr;
  const auto plan = [&]<class Method>(Method) -> std::unique_ptr<Backprojection> {
    return std::make_unique<PlanarBackprojection<Method>>(queue, scene, views, scratch_bytes);
  };
  if (kind != Sampling::Kind::joseph) return plan(VoxelDriven<>{});
  const double taps = 2 * columns_per_voxel(scene, 1) - 1e-7;
  return taps <= 2 ? plan(JosephAdjoint<2>{}) : taps <= 3 ? plan(JosephAdjoint<3>{}) : plan(JosephAdjoint<0>{});
}

}  // namespace voxray::cuda
