// Back-projection of stacked scenes on tensor cores. Every slice has the same weights, so a tile of 4 x 4 voxels is a
// matrix product: weights (16 voxels x 8 bins of each of two views) times samples (16 bins x slices). Weights and
// samples are each split into two halves, high and low, and three of the four products keep 18 bits of a
// weight and 21 of a sample.
//
// A block owns 32 x 16 voxels of 64 slices, and a warp owns two tiles.
#include <cuda_fp16.h>

#include <vector>

#include "backend/common/span.hpp"
#include "backend/cuda/brick.cuh"
#include "backend/cuda/elementwise.cuh"
#include "backend/cuda/plans.hpp"

namespace voxray::cuda {
namespace {

constexpr int threads = 512, block_width = 32, block_height = 16, depth = 64, octets = depth / 8;
/// A bin holds, for each octet of slices, a chunk of high halves and a chunk of low ones. In shared memory it takes one
/// chunk more, so that eight bins meet all the banks.
constexpr int bin_chunks = 2 * octets, bin_bytes = (bin_chunks + 1) * chunk_bytes;
constexpr int window_bins = 56, window_bytes = window_bins * bin_bytes;
/// Tensor cores truncate, so their sums move into ordinary floats after this many views.
constexpr int most_views = 192;

struct StackedView {
  double column, per_x, per_y;  ///< Where voxel (x, y) lands.
  float falloff;                ///< A sample's weight is 1 - falloff * its distance in bins, or zero.
  float factor;
};

/// The samples that a slice sees, taken from the rows around it.
struct SliceSamples {
  Span<const float> views;
  const StackedView* table;
  double first_row, rows_per_slice;
  float reach;  ///< In rows.

  __device__ float operator()(Index view, Index slice, Index bin) const {
    const double at = first_row + rows_per_slice * slice, nearest = rint(at);
    const auto offset = static_cast<float>(at - nearest);
    float sum = 0;
    for (int j = __float2int_rd(offset - reach) + 1; j < offset + reach; ++j)
      sum = fmaf(1 - __fdividef(fabsf(j - offset), reach), views.or_zero(view, static_cast<Index>(nearest) + j, bin),
                 sum);
    return sum * table[view].factor;
  }
};

/// The bits of each slice's largest finite magnitude. All calls look at the same few peaks, so each takes many views.
struct FindPeaks {
  static constexpr int views = 32;
  SliceSamples samples;
  unsigned* peaks;

  __device__ void operator()(Index group, Index slice, Index bin) const {
    unsigned most = 0;
#pragma unroll 4
    for (Index view = group * views; view < min((group + 1) * views, samples.views.images); ++view)
      if (const unsigned bits = __float_as_uint(fabsf(samples(view, slice, bin))); bits < 0x7F800000U)
        most = max(most, bits);
    if (most >> 23 > __ldcg(peaks + slice) >> 23) atomicMax(peaks + slice, most);
  }
};

/// A power of two that takes a slice's peak to just below 2^15, or back.
__device__ float scale_for(unsigned peak, bool back) {
  const unsigned exponent = max(peak >> 23, 15U);
  return __uint_as_float((back ? exponent - 14 : 268 - exponent) << 23);
}

struct Halves {
  unsigned high, low;
};

__device__ Halves halves_of(float first, float second) {
  const auto high = [](float value) { return __uint_as_float(__float_as_uint(value) & 0xFFFFE000U); };
  const auto both = [](float a, float b) {
    const __half2 pair = __floats2half2_rn(a, b);
    return reinterpret_cast<const unsigned&>(pair);
  };
  return {both(high(first), high(second)), both(first - high(first), second - high(second))};
}

/// A weight of one, as a subnormal float. The bits of such floats are whole numbers, and so are those of subnormal
/// halves, so weights are split by moving bytes. A weight of one is then `half_one`.
constexpr float subnormal_one = 0x1p-131F, half_one = 0x1p-6F;

__device__ Halves halves_of_weights(float first, float second) {
  const unsigned a = __float_as_uint(first), b = __float_as_uint(second), upper = __byte_perm(a, b, 0x6521);
  const __half2 high = __hmul2(reinterpret_cast<const __half2&>(upper), __float2half2_rn(256));
  return {reinterpret_cast<const unsigned&>(high), __byte_perm(a, b, 0x7430)};
}

/// The packed layout is [slice / depth][view][bin][chunk].
struct PackHalves {
  SliceSamples samples;
  const unsigned* peaks;
  uint4* packed;
  Index slices;

  __device__ void operator()(Index view, Index octet, Index bin) const {
    const auto scaled = [&](int i) {
      const Index slice = 8 * octet + i;
      return slice < slices ? samples(view, slice, bin) * scale_for(peaks[slice], false) : 0.F;
    };
    Halves pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) pairs[i] = halves_of(scaled(2 * i), scaled(2 * i + 1));
    const Index line = (octet / octets * samples.views.images + view) * samples.views.columns + bin;
    uint4* out = packed + line * bin_chunks + octet % octets * 2;
    out[0] = {pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high};
    out[1] = {pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low};
  }
};

struct StackedJob {
  const uint4* packed;
  const StackedView* table;
  const unsigned* peaks;
  int views, bins;
  Tiling tiling;
  Span<float> volume;
  bool add;
  unsigned magic_bits = cuda::magic_bits;
};

/// For bulk copies: a box for each size of window, from `least` bins up.
struct WindowBoxes {
  static constexpr int count = 24;
  int least = 0;
  CUtensorMap of_size[count]{};
};

/// A view as a block sees it.
struct Windows {
  /// per_x, per_y; where the eight bins of a tile at the block's middle would start, in the window; falloff
  float4 placed[most_views];
  int2 bins[most_views];  ///< The first of the window, and how many.
  float scales[depth];    ///< Back from half's range, for each slice.
};

__host__ __device__ double half_window(const StackedView& view) {
  return (block_width - 4) / 2.0 * fabs(view.per_x) + (block_height - 4) / 2.0 * fabs(view.per_y) + 0.01;
}

__device__ void place(Windows& windows, const StackedJob& job, int least, int k, int3 block) {
  const StackedView view = k < job.views ? job.table[k] : StackedView{-1e6, 0, 0, 1, 0};
  const double start = view.column + view.per_x * ((block.x + 0.5) * block_width - 0.5) +
                       view.per_y * ((block.y + 0.5) * block_height - 0.5) - 3;
  const double first = floor(start - half_window(view)), last = floor(start + half_window(view)) + 7;
  windows.placed[k] = {float(view.per_x), float(view.per_y), float(start - first), view.falloff * subnormal_one};
  windows.bins[k] = {static_cast<int>(fmin(fmax(first, -1e6), 2e6)), max(static_cast<int>(last - first) + 1, least)};
}

__device__ void multiply_add([[maybe_unused]] float (&c)[4], [[maybe_unused]] const unsigned (&a)[4],
                             [[maybe_unused]] unsigned b0, [[maybe_unused]] unsigned b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

/// What a lane holds of a tile's weights: two bins, for a voxel and the one two rows on.
struct Lane {
  float x, y;         ///< The voxel, from the tile's middle.
  float bin;          ///< From the first of its bins to the tile's fourth.
  bool loads_second;  ///< Of two views.
};

/// Adds two views to the tile whose middle is (x, y) from the block's. `staged` is this lane's row of the four matrices
/// that a load takes: an octet of both views, then the next octet.
__device__ void add_pair(float (&sum)[octets][4], const float4 (&views)[2], const Lane& lane, unsigned staged, float x,
                         float y) {
  unsigned high[4], low[4], start[2];
#pragma unroll
  for (int v = 0; v < 2; ++v) {
    const float4 view = views[v];
    const Split at = split_down(fmaf(x, view.x, fmaf(y, view.y, view.z)));
    const float near = at.rest + fmaf(lane.x, view.x, fmaf(lane.y, view.y, lane.bin));
    const auto hat = [&](float distance) { return __saturatef(fmaf(-fabsf(distance), view.w, subnormal_one)); };
    start[v] = at.whole;
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const float distance = j == 0 ? near : fmaf(2, view.y, near);
      const Halves weights = halves_of_weights(hat(distance), hat(distance - 1));
      high[2 * v + j] = weights.high;
      low[2 * v + j] = weights.low;
    }
  }
  const unsigned address = staged + (lane.loads_second ? start[1] : start[0]) * bin_bytes;
#pragma unroll
  for (int half = 1; half >= 0; --half)
#pragma unroll
    for (int n = 0; n < octets; n += 2) {
      unsigned b[4];
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                   : "r"(address + (2 * n + half) * chunk_bytes));
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        if (half == 0) multiply_add(sum[n + j], low, b[2 * j], b[2 * j + 1]);
        multiply_add(sum[n + j], high, b[2 * j], b[2 * j + 1]);
      }
    }
}

/// The halves of a warp first trade rows, so that each has one of its two tiles, and a store fills whole sectors.
__device__ void store_tiles(const StackedJob& job, const float (&sum)[2][octets][4], const float* scales, int x, int y,
                            int z) {
  const int lane = threadIdx.x % 32, i = x + lane / 4, first = lane % 4 * 2;
  const int slices = static_cast<int>(job.volume.images) - z - first;
  const int rows = i < job.volume.columns ? static_cast<int>(job.volume.rows) - y : 0;
  float* voxel = &job.volume(z + first, y, i);
#pragma unroll
  for (int n = 0; n < octets; ++n, voxel += 6 * job.volume.image_stride)
#pragma unroll
    for (int c = 0; c < 2; ++c, voxel += job.volume.image_stride) {
      const int rows_here = 8 * n + c < slices ? rows : 0;
      const float scale = scales[first + 8 * n + c];
      const auto store = [&](int row, float value) {
        if (row < rows_here && job.add) atomicAdd(voxel + row * job.volume.row_stride, scale * value);
        if (row < rows_here && !job.add) voxel[row * job.volume.row_stride] = scale * value;
      };
#pragma unroll
      for (int row = 0; row < 4; row += 2) {
        const float left = sum[0][n][c + row], right = sum[1][n][c + row];
        const float traded = __shfl_xor_sync(~0U, lane < 16 ? right : left, 16);
        store(row, lane < 16 ? left : traded);
        store(row + 1, lane < 16 ? traded : right);
      }
    }
}

/// Starts to stage `Batch` views from `first` on, chunk by chunk.
template <int Batch>
__device__ void start_chunks(const StackedJob& job, const Windows& windows, int layer, int first, unsigned room) {
  const int bin = threadIdx.x / bin_chunks;
  const unsigned to = room + bin * bin_bytes + threadIdx.x % bin_chunks * chunk_bytes;
#pragma unroll 1
  for (int k = 0; k < Batch; ++k) {
    const int2 window = windows.bins[first + k];
    const uint4* from =
        job.packed + (Index{layer * job.views + first + k} * job.bins + window.x) * bin_chunks + threadIdx.x;
#pragma unroll
    for (int j = 0; j < window_bins; j += threads / bin_chunks)
      if (bin + j < window.y)
        copy_chunk(to + k * window_bytes + j * bin_bytes, from + j * bin_chunks,
                   static_cast<unsigned>(window.x + bin + j) < job.bins, true);
  }
}

/// `Batch` views are staged while as many are used.
template <int Batch, bool Bulk>
__global__ void __launch_bounds__(threads, 1)
    stacked_kernel(const __grid_constant__ StackedJob job, const __grid_constant__ WindowBoxes boxes) {
  __shared__ Windows windows;
  const int3 block = job.tiling.tile(blockIdx.x);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, x = warp % 4 * 8, y = warp / 4 * 4;
  if (threadIdx.x < most_views) place(windows, job, boxes.least, threadIdx.x, block);
  if (const int slice = block.z * depth + threadIdx.x; threadIdx.x < depth && slice < job.volume.images)
    windows.scales[threadIdx.x] = scale_for(job.peaks[slice], true) / half_one;

  const BulkCopies bulk(Bulk);
  const unsigned rooms = dynamic_shared_memory();
  const auto room = [&](int turn) { return rooms + (turn & 1) * Batch * window_bytes; };
  const auto start = [&](int turn) {
    if constexpr (!Bulk) start_chunks<Batch>(job, windows, block.z, turn * Batch, room(turn));
    // A warp starts the copy of one view.
    if (!Bulk || lane != 0 || warp >= Batch) return;
    if (warp == 0) {
      int bins = 0;
      for (int k = 0; k < Batch; ++k) bins += windows.bins[turn * Batch + k].y;
      bulk.expect(turn, bins * bin_bytes);
    }
    const int2 window = windows.bins[turn * Batch + warp];
    bulk.copy(turn, room(turn) + warp * window_bytes, boxes.of_size[window.y - boxes.least],
              {0, window.x, block.z * job.views + turn * Batch + warp});
  };

  float sum[2][octets][4] = {};
  const unsigned mine =
      opaque((lane % 8 - job.magic_bits) * bin_bytes + lane / 8 % 2 * window_bytes + lane / 16 * 2 * chunk_bytes);
  const Lane weights{opaque(lane / 4 % 4 - 1.5F), opaque(lane < 16 ? -1.5F : -0.5F), opaque(3.F - lane % 4 * 2),
                     opaque(lane & 8U) != 0};
  const float tile_x = uniform(x - (block_width - 4) / 2.F), tile_y = uniform(y - (block_height - 4) / 2.F);
  __syncthreads();
  start(0);
  const unsigned table = address_of(windows.placed);
#pragma unroll 1
  for (int turn = 0; turn * Batch < job.views; ++turn) {
    await_chunks();
    if ((turn + 1) * Batch < job.views) start(turn + 1);
    if constexpr (Bulk) bulk.await(turn);
    // Views past the last are staged as zeros.
#pragma unroll
    for (int k = 0; k < Batch; k += 2) {
      const unsigned placed = table + (turn * Batch + k) * sizeof(float4);
      const float4 views[2] = {read_shared<float4>(placed), read_shared<float4>(placed + sizeof(float4))};
#pragma unroll
      for (int t = 0; t < 2; ++t)
        add_pair(sum[t], views, weights, room(turn) + k * window_bytes + mine, tile_x + 4 * t, tile_y);
    }
  }
  store_tiles(job, sum, windows.scales, block.x * block_width + x, block.y * block_height + y, block.z * depth);
}

constexpr int bulk_batch = 6;
static_assert(most_views % bulk_batch == 0);

constexpr Index shared_bytes(int batch) { return 2 * batch * window_bytes + Index{sizeof(Windows)} + 256; }

class StackedBackprojection final : public Backprojection {
 public:
  StackedBackprojection(CudaQueue& queue, const Scene& scene, std::span<const StackedView> table, float reach,
                        Index batch)
      : batch_(batch),
        table_(upload_bytes(queue, table)),
        peaks_(queue.allocate({1, 1, scene.volume[0]}, DType::uint32)),
        packed_(queue.allocate_bytes(batch * view_bytes(scene))),
        samples_{{}, nullptr, spot_of(scene.poses[0], scene.optics, {}).row, scene.poses[0].to_b.z, reach} {
    if (slices_lie_on_rows(scene)) samples_ = {{}, nullptr, std::rint(samples_.first_row), 1, 1};
    const Limits limits = queue.card().limits;
    if (limits.copies != Copies::bulk || limits.shared_memory < shared_bytes(bulk_batch)) return;
    kernel_ = stacked_kernel<bulk_batch, true>;
    staged_ = bulk_batch;
    double widest = 0;
    for (const StackedView& view : table) widest = std::max(widest, 2 * half_window(view) + 9);
    boxes_.least = std::max(static_cast<int>(widest) + 1 - WindowBoxes::count, 8);
    const Packed packed{static_cast<const uint4*>(packed_.data), scene.columns * bin_chunks, bin_chunks,
                        static_cast<int>(scene.columns), bin_chunks};
    const Current current(queue.card().ordinal);
    for (int i = 0; i < WindowBoxes::count; ++i)
      boxes_.of_size[i] = box_of(packed, ceil_div(scene.volume[0], depth) * batch, boxes_.least + i, bin_chunks + 1);
  }

  static Index view_bytes(const Scene& scene) {
    return ceil_div(scene.volume[0], depth) * scene.columns * bin_chunks * chunk_bytes;
  }

  void run(Queue& any, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    CudaQueue& queue = native(any);
    const auto [slices, height, width] = volume.shape;
    const Index bins = projections.shape[2];
    const Tiling tiling{unsigned(ceil_div(width, block_width)), unsigned(ceil_div(height, block_height)),
                        unsigned(ceil_div(slices, depth))};
    auto* packed = static_cast<uint4*>(packed_.data);
    auto* peaks = peaks_.as<unsigned>();
    // A turn that is only partly filled takes as long as any.
    for (const Range batch : split({0, views.size()}, even_size(views.size(), batch_, staged_))) {
      SliceSamples samples = samples_;
      samples.views = projections.part(0, batch);
      samples.table = static_cast<const StackedView*>(table_.data) + views.begin + batch.begin;
      fill(queue, peaks_, 0);
      map(queue, {ceil_div(batch.size(), FindPeaks::views), slices, bins}, FindPeaks{samples, peaks});
      map(queue, {batch.size(), Index{tiling.z} * octets, bins}, PackHalves{samples, peaks, packed, slices});
      const StackedJob job{packed,    samples.table, peaks,  int(batch.size()),
                           int(bins), tiling,        volume, write == Write::add || batch.begin > 0};
      launch(queue, kernel_, {tiling.count(), threads, 2 * staged_ * window_bytes}, job, boxes_);
    }
  }

 private:
  Index batch_;
  Array table_, peaks_, packed_;
  SliceSamples samples_;
  int staged_ = 2;
  void (*kernel_)(StackedJob, WindowBoxes) = stacked_kernel<2, false>;
  WindowBoxes boxes_;
};

}  // namespace

std::unique_ptr<Backprojection> stacked_tiles(CudaQueue& queue, const Scene& scene, Sampling::Kind kind, Index views,
                                              Index scratch_bytes) {
  const Limits limits = queue.card().limits;
  const Index room = scratch_bytes / StackedBackprojection::view_bytes(scene);
  if (scene.kind != SceneClass::stacked || scene.volume[0] < depth / 4 || room < std::min<Index>(views, 16) ||
      limits.copies == Copies::plain || limits.shared_memory < shared_bytes(2))
    return nullptr;
  const bool joseph = kind == Sampling::Kind::joseph;
  std::vector<StackedView> table;
  for (const Pose& pose : scene.poses) {
    const double x = std::abs(pose.to_a.x), y = std::abs(pose.to_a.y), reach = joseph ? std::max(x, y) : 1;
    const double factor = joseph ? norm(pose.w * scene.voxel) / std::abs(pose.w[major_axis(pose.w)]) : pose.weight;
    table.push_back(
        {spot_of(pose, scene.optics, {}).column, pose.to_a.x, pose.to_a.y, float(1 / reach), float(factor)});
    if (3 * (x + y) + 2 * reach > 8 || 2 * half_window(table.back()) + 9 > window_bins || reach < 0.2) return nullptr;
  }
  const double row_reach = joseph ? std::abs(scene.poses[0].to_b.z) : 1;
  if (row_reach > 16) return nullptr;
  return std::make_unique<StackedBackprojection>(queue, scene, table, static_cast<float>(row_reach),
                                                 std::min({room, views, Index{most_views}}));
}

}  // namespace voxray::cuda
