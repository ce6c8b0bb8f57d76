// Geometries made from other geometries, and from the descriptions of other toolkits (see docs/migrating.md).
// A toolkit's parameters keep its names and its units, radians included, so that they can be copied as they are.
#pragma once

#include <array>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray {

/// A turn about the origin, and then a translation in mm.
struct Rigid {
  Axes rotation;  ///< Where x, y and z go: the columns of the rotation matrix.
  Vec3 translation;
};

/// Counter-clockwise when `axis` points at the viewer.
Axes rotation_about(Vec3 axis, double angle_deg);

/// Moves source and detector together, by one motion or by one for each view. To move the object, give the inverse.
Geometry transformed(const Geometry& geometry, std::span<const Rigid> motions);

/// How far an image has drifted towards higher rows and columns, in pixels.
struct Shift {
  double rows = 0, columns = 0;

  friend bool operator==(const Shift&, const Shift&) = default;
};

/// The geometry of images that have drifted, all by one shift or each by its own.
Geometry shifted(const Geometry& geometry, std::span<const Shift> shifts);

/// Source and detector rise along z by `pitch` mm for every 360 degrees, and are level with the origin half-way
/// between the least and the greatest angle.
Geometry helical(const Circular& scan, double pitch, Beam beam = Beam::cone);

/// Takes (x, y, z, 1) in mm to (column, row, 1), up to scale. The beam is parallel if the last row is (0, 0, 0, k).
using ProjectionMatrix = std::array<std::array<double, 4>, 3>;
/// Takes (x, y, 1) to (column, 1), up to scale.
using ProjectionMatrix2d = std::array<std::array<double, 3>, 2>;

/// A matrix does not say how far away the detector is. It is put where its columns are `column_pitch` mm apart, or
/// else through the origin. The origin must lie in front of the source.
Geometry from_matrices(std::span<const ProjectionMatrix> matrices, ImageShape shape,
                       std::optional<double> column_pitch = {});
Geometry from_matrices(std::span<const ProjectionMatrix2d> matrices, Index columns,
                       std::optional<double> column_pitch = {});
/// Scaled so that the third coordinate is the depth in mm, or 1 in a parallel beam. Flat detectors only.
std::vector<ProjectionMatrix> to_matrices(const Geometry& geometry);

/// A geometry with the grid that the other toolkit's volume lies on.
struct Setup {
  Geometry geometry;
  Grid grid;
};

/// One value for all views, or one for each.
template <class T>
struct PerView : std::vector<T> {
  PerView(T all = {}) : std::vector<T>{all} {}
  PerView(std::initializer_list<T> each) : std::vector<T>(each) {}
  PerView(std::vector<T> each) : std::vector<T>(std::move(each)) {}

  T of(Index view) const { return (*this)[this->size() == 1 ? 0 : view]; }
};

/// What `astra.create_proj_geom` returns. Two-dimensional kinds have one row.
struct AstraProjection {
  std::string type;  ///< parallel, fanflat, parallel3d or cone, any of them with `_vec`, or cyl_cone_vec.
  ImageShape shape{1, 0};
  PerAxis<double, 2> spacing = 1.0;  ///< DetectorSpacingY, then DetectorSpacingX or DetectorWidth.
  std::vector<double> angles;
  double origin_source = 0, origin_detector = 0;
  std::vector<double> vectors;  ///< 6, 12 or 13 numbers for each view.
};

/// What `astra.create_vol_geom` returns, in array order. A two-dimensional volume has one slice and `planar` set.
struct AstraVolume {
  Shape shape{1, 0, 0};
  std::optional<std::array<double, 3>> window_min, window_max;  ///< Centred voxels of 1 by default.
  bool planar = false;
};

/// ASTRA's arrays of volumes serve as they are. Its 3-D projections are [row][view][column]: swap the first two axes.
Geometry from_astra(const AstraProjection& projection);
Grid from_astra(const AstraVolume& volume);

/// The fields of TIGRE's Python `Geometry`, whose tuples are in array order: (z, y, x) and (v, u).
struct TigreParameters {
  Beam mode = Beam::cone;
  PerView<double> dsd, dso;
  ImageShape n_detector{};
  PerAxis<double, 2> d_detector = 1.0;
  Shape n_voxel{};
  PerAxis<double, 3> d_voxel = 1.0;
  std::vector<std::array<double, 3>> angles;  ///< Euler angles (ZYZ); a plain scan has only the first.
  PerView<std::array<double, 3>> off_origin;
  PerView<std::array<double, 2>> off_detector;
  PerView<std::array<double, 3>> rot_detector;
  PerView<double> cor;
};

/// TIGRE's Python arrays serve as they are.
Setup from_tigre(const TigreParameters& tigre);

/// The nine numbers of RTK's `AddProjection`.
struct RtkProjection {
  double source_to_isocenter = 0;
  double source_to_detector = 0;  ///< Zero is RTK's parallel beam.
  double gantry_angle_deg = 0;
  double projection_offset_x = 0, projection_offset_y = 0;
  double out_of_plane_angle_deg = 0, in_plane_angle_deg = 0;
  double source_offset_x = 0, source_offset_y = 0;
};

struct RtkGeometry {
  std::vector<RtkProjection> projections;
  double radius_cylindrical_detector = 0;  ///< Zero for a flat one.
};

/// What RTK keeps in the header of the projections, here in array order (row, column).
struct RtkImages {
  ImageShape shape{};
  PerAxis<double, 2> spacing = 1.0;
  std::optional<std::array<double, 2>> origin;  ///< Of pixel (0, 0), in mm; by default the image is centred.
};

/// RTK's XML geometry file.
RtkGeometry read_rtk(const std::filesystem::path& file);
/// RTK turns about y. Its point (x, y, z) is our (x, -z, y).
Geometry from_rtk(const RtkGeometry& rtk, const RtkImages& images);

/// The fields of MIRT's `ct_geom` and `image_geom`.
struct MirtParameters {
  Index ns = 0, nt = 1, na = 0;
  double ds = 1, dt = -1;
  double offset_s = 0, offset_t = 0;  ///< In samples.
  double dso = 0, dsd = 0;            ///< Infinite for a parallel beam.
  double dfs = 0;                     ///< Zero for an arc detector, infinite for a flat one.
  double orbit_deg = 360, orbit_start_deg = 0;
  std::vector<double> angles_deg;  ///< In place of `na` and the orbit.
  PerView<double> source_zs;       ///< The height of the source in a helical scan.
  Index nx = 0, ny = 0, nz = 1;
  double dx = 1, dy = -1, dz = 1;                   ///< Negative where the index runs against the axis.
  double offset_x = 0, offset_y = 0, offset_z = 0;  ///< In voxels.
};

/// MIRT's column-major [ns nt na] and [nx ny nz] arrays are our [view][row][column] and [z][y][x] as they lie.
Setup from_mirt(const MirtParameters& mirt);

/// The values from `start` up to, and without, `stop`.
struct UfoRegion {
  double start = 0, stop = 1, step = 1;
};

/// The properties of UFO's `general-backproject`. Lengths are in detector pixels, and angles in radians.
struct UfoParameters {
  ImageShape shape{};
  Index views = 0;                              ///< May be left out when a parameter has a value for each view.
  double overall_angle = 2 * std::numbers::pi;  ///< Spread over the views, unless `axis_angle_z` has one for each.
  PerAxis<double, 2> pixel = 1.0;               ///< In mm. UFO's unit of length is the pitch of the columns.

  PerView<double> source_position_x, source_position_z;
  PerView<double> source_position_y = -std::numeric_limits<double>::infinity();  ///< Infinite for a parallel beam.
  PerView<double> detector_position_x, detector_position_y, detector_position_z;
  PerView<double> detector_angle_x, detector_angle_y, detector_angle_z;
  PerView<double> axis_angle_x, axis_angle_y, axis_angle_z;
  PerView<double> volume_angle_x, volume_angle_y, volume_angle_z;
  PerView<double> center_position_x, center_position_z;  ///< Counted from the edge of the first pixel.

  /// In pixels as seen at the axis. By default x and y span the detector's width, and z is the one slice at 0.
  std::optional<UfoRegion> x_region, y_region, z_region;

  /// One of the seventeen, with dashes or underscores. Throws InvalidArgument, listing the names, for any other.
  PerView<double>& operator[](std::string_view name);
};

/// The seventeen, with dashes: "source-position-x" and so on. Those with "angle" in the name are angles.
std::vector<std::string_view> ufo_parameter_names();

/// The volume angles of the first view become the grid's axes. UFO's arrays serve as they are.
Setup from_ufo(const UfoParameters& ufo);
/// Parameters that `from_ufo` turns back into this geometry, which must be circular and have a flat detector.
UfoParameters to_ufo(const Geometry& geometry);

}  // namespace voxray
