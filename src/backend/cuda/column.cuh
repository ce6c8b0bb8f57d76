// The inner loop that back-projection and Joseph's projection share in upright scenes: a thread gathers a column of
// bilinear samples that lie at one place across a staged image, in equal steps down it.
#pragma once

#include "backend/cuda/copies.cuh"
#include "backend/cuda/split.cuh"
#include "backend/cuda/twins.cuh"

namespace voxray::cuda {

/// While the step is near one row, the samples of a run share their rows: each lies within one row of a row whose place
/// in the run is known at compile time. A run whose step is known to be `wide` or `narrow` can be twice as long as one
/// that may be `either`.
enum class Step { either, wide, narrow };

/// How a column is gathered. `aligned` samples fall exactly on consecutive rows, and `single` ones take any step.
enum Run { aligned, single, either_16, either_4, wide_16, wide_8, wide_4, narrow_16, narrow_8, narrow_4 };

__host__ __device__ inline Run run_for(float least_step, float greatest_step) {
  constexpr float rounding = 1e-4F;
  const float drift = fmaxf(1 - least_step, greatest_step - 1) + rounding;
  if (drift < 1.F / 15) return either_16;
  const bool is_wide = least_step > 1 + rounding;
  if (!is_wide && greatest_step > 1 - rounding) return drift < 1.F / 3 ? either_4 : single;
  if (drift < 1.F / 8) return is_wide ? wide_16 : narrow_16;
  if (drift < 1.F / 4) return is_wide ? wide_8 : narrow_8;
  if (drift < 1.F / 2) return is_wide ? wide_4 : narrow_4;
  return single;
}

/// The rows that samples from `low` to `high` read, in runs of any length.
__host__ __device__ inline Extent rows_read(float low, float high, int from) {
  return {from + static_cast<int>(floorf(low)) - 1, from + static_cast<int>(floorf(high)) + 2};
}

// A Column has `base`, the address of the row whose `Split::whole` would be zero; `row_bytes`; `at(address, n)`, the
// value `n` rows on from an address, interpolated across; and `weighted`, which is false if every weight is one.
inline constexpr int longest = 16, most_rows_on = longest + 2;

/// Adds `weight` times the value that lies `t` rows from `here`, for `t` from -1 to 1.
template <bool Weighted, class Value>
__device__ Value add_near(Value sum, Value below, Value here, Value above, float t, float weight) {
  if constexpr (Weighted) return multiply_add(weight, multiply_add(t, t > 0 ? above - here : here - below, here), sum);
  return multiply_add(fabsf(t), t > 0 ? above : below, multiply_add(1 - fabsf(t), here, sum));
}

template <int L, Step Kind, class Value, int Z, class Column>
__device__ void add_runs(Value (&sum)[Z], const Column& column, float middle, float step, float weight) {
  // Samples are placed from the run's middle. With a known step that is a sample, between `anchor` and the next row.
  constexpr float mid = Kind == Step::either ? (L - 1) / 2.F : L / 2.F, half = (Z - 1) / 2.F;
  constexpr int rows = L + (Kind == Step::either ? 2 : Kind == Step::wide ? 3 : 1), before = Kind != Step::narrow;
  const unsigned base = opaque(column.base - before * column.row_bytes);
#pragma unroll
  for (int first = 0; first < Z; first += L) {
    const float start = fmaf(step, first + mid - half, middle - mid);
    const Split anchor = Kind == Step::either ? split_nearest(start) : split_down(start);
    const unsigned address = base + anchor.whole * column.row_bytes;
    Value value[rows];
#pragma unroll
    for (int j = 0; j < rows; ++j) value[j] = column.at(address, j);
#pragma unroll
    for (int i = 0; i < L; ++i) {
      const bool ahead = Kind == Step::wide ? i > mid : Kind == Step::narrow && i < mid;
      const int j = before + i + ahead;
      Value& out = sum[first + i];
      if (i == mid)
        out = multiply_add(weight, multiply_add(anchor.rest, value[j + 1] - value[j], value[j]), out);
      else
        out = add_near<Column::weighted>(out, value[j - 1], value[j], value[j + 1],
                                         fmaf(step - 1, i - mid, ahead ? anchor.rest - 1 : anchor.rest), weight);
    }
  }
}

template <class Value, int Z, class Column>
__device__ void add_singly(Value (&sum)[Z], const Column& column, float middle, float step, float weight) {
#pragma unroll
  for (int i = 0; i < Z; ++i) {
    const Split row = split_down(fmaf(step, i - (Z - 1) / 2.F, middle));
    const unsigned address = column.base + row.whole * column.row_bytes;
    const Value here = column.at(address, 0);
    sum[i] = multiply_add(weight, multiply_add(row.rest, column.at(address, 1) - here, here), sum[i]);
  }
}

template <class Value, int Z, class Column>
__device__ void add_aligned(Value (&sum)[Z], const Column& column, float middle, float weight) {
  const unsigned row = split_nearest(middle - (Z - 1) / 2.F).whole;
#pragma unroll
  for (int first = 0; first < Z; first += longest) {
    const unsigned address = opaque(column.base + (row + first) * column.row_bytes);
#pragma unroll
    for (int i = 0; i < longest; ++i) sum[first + i] = multiply_add(weight, column.at(address, i), sum[first + i]);
  }
}

/// Adds to `sum[i]` the sample at row `middle + (i - (Z - 1) / 2) * step`, times `weight`.
template <class Value, int Z, class Column>
__device__ void add_column(Value (&sum)[Z], const Column& column, int run, float middle, float step, float weight) {
  switch (run) {
    case aligned: return add_aligned(sum, column, middle, weight);
    case either_16: return add_runs<16, Step::either>(sum, column, middle, step, weight);
    case either_4: return add_runs<4, Step::either>(sum, column, middle, step, weight);
    case wide_16: return add_runs<16, Step::wide>(sum, column, middle, step, weight);
    case wide_8: return add_runs<8, Step::wide>(sum, column, middle, step, weight);
    case wide_4: return add_runs<4, Step::wide>(sum, column, middle, step, weight);
    case narrow_16: return add_runs<16, Step::narrow>(sum, column, middle, step, weight);
    case narrow_8: return add_runs<8, Step::narrow>(sum, column, middle, step, weight);
    case narrow_4: return add_runs<4, Step::narrow>(sum, column, middle, step, weight);
    default: return add_singly(sum, column, middle, step, weight);
  }
}

}  // namespace voxray::cuda
