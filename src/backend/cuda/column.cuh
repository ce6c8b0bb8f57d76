// The inner loop that back-projection and Joseph's projection share in upright scenes: a thread gathers a column of
// bilinear samples that lie at one place across a staged image, in equal steps down it.
#pragma once

#include "backend/cuda/copies.cuh"
#include "backend/cuda/split.cuh"

namespace voxray::cuda {

/// Samples that fall exactly on consecutive rows.
inline constexpr int aligned_run = 0;

/// L samples in a run share L + 2 rows. That holds while the step is within 1 / (L - 1) of one, since sample i then
/// stays within one row of row i. A run of one takes any step.
__host__ __device__ inline int longest_run(float least_step, float greatest_step) {
  const float drift = fmaxf(1 - least_step, greatest_step - 1) + 1e-4F;
  return drift < 1.F / 7 ? 8 : drift < 1.F / 3 ? 4 : 1;
}

/// The rows that samples from `low` to `high` read, in runs of any length.
__host__ __device__ inline Extent rows_read(float low, float high, int from) {
  return {from + static_cast<int>(floorf(low)) - 1, from + static_cast<int>(floorf(high)) + 2};
}

// A Column has `base`, the address of the row whose `Split::whole` would be zero; `row_bytes`; and `at(address, n)`,
// the value `n` rows on from an address, interpolated across.
inline constexpr int longest = 8, most_rows_on = longest + 1;

template <int L, int Z, class Column>
__device__ void add_runs(float (&sum)[Z], const Column& column, float middle, float step, float weight) {
  constexpr float mid = (L - 1) / 2.F, half = (Z - 1) / 2.F;
  const unsigned base = opaque(column.base - column.row_bytes);
#pragma unroll
  for (int first = 0; first < Z; first += L) {
    const Split row = split_nearest(fmaf(step, first + mid - half, middle - mid));
    const unsigned address = base + row.whole * column.row_bytes;
    float here = column.at(address, 1), below = here - column.at(address, 0);
#pragma unroll
    for (int i = 0; i < L; ++i) {
      const float next = column.at(address, i + 2), above = next - here;
      const float up = __saturatef(fmaf(step - 1, i - mid, row.rest));
      const float down = __saturatef(fmaf(step - 1, mid - i, -row.rest));
      sum[first + i] = fmaf(weight, fmaf(up, above, fmaf(-down, below, here)), sum[first + i]);
      here = next;
      below = above;
    }
  }
}

template <int Z, class Column>
__device__ void add_singly(float (&sum)[Z], const Column& column, float middle, float step, float weight) {
#pragma unroll
  for (int i = 0; i < Z; ++i) {
    const Split row = split_down(fmaf(step, i - (Z - 1) / 2.F, middle));
    const unsigned address = column.base + row.whole * column.row_bytes;
    const float here = column.at(address, 0);
    sum[i] = fmaf(weight, fmaf(row.rest, column.at(address, 1) - here, here), sum[i]);
  }
}

template <int Z, class Column>
__device__ void add_aligned(float (&sum)[Z], const Column& column, float middle, float weight) {
  const unsigned row = split_nearest(middle - (Z - 1) / 2.F).whole;
#pragma unroll
  for (int first = 0; first < Z; first += longest) {
    const unsigned address = opaque(column.base + (row + first) * column.row_bytes);
#pragma unroll
    for (int i = 0; i < longest; ++i) sum[first + i] = fmaf(weight, column.at(address, i), sum[first + i]);
  }
}

/// Adds to `sum[i]` the sample at row `middle + (i - (Z - 1) / 2) * step`, times `weight`.
template <int Z, class Column>
__device__ void add_column(float (&sum)[Z], const Column& column, int run, float middle, float step, float weight) {
  if (run == 8)
    add_runs<8>(sum, column, middle, step, weight);
  else if (run == 4)
    add_runs<4>(sum, column, middle, step, weight);
  else if (run == 1)
    add_singly(sum, column, middle, step, weight);
  else
    add_aligned(sum, column, middle, weight);
}

}  // namespace voxray::cuda
