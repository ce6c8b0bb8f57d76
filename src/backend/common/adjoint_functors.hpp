// The transposes of the steps of `fbp`. Each is a gather, so it needs no atomics and gives the same bits on every run.
#pragma once

#include "backend/common/fbp_functors.hpp"
#include "backend/common/plain_projection.hpp"

namespace voxray {

/// Holds the voxels that land within one pixel of a pixel.
class Pyramid {
 public:
  /// It is cut into planes across `axis`.
  VOXRAY_HD Pyramid(const Pose& pose, Optics optics, double row, double column, int axis) {
    const double ahead = ray_through(pose, optics, row, column).along[axis];
    // An arc's rows are cones, which bulge past the planes through their corners.
    const double bulge = optics == Optics::arc ? 0.5 / (pose.arc_pitch * pose.arc_pitch) : 0;
    // Where slices land exactly on rows, this leaves out the two neighbours, which have no share.
    const double reach = 1 - 1e-11 + bulge * (std::fabs(row - pose.row0) + 1);
    for (int n = 0; n < 4; ++n) {
      const Ray edge = ray_through(pose, optics, row + (n & 1 ? reach : -reach), column + (n & 2 ? 1 : -1));
      const Vec3 slope = edge.along / edge.along[axis];
      edges_[n] = {edge.from - edge.from[axis] * slope, slope};
      crosses_ = crosses_ && edge.along[axis] * ahead > 0;
    }
  }

  /// Its voxels in one plane, among the `size` along another axis.
  VOXRAY_HD Range section(double plane, int across, Index size) const {
    if (!crosses_) return {0, size};
    Interval bounds;
    for (const Ray& edge : edges_) bounds.include(edge.from[across] + plane * edge.along[across]);
    return plain::pixels_in(bounds, size);
  }

 private:
  Ray edges_[4];         ///< Each from plane 0, and stepping one plane.
  bool crosses_ = true;  ///< Otherwise its section is unbounded.
};

/// The transpose of plain::Backproject. One call for each pixel, which visits its Pyramid plane by plane.
template <class T>
struct BackprojectAdjoint {
  Span<const T> volume;
  Span<T> projections;
  plain::Rays rays;
  bool single_fan = false, add = false;

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const Pose& pose = rays.poses[view];
    const int axis = major_axis(ray_through(pose, rays.optics, row, column).along);
    const Pyramid around(pose, rays.optics, row, column, axis);
    const Index planes = axis == 0 ? volume.columns : axis == 1 ? volume.rows : volume.images;
    double sum = 0;
    for (Index plane = 0; plane < planes; ++plane) {
      const auto section = [&](int across, Index size) {
        return across == axis ? Range{plane, plane + 1} : around.section(plane, across, size);
      };
      const Range xs = section(0, volume.columns), ys = section(1, volume.rows), zs = section(2, volume.images);
      for (Index z = zs.begin; z < zs.end; ++z)
        for (Index y = ys.begin; y < ys.end; ++y)
          for (Index x = xs.begin; x < xs.end; ++x) {
            const Spot spot = spot_of(pose, rays.optics, plain::point_at(z, y, x));
            const double share = plain::hat(spot.row - row) * plain::hat(spot.column - column);
            if (share == 0 || spot.depth <= 0) continue;
            sum += share * volume(z, y, x) / (single_fan ? spot.depth : spot.depth * spot.depth);
          }
    }
    plain::write(projections(view, row, column), pose.weight * sum, add);
  }
};

/// The same for an upright scene, where a line of voxels along z lands on one column in equal steps. One call sums
/// `length` rows of a column, so that it works out each line's place once for them all. Its rows are `interleave`
/// apart, and the calls beside it take those between, so that GPU threads read neighbouring voxels.
/// With `stacked`, the scene has one slice and one row, and each row takes the voxel of the same number in the line.
template <class T>
struct UprightBackprojectAdjoint {
  static constexpr int length = 16, half = length / 2;

  Span<const T> lines;  ///< [y][x][z], with a zero after each line; in a stack, with whole calls' worth of voxels.
  Index first_y = 0;
  Span<T> projections;
  plain::Rays rays;
  int interleave = 1;
  bool single_fan = false, add = false, stacked = false;

  Shape extent() const {
    return {projections.images, ceil_div(projections.rows, length * interleave), projections.columns * interleave};
  }

  VOXRAY_HD void operator()(Index view, Index block, Index i) const {
    const int column = static_cast<int>(i) / interleave;
    const int first_row = static_cast<int>(block) * length * interleave + static_cast<int>(i) % interleave;
    Pose pose = rays.poses[view];
    pose.origin.y -= static_cast<double>(first_y);
    const Vec3 ray = ray_through(pose, rays.optics, pose.row0, column).along;
    T sums[length]{};
    if (std::fabs(ray.x) > std::fabs(ray.y))
      add_planes<0>(pose, column, first_row, sums);
    else
      add_planes<1>(pose, column, first_row, sums);
    for (int n = 0; n < length; ++n)
      if (const int row = first_row + n * interleave; row < projections.rows)
        plain::write(projections(view, row, column), pose.weight * sums[n], add);
  }

  template <int axis>
  VOXRAY_HD void add_planes(const Pose& pose, int column, int first_row, T (&sums)[length]) const {
    const Pyramid around(pose, rays.optics, pose.row0, column, axis);
    const double middle_row = first_row + half * interleave, per_b = 1 / pose.to_b.z;
    for (int plane = 0; plane < (axis == 0 ? lines.rows : lines.images); ++plane) {
      const Range sides = around.section(plane, 1 - axis, axis == 0 ? lines.images : lines.rows);
      for (int side = static_cast<int>(sides.begin); side < sides.end; ++side) {
        const int x = axis == 0 ? plane : side, y = axis == 0 ? side : plane;
        const Spot spot = spot_of(pose, rays.optics, {static_cast<double>(x), static_cast<double>(y), 0});
        const auto share = static_cast<T>(plain::hat(spot.column - column)), depth = static_cast<T>(spot.depth);
        if (share == 0 || depth <= 0) continue;
        const T weight = share / (single_fan ? depth : depth * depth);
        const double z_per_row = spot.depth * per_b;
        if (stacked)
          add_stack(&lines(y, x, first_row), weight * static_cast<T>(plain::hat(spot.row)), sums);
        else
          add_line(&lines(y, x, 0), (middle_row - spot.row) * z_per_row, static_cast<T>(z_per_row), weight, sums);
      }
    }
  }

  VOXRAY_HD void add_stack(const T* voxels, T weight, T (&sums)[length]) const {
    for (int n = 0; n < length; ++n) sums[n] += weight * voxels[n * interleave];
  }

  /// The middle one of the rows lies at `z`. Each takes the voxels within one row of it.
  VOXRAY_HD void add_line(const T* line, double z, T z_per_row, T weight, T (&sums)[length]) const {
    const T reach = std::fabs(z_per_row), per_z = 1 / reach, step = z_per_row * static_cast<T>(interleave);
    const auto zero = static_cast<unsigned>(lines.columns - 1);
    if (std::fabs(z - zero / 2.0) > zero / 2.0 + 1 + (half + 1) * std::fabs(step)) return;
    const double whole = std::floor(z);
    unsigned voxel[length];
    T rows_off[length];
    for (int n = 0; n < length; ++n) {
      const T at = static_cast<T>(z - whole) + static_cast<T>(n - half) * step, below = std::floor(at - reach);
      voxel[n] = static_cast<int>(whole) + static_cast<int>(below);
      rows_off[n] = (below - at) * per_z;
    }
    for (int tap = 1; static_cast<T>(tap) < 2 * reach + 1; ++tap)
      for (int n = 0; n < length; ++n) {
        const T share = weight - weight * std::fabs(rows_off[n] + static_cast<T>(tap) * per_z);
        ++voxel[n];
        sums[n] += (share > 0 ? share : 0) * line[static_cast<int>(voxel[n] < zero ? voxel[n] : zero)];
      }
  }
};

/// The transpose of ContinueImages. One call for each pixel of the image.
template <class T>
struct ContinueImagesAdjoint {
  Span<const T> continued;
  Continuation rows, columns;
  Span<T> out;

  struct Copies {
    Index begin, end, step;
  };

  /// The pixels, among `count`, that show `pixel`.
  VOXRAY_HD static Copies copies(const Continuation& axis, Index pixel, Index count) {
    const Index own = pixel - axis.first;
    if (axis.wrap) return {own % axis.size, count, axis.size};
    return {pixel == 0 ? 0 : own, pixel == axis.size - 1 ? count : own + 1, 1};
  }

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const Copies down = copies(rows, row, continued.rows), along = copies(columns, column, continued.columns);
    T sum = 0;
    for (Index j = down.begin; j < down.end; j += down.step)
      for (Index i = along.begin; i < along.end; i += along.step) sum += continued(view, j, i);
    out(view, row, column) = sum;
  }
};

/// The transposes of PadRows with the usual fall, and of the weights of WeighPixels. One call for each pixel of the
/// levelled detector.
template <class T>
struct UnpadAndWeigh {
  Span<const T> padded, weights;
  const Obliquity<T>* obliquities;
  Span<T> out;
  RowLayout layout;
  T per_column = 0;
  bool padding = true;

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const auto weighed = [&](int place) { return padded(view, row, place) * weights(view, 0, place); };
    const int own = layout.lead + static_cast<int>(column);
    T sum = weighed(own);
    for (int side = -1; padding && side <= 1; side += 2) {
      if (column != (side < 0 ? 0 : layout.columns - 1)) continue;
      for (int past = 1;; ++past) {
        const int place = own + side * past + (own + side * past < 0 ? layout.period : 0);
        const T share = RowEnd<T>{1}.at(static_cast<T>(past) * per_column);
        if (share == 0) break;
        sum += share * weighed(place);
      }
    }
    out(view, row, column) = sum * obliquities[view](row, column);
  }
};

/// A view's two detectors, in mm.
struct Levelling {
  Pose real, level;
  Footprint covered;  ///< Bounds on where the levelled pixels lie, in the real ones.
};

/// The transpose of the resampling of WeighPixels. One call for each real pixel.
template <class T>
struct ResampleAdjoint {
  Span<const T> level;
  const Warp<T>* warps;
  const Levelling* levellings;
  Optics optics;
  Span<T> out;

  /// Where a sample must lie to have a tap on `pixel`. The ends continue, so they take every tap beyond them.
  VOXRAY_HD static Interval catchment(Index pixel, Index size, Interval covered) {
    return {pixel == 0 ? covered.low : std::fmax(pixel - 2.0, covered.low),
            pixel == size - 1 ? covered.high : std::fmin(pixel + 2.0, covered.high)};
  }

  /// The same, on the levelled detector.
  VOXRAY_HD Footprint sources(const Levelling& view, Index row, Index column) const {
    const Interval rows = catchment(row, out.rows, view.covered.rows);
    const Interval columns = catchment(column, out.columns, view.covered.columns);
    if (rows.low > rows.high || columns.low > columns.high) return {};
    Footprint found;
    const int parts = optics == Optics::arc ? 2 : 1;
    for (int j = 0; j <= parts; ++j)
      for (int i = 0; i <= parts; ++i) {
        const Ray ray = ray_through(view.real, optics, rows.low + (rows.high - rows.low) * j / parts,
                                    columns.low + (columns.high - columns.low) * i / parts);
        const Spot spot = spot_of(view.level, optics, ray.from + ray.along);
        if (spot.depth <= 0) return {{-HUGE_VAL, HUGE_VAL}, {-HUGE_VAL, HUGE_VAL}};
        const double bend = optics == Optics::arc ? 1 : 0;
        for (int side = -1; side <= 1; side += 2) {
          found.rows.include(spot.row + side * bend);
          found.columns.include(spot.column + side * bend);
        }
      }
    return found;
  }

  /// The weight of `pixel` in a sample at `from + move`.
  VOXRAY_HD static T weight_of(Index pixel, Index size, int from, T move) {
    if (pixel > 0 && pixel < size - 1) return cubic(move - static_cast<T>(static_cast<int>(pixel) - from));
    const CubicTaps<T> taps(from, move, static_cast<int>(size));
    T sum = 0;
    for (int n = 0; n < 4; ++n) sum += taps.at[n] == pixel ? taps.weight[n] : 0;
    return sum;
  }

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const Footprint near = sources(levellings[view], row, column);
    const Range rows = plain::pixels_in(near.rows, level.rows), columns = plain::pixels_in(near.columns, level.columns);
    const Warp<T> warp = warps[view];
    T sum = 0;
    for (int j = rows.begin; j < rows.end; ++j)
      for (int i = columns.begin; i < columns.end; ++i) {
        const auto move = warp(j, i);
        sum += weight_of(row, out.rows, j, move.rows) * weight_of(column, out.columns, i, move.columns) *
               level(view, j, i);
      }
    out(view, row, column) = sum;
  }
};

template <class T>
using AdjointMaps = FunctorList<BackprojectAdjoint<T>, UprightBackprojectAdjoint<T>, ContinueImagesAdjoint<T>,
                                UnpadAndWeigh<T>, ResampleAdjoint<T>>;

inline constexpr auto adjoint_maps = AdjointMaps<float>{} + AdjointMaps<double>{};

}  // namespace voxray
