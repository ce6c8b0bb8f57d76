// Convolution of float rows in one kernel, where cuFFT needs three and a pass to crop. A block keeps a few rows in
// shared memory, each as complex numbers of half its length. The transform is in place and leaves the frequencies in
// digit-reversed order; the way back takes them so, and nothing is ever sorted.
#include <algorithm>
#include <bit>
#include <numbers>
#include <vector>

#include "backend/common/span.hpp"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/plans.hpp"

namespace voxray::cuda {
namespace {

constexpr int threads = 256, most_passes = 5, points_in_block = 16 * threads;

__device__ float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ float2 operator*(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

template <int N>
struct Roots {
  float2 of[N]{};

  /// exp(-2 pi i k / N), by its series.
  constexpr Roots() {
    for (int k = 0; k < N; ++k) {
      double parts[4] = {}, term = 1;
      for (int n = 0; n < 48; ++n, term *= 2 * std::numbers::pi * k / N / n) parts[n % 4] += term;
      of[k] = {static_cast<float>(parts[0] - parts[2]), static_cast<float>(parts[3] - parts[1])};
    }
  }
};

template <int N>
__device__ void dft(float2 (&z)[N]) {
  constexpr Roots<N> roots;
  float2 out[N];
  if constexpr (N % 2 == 0) {
    float2 even[N / 2], odd[N / 2];
#pragma unroll
    for (int k = 0; k < N / 2; ++k) even[k] = z[2 * k], odd[k] = z[2 * k + 1];
    dft(even), dft(odd);
#pragma unroll
    for (int k = 0; k < N / 2; ++k) {
      const float2 turned = k == 0 ? odd[k] : 4 * k == N ? float2{odd[k].y, -odd[k].x} : odd[k] * roots.of[k];
      out[k] = even[k] + turned, out[k + N / 2] = even[k] - turned;
    }
  } else {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      out[k] = z[0];
#pragma unroll
      for (int n = 1; n < N; ++n) out[k] = out[k] + (k == 0 ? z[n] : z[n] * roots.of[k * n % N]);
    }
  }
#pragma unroll
  for (int k = 0; k < N; ++k) z[k] = out[k];
}

/// Where a point lies in shared memory. The gaps keep threads that are 16 points apart in different banks.
__host__ __device__ int slot(int point) { return point + (point >> 4); }

/// Butterflies whose `radix` points are `1 << shift` apart.
struct Pass {
  int radix, shift;
};

/// By decimation in frequency; or, going `back`, in time.
template <int Radix>
__device__ void butterflies(float2* points, int count, int shift, bool back) {
#pragma unroll 1
  for (int n = threadIdx.x; n < count / Radix; n += threads) {
    const int within = n & ((1 << shift) - 1), first = (n - within) * Radix + within;
    float2 z[Radix];
#pragma unroll
    for (int m = 0; m < Radix; ++m) z[m] = points[slot(first + (m << shift))];
    const auto twiddle = [&] {
      float2 w[Radix];  // Each is a product of few that are exact.
#pragma unroll
      for (int m = 1; m < Radix; ++m) {
        const int factor = m > 4 ? 4 : 1;
        if (m == 1 || m == 4)
          sincospif(ldexpf(within * m, 1 - shift) / -Radix, &w[m].y, &w[m].x);
        else
          w[m] = w[factor] * w[m - factor];
        z[m] = z[m] * w[m];
      }
    };
    if (back && shift > 0) twiddle();
    dft(z);
    if (!back && shift > 0) twiddle();
#pragma unroll
    for (int m = 0; m < Radix; ++m) points[slot(first + (m << shift))] = z[m];
  }
}

/// The gain of a real row's spectrum, as it acts on frequencies k and -k of the complex one. With g and h the gains at
/// k and at the k-th below the highest, and t = pi k / points: Z'(k) = (mean - d sin t) Z(k) + i d cos t conj Z(-k),
/// where mean = (g + h) / 2 and d = (g - h) / 2.
struct alignas(16) Mirror {
  std::uint16_t here, there;
  float own_here, own_there, other;
};

struct RowJob {
  const float2* in;  ///< Contiguous rows.
  Span<float> out;
  const Mirror* mirrors;
  int points, rows_in_block;
  int pass_count = 0;
  Pass passes[most_passes]{};
};

/// The way back is a forward transform with real and imaginary parts exchanged, before and after.
__device__ void amplify(const RowJob& job, float2* points, int rows) {
  const int each = job.points / 2 + 1;
  for (int n = threadIdx.x; n < rows * each; n += threads) {
    const int row = n / each;
    const Mirror mirror = job.mirrors[n - row * each];
    float2 &here = points[slot(row * job.points + mirror.here)], &there = points[slot(row * job.points + mirror.there)];
    const float2 a = here, b = there;
    there = {mirror.own_there * b.y + mirror.other * a.x, mirror.own_there * b.x + mirror.other * a.y};
    here = {mirror.own_here * a.y + mirror.other * b.x, mirror.own_here * a.x + mirror.other * b.y};
  }
}

__global__ void __launch_bounds__(threads, 3) row_kernel(const __grid_constant__ RowJob job) {
  extern __shared__ float2 points[];
  const Index first = Index{blockIdx.x} * job.rows_in_block;
  const int rows = static_cast<int>(min(Index{job.rows_in_block}, job.out.images * job.out.rows - first));
  const int count = rows * job.points;
#pragma unroll 8
  for (int n = threadIdx.x; n < count; n += threads) points[slot(n)] = job.in[first * job.points + n];
#pragma unroll 1
  for (int step = 0; step <= 2 * job.pass_count; ++step) {
    __syncthreads();
    if (step == job.pass_count) {
      amplify(job, points, rows);
      continue;
    }
    const bool back = step > job.pass_count;
    const Pass pass = job.passes[back ? 2 * job.pass_count - step : step];
    switch (pass.radix) {
      case 2: butterflies<2>(points, count, pass.shift, back); break;
      case 3: butterflies<3>(points, count, pass.shift, back); break;
      case 4: butterflies<4>(points, count, pass.shift, back); break;
      case 5: butterflies<5>(points, count, pass.shift, back); break;
      case 8: butterflies<8>(points, count, pass.shift, back); break;
      default: butterflies<16>(points, count, pass.shift, back);
    }
  }
  __syncthreads();
  // Short rows go to a warp each.
  const int width = job.rows_in_block >= threads / 32 ? 32 : threads;
  for (int row = threadIdx.x / width; row < rows; row += threads / width) {
    float* out = &job.out((first + row) / job.out.rows, (first + row) % job.out.rows, 0);
    for (int column = threadIdx.x % width; column < job.out.columns; column += width)
      out[column] = reinterpret_cast<const float*>(points + slot(row * job.points + column / 2))[1 - column % 2];
  }
}

Index shared_bytes(Index points) { return (slot(static_cast<int>(points)) + 1) * Index{sizeof(float2)}; }

class RowConvolution final : public Convolution {
 public:
  RowConvolution(CudaQueue& queue, int points, std::span<const double> response) : job_{.points = points} {
    int shift = std::countr_zero(static_cast<unsigned>(points));
    if (points >> shift > 1) job_.passes[job_.pass_count++] = {points >> shift, shift};
    while (shift > 0) {
      const int bits = (shift - 1) % 4 + 1;
      job_.passes[job_.pass_count++] = {1 << bits, shift -= bits};
    }
    std::vector<Mirror> mirrors;
    for (int k = 0; k <= points / 2; ++k) {
      const double g = response[k] / points, h = response[points - k] / points, t = std::numbers::pi * k / points;
      const double mean = (g + h) / 2, d = (g - h) / 2;
      mirrors.push_back({place_of(k), place_of((points - k) % points), float(mean - d * std::sin(t)),
                         float(mean + d * std::sin(t)), float(d * std::cos(t))});
    }
    std::ranges::sort(mirrors, {}, &Mirror::here);
    mirrors_ = upload_bytes<Mirror>(queue, mirrors);
    job_.mirrors = static_cast<const Mirror*>(mirrors_.data);
  }

  void run(Queue& queue, ArrayView images) override { run_into(queue, images, images); }

  void run_into(Queue& any, ArrayView rows, ArrayView out) override {
    CudaQueue& queue = native(any);
    const Index count = rows.shape[0] * rows.shape[1];
    RowJob job = job_;
    job.in = static_cast<const float2*>(rows.data);
    job.out = out;
    job.rows_in_block = std::max(points_in_block / job.points, 1);
    launch(queue, row_kernel,
           {static_cast<unsigned>(ceil_div(count, job.rows_in_block)), threads,
            shared_bytes(Index{job.rows_in_block} * job.points)},
           job);
  }

 private:
  std::uint16_t place_of(int frequency) const {
    int place = 0;
    for (const Pass& pass : std::span(job_.passes, job_.pass_count)) {
      place += frequency % pass.radix << pass.shift;
      frequency /= pass.radix;
    }
    return static_cast<std::uint16_t>(place);
  }

  RowJob job_;
  Array mirrors_;
};

}  // namespace

std::unique_ptr<Convolution> row_convolution(CudaQueue& queue, Index length, std::span<const double> response) {
  if (length > UINT16_MAX || shared_bytes(length / 2) > shared_memory_each(queue.card(), 1)) return nullptr;
  return std::make_unique<RowConvolution>(queue, static_cast<int>(length / 2), response);
}

}  // namespace voxray::cuda
