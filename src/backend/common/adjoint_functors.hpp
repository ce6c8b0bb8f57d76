// The transposes of the steps of `fbp`. Each is a gather, so it needs no atomics and gives the same bits on every run.
#pragma once

#include "backend/common/fbp_functors.hpp"
#include "backend/common/plain_projection.hpp"

namespace voxray {

/// The transpose of plain::Backproject. One call for each pixel, which visits the voxels that land within one pixel of
/// it, plane by plane along its ray.
template <class T>
struct BackprojectAdjoint {
  Span<const T> volume;
  Span<T> projections;
  plain::Rays rays;
  bool single_fan = false, add = false;

  /// The edges of the pyramid that holds those voxels, each from plane 0 and stepping one plane.
  struct Pyramid {
    Ray edges[4];
    bool crosses = true;  ///< Otherwise its section is unbounded.

    VOXRAY_HD Range section(double plane, int axis, Index size) const {
      if (!crosses) return {0, size};
      Interval bounds;
      for (const Ray& edge : edges) bounds.include(edge.from[axis] + plane * edge.along[axis]);
      return plain::pixels_in(bounds, size);
    }
  };

  VOXRAY_HD Pyramid pyramid(const Pose& pose, double row, double column, Vec3 ray, int axis) const {
    // An arc's rows are cones, which bulge past the planes through their corners.
    const double bulge = rays.optics == Optics::arc ? 0.5 / (pose.arc_pitch * pose.arc_pitch) : 0;
    // Where slices land exactly on rows, this leaves out the two neighbours, which have no share.
    const double reach = 1 - 1e-11 + bulge * (std::fabs(row - pose.row0) + 1);
    Pyramid result;
    for (int n = 0; n < 4; ++n) {
      const Ray edge = ray_through(pose, rays.optics, row + (n & 1 ? reach : -reach), column + (n & 2 ? 1 : -1));
      const Vec3 slope = edge.along / edge.along[axis];
      result.edges[n] = {edge.from - edge.from[axis] * slope, slope};
      result.crosses = result.crosses && edge.along[axis] * ray[axis] > 0;
    }
    return result;
  }

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const Pose& pose = rays.poses[view];
    const Vec3 ray = ray_through(pose, rays.optics, row, column).along;
    const int axis = major_axis(ray);
    const Pyramid around = pyramid(pose, row, column, ray, axis);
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

/// The transposes of PadRows, and then of the weights of WeighPixels. One call for each pixel of the levelled detector.
template <class T>
struct UnpadAndWeigh {
  Span<const T> padded;
  const T *from_last, *from_first;
  const Obliquity<T>* obliquities;
  Span<const T> weights;
  Span<T> out;

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const T* line = &padded(view, row, 0);
    T sum = line[column];
    const bool first = column == 0, last = column == out.columns - 1;
    for (Index i = 0; (first || last) && i < padded.columns - out.columns; ++i)
      sum += ((first ? from_first[i] : 0) + (last ? from_last[i] : 0)) * line[out.columns + i];
    out(view, row, column) = sum * weights(view, 0, column) * obliquities[view](row, column);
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

  VOXRAY_HD static T weight_of(Index pixel, const CubicTaps<T>& taps) {
    T sum = 0;
    for (int n = 0; n < 4; ++n) sum += taps.at[n] == pixel ? taps.weight[n] : 0;
    return sum;
  }

  VOXRAY_HD void operator()(Index view, Index row, Index column) const {
    const Footprint near = sources(levellings[view], row, column);
    const Range rows = plain::pixels_in(near.rows, level.rows), columns = plain::pixels_in(near.columns, level.columns);
    T sum = 0;
    for (int j = rows.begin; j < rows.end; ++j)
      for (int i = columns.begin; i < columns.end; ++i) {
        const auto move = warps[view](j, i);
        sum += weight_of(row, {j, move.rows, static_cast<int>(out.rows)}) *
               weight_of(column, {i, move.columns, static_cast<int>(out.columns)}) * level(view, j, i);
      }
    out(view, row, column) = sum;
  }
};

template <class T>
using AdjointMaps = FunctorList<BackprojectAdjoint<T>, ContinueImagesAdjoint<T>, UnpadAndWeigh<T>, ResampleAdjoint<T>>;

inline constexpr auto adjoint_maps = AdjointMaps<float>{} + AdjointMaps<double>{};

}  // namespace voxray
