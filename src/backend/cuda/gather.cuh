// The transpose of column.cuh's loop, as a gather. A thread's sums lie along a line of elements in equal steps, and
// each takes the elements that are within one step of it. The names are those of Joseph's adjoint, where the sums are
// voxels and the elements are the rows of a detector column.
#pragma once

#include "backend/cuda/split.cuh"
#include "backend/cuda/twins.cuh"

namespace voxray::cuda {

/// `Line` has `after(n)`, the same line from `n` rows on, and `at(n)`, the value there. A `Split::whole` may be that
/// `n`.
template <class Line>
struct Crossing {
  Line line;
  float middle;        ///< The row at the middle of the sums.
  float step;          ///< Rows per voxel.
  float weight;        ///< From the distance across, from 0 to 1.
  float fall_per_row;  ///< A ray's weight is `weight - fall_per_row * |row - the voxel's row|`, or zero.
};

/// Runs of L voxels share L + 2 rows, as in column.cuh, and each takes three of them.
template <int L, class Value, int Z, class Line>
__device__ void gather_runs(Value (&sum)[Z], const Crossing<Line>& column) {
  constexpr float mid = (L - 1) / 2.F, half = (Z - 1) / 2.F;
  const float fall = column.fall_per_row, beside = column.weight - fall, drift = (column.step - 1) * fall;
#pragma unroll
  for (int first = 0; first < Z; first += L) {
    const Split row = split_nearest(fmaf(column.step, first + mid - half, column.middle - mid));
    const Line rows = column.line.after(row.whole);
    Value below = rows.at(-1), here = rows.at(0);
#pragma unroll
    for (int i = 0; i < L; ++i) {
      const Value above = rows.at(i + 1);
      const float t = fmaf(drift, i - mid, row.rest * fall);
      Value& voxel = sum[first + i];
      voxel = multiply_add(__saturatef(beside - t), below, voxel);
      voxel = multiply_add(__saturatef(column.weight - fabsf(t)), here, voxel);
      voxel = multiply_add(__saturatef(beside + t), above, voxel);
      below = here;
      here = above;
    }
  }
}

/// For any step. The rows between two voxels are shared between those two, so each is read once. This takes `Rows` of
/// them, from `skip` on; `Falling` is for a negative step.
template <int Rows, bool Falling = false, class Value, int Z, class Line>
__device__ void gather_between(Value (&sum)[Z], const Crossing<Line>& column, int skip = 0) {
  const float step = fabsf(column.step), fall = column.fall_per_row;
  const Line line = column.line.after(skip);
  const auto row_of = [&](int i) { return split_down(fmaf(step, i - (Z - 1) / 2.F, column.middle)); };
  const auto voxel = [&](int i) -> Value& { return sum[Falling ? Z - 1 - i : i]; };
  Split lower = row_of(-1);
#pragma unroll
  for (int i = 0; i <= Z; ++i) {
    const Split upper = row_of(i);
    const int count = static_cast<int>(upper.whole - lower.whole) - skip;
    const Line rows = line.after(lower.whole);
    Value total = count > 0 ? rows.at(1) : Value{}, moment{};
#pragma unroll
    for (int j = 1; j < Rows; ++j) {
      const Value value = j < count ? rows.at(j + 1) : Value{};
      total = total + value;
      moment = j == 1 ? value : multiply_add(j, value, moment);
    }
    moment = multiply_add(skip + 1 - lower.rest, total, moment);
    if (i > 0) voxel(i - 1) = multiply_add(-fall, moment, multiply_add(column.weight, total, voxel(i - 1)));
    if (i < Z) voxel(i) = multiply_add(fall, moment, voxel(i));
    lower = upper;
  }
}

/// How a view's columns are gathered.
enum Gather { runs_of_2 = 1, two_rows, three_rows, runs_of_4, many_rows, falling, runs_of_8 };

/// In a run of L the step is within 1 / (L - 1) of one, and three rows hold every ray that comes within a voxel.
__host__ __device__ inline Gather gather_for(float least_step, float greatest_step, int height) {
  if (greatest_step < 0) return falling;
  if (height >= 8 && least_step > 0.858F && greatest_step < 1.11F) return runs_of_8;
  if (height >= 8 && least_step > 0.667F && greatest_step < 1.199F) return runs_of_4;
  if (height >= 2 && greatest_step < 1.332F) return runs_of_2;
  return greatest_step < 1.99F ? two_rows : greatest_step < 2.99F ? three_rows : many_rows;
}

/// Gives the number of rows between two voxels that are done, or zero when all are.
template <class Value, int Z, class Line>
__device__ int gather(Value (&sum)[Z], const Crossing<Line>& column, int how, int skip) {
  constexpr int many = copies_in<Value> * Z > 32 ? 3 : 5;
  if constexpr (Z >= 8) {
    if (how == runs_of_8) return gather_runs<8>(sum, column), 0;
    if (how == runs_of_4) return gather_runs<4>(sum, column), 0;
  }
  if constexpr (Z >= 2)
    if (how == runs_of_2) return gather_runs<2>(sum, column), 0;
  if (how == two_rows) return gather_between<2>(sum, column), 0;
  if (how == three_rows) return gather_between<3>(sum, column), 0;
  if (how == falling)
    gather_between<2, true>(sum, column, skip), skip += 2;
  else
    gather_between<many>(sum, column, skip), skip += many;
  return skip < fabsf(column.step) + 0.01F ? skip : 0;
}

}  // namespace voxray::cuda
