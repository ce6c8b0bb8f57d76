// A brick of voxels, and one view as that brick sees it: in floats that count from the brick's own middle and the pixel
// under it, worked out in double, so that neither a large volume nor a high magnification costs any accuracy.
#pragma once

#include "backend/cuda/column.cuh"
#include "geometry/pose.hpp"

namespace voxray::cuda {

inline constexpr int brick_width = 16, brick_threads = brick_width * brick_width;
inline constexpr float brick_half_width = (brick_width - 1) / 2.F;

/// A thread's (x, y). Half a warp is a square of 4 x 4, which casts the narrowest shadow, and so meets the fewest
/// banks.
__device__ inline int2 place_in_brick() {
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  return {warp % 2 * 8 + lane / 16 * 4 + lane % 4, warp / 2 * 4 + lane / 4 % 4};
}

/// Numbers the tiles of a volume so that those in flight together form a square, and read the same parts of a view.
struct Tiling {
  static constexpr unsigned strip = 16;
  unsigned x = 0, y = 0, z = 0;

  unsigned count() const { return x * y * z; }

  /// Tiles from the ends and the middle of each axis.
  static constexpr int samples = 27;
  int3 sample(int i) const {
    return make_int3((x - 1) * (i % 3) / 2, (y - 1) * (i / 3 % 3) / 2, (z - 1) * (i / 9) / 2);
  }

  __device__ int3 tile(unsigned index) const {
    const unsigned in_layer = index % (x * y), left = in_layer / (strip * y) * strip;
    const unsigned in_strip = in_layer - left * y, width = min(strip, x - left);
    return make_int3(left + in_strip % width, in_strip / width, index / (x * y));
  }
};

/// A linear function of the offset from the brick's middle.
struct alignas(16) Form {
  float x = 0, y = 0, z = 0, at = 0;

  __host__ __device__ float operator()(float dx, float dy) const {
    return product_plus(x, dx, product_plus(y, dy, at));
  }
  __host__ __device__ float operator()(float dx, float dy, float dz) const {
    return product_plus(z, dz, (*this)(dx, dy));
  }
};

/// Where an offset lands, counted from the view's `row` and `column`.
struct Landing {
  float row, column;
  float nearness;  ///< The depth of the brick's middle over the offset's.
};

struct Bounds {
  float low = HUGE_VALF, high = -HUGE_VALF;

  __host__ __device__ void include(float value) {
#ifdef __CUDA_ARCH__
    low = fminf(low, value), high = fmaxf(high, value);
#else
    low = value < low ? value : low, high = value > high ? value : high;
#endif
  }
  __host__ __device__ void widen(float by) { low -= by, high += by; }
};

struct BrickView {
  Form a, b;  ///< Over the depth, these give the column and the row.
  float depth_x = 0, depth_y = 0, depth_z = 0;
  float scale = 0;  ///< Its meaning is the method's.
  /// The address that the staged element at `row` and `column` would have if both were `magic_bits` less.
  unsigned base = 0;
  unsigned line_bytes = 0;  ///< Zero when nothing is staged.
  int run = 0, lines = 0;
  int row = 0, column = 0;
  /// On an arc: columns per radian, and rows from the source's plane to `row`. Methods for flat detectors alone may
  /// use them freely.
  float arc_pitch = 0, arc_lift = 0;
  Patch patch;

  /// Works out what every thread needs of the patch, once it is known to go to `room`.
  __device__ void locate(unsigned room, int first_column, unsigned element_bytes) {
    line_bytes = patch.chunks * chunk_bytes;
    base = room + (column - first_column - patch.first_line - magic_bits) * line_bytes +
           (row - magic_bits) * element_bytes - patch.first_chunk * chunk_bytes;
    run = patch.run();
  }

  __host__ __device__ float depth(float dx, float dy) const {
    return product_plus(depth_x, dx, product_plus(depth_y, dy, 1.F));
  }
  __host__ __device__ float depth(float dx, float dy, float dz) const {
    return product_plus(depth_z, dz, depth(dx, dy));
  }

  /// The offset is (dx, dy, dz), or (dx, dy).
  template <class... Offset>
  __host__ __device__ Landing land(bool arc, Offset... offset) const {
    const float r = reciprocal(depth(offset...)), flat_row = b(offset...) * r;
    if (!arc) return {flat_row, a(offset...) * r, r};
    // These forms describe the plane that touches the cylinder under the brick's middle.
    const float tangent = Form{a.x, a.y, a.z}(offset...) * r, square = tangent * tangent;
    const float secant = (1 + square) * rsqrtf(1 + square);
    const float shrink = square * reciprocal(1 + square + secant);  // 1 - cosine
    return {flat_row - shrink * (flat_row + arc_lift), product_plus(arc_pitch, atanf(tangent), a.at), r - shrink * r};
  }
};

/// What a box about the brick's middle covers, counted from the view's `row` and `column`.
struct Shadow {
  Bounds rows, columns, nearness;
};

__host__ __device__ inline Shadow shadow_of(const BrickView& view, bool arc, float half_width, float half_height) {
  Shadow shadow;
  for (int corner = 0; corner < 8; ++corner) {
    const float dx = corner & 1 ? half_width : -half_width, dy = corner & 2 ? half_width : -half_width;
    const float dz = corner & 4 ? half_height : -half_height;
    const Landing spot = view.land(arc, dx, dy, dz);
    shadow.columns.include(spot.column);
    shadow.rows.include(spot.row);
    shadow.nearness.include(spot.nearness);
    if (!arc) continue;
    // Between the corners, an arc's rows reach out to those of the touching plane.
    const Landing flat = view.land(false, dx, dy, dz);
    shadow.rows.include(flat.row);
    shadow.nearness.include(flat.nearness);
  }
  constexpr float rounding = 0.01F;
  shadow.rows.widen(rounding);
  shadow.columns.widen(rounding);
  return shadow;
}

enum class Sight {
  clear,
  hidden,    ///< Behind the source.
  too_close  ///< So near the source, or so far off the detector, that floats would not do.
};

/// Fills in all but the view's `scale` and `patch`, for a box that reaches `half` from its middle. Gives the middle's
/// `depth`.
__host__ __device__ inline Sight relate(BrickView& view, double& depth, const Pose& pose, Optics optics, Vec3 middle,
                                        Vec3 half) {
  const auto reach = [&](Vec3 dual) { return fabs(dual.x) * half.x + fabs(dual.y) * half.y + fabs(dual.z) * half.z; };
  const Vec3 offset = middle - pose.origin;
  Vec3 to_a = pose.to_a, to_d = optics == Optics::parallel ? Vec3{} : pose.to_d;
  const double a = dot(to_a, offset), d = optics == Optics::parallel ? 1 : dot(to_d, offset);
  if (d + reach(to_d) <= 0) return Sight::hidden;
  if (d < 2 * reach(to_d)) return Sight::too_close;
  const Spot spot = spot_of(pose, optics, middle);
  depth = spot.depth;
  const double row = rint(spot.row), column = rint(spot.column), inverse = 1 / depth;
  if (optics == Optics::arc) {
    to_a = inverse * (d * pose.to_a - a * pose.to_d);
    to_d = inverse * (d * pose.to_d + a * pose.to_a);
  } else {
    to_a = to_a + (pose.column0 - column) * to_d;
  }
  const Vec3 to_b = pose.to_b + (pose.row0 - row) * to_d;
  constexpr double farthest = 1 << 21;
  if (depth < 2 * reach(to_d) || !(fabs(row) + fabs(column) + (reach(to_a) + reach(to_b)) * inverse < farthest))
    return Sight::too_close;
  const auto form = [&](Vec3 dual, double at) {
    const Vec3 slope = inverse * dual;
    return Form{float(slope.x), float(slope.y), float(slope.z), float(at)};
  };
  const Form slope = form(to_d, 0);
  view = {.a = form(to_a, spot.column - column),
          .b = form(to_b, spot.row - row),
          .depth_x = slope.x,
          .depth_y = slope.y,
          .depth_z = slope.z,
          .row = static_cast<int>(row),
          .column = static_cast<int>(column),
          .arc_pitch = static_cast<float>(pose.arc_pitch),
          .arc_lift = static_cast<float>(row - pose.row0)};
  return Sight::clear;
}

/// Set in `Patch::flags` for a view that only the plain functor can do.
inline constexpr std::uint8_t plain_view = 64;

/// Adds the views with any of the given flags to `height` voxels from `first` up.
template <class Plain>
__device__ __noinline__ void add_plainly(const Plain& plain, const BrickView* views, unsigned flags, int3 first,
                                         int height) {
  for (int k = 0; k < plain.projections.images; ++k) {
    if ((views[k].patch.flags & flags) == 0) continue;
    Plain one = plain;
    one.projections.data += k * plain.projections.image_stride;
    one.projections.images = 1;
    one.rays.poses += k;
    for (int i = 0; i < height; ++i) one(first.z + i, first.y, first.x);
  }
}

}  // namespace voxray::cuda
