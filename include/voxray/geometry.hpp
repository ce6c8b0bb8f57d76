#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "voxray/array.hpp"
#include "voxray/vec.hpp"

namespace voxray {

enum class Beam { cone, parallel };

/// An arc is part of a cylinder about the source, whose axis runs along the row step.
enum class Detector { flat, arc };

/// Rows and columns.
using ImageShape = std::array<Index, 2>;

/// The general form of one view, in mm. These are the twelve numbers of ASTRA's `cone_vec` and `parallel3d_vec`.
struct View {
  Vec3 source;       ///< Parallel beam: the direction of the rays.
  Vec3 center;       ///< The middle of the detector.
  Vec3 column_step;  ///< From one column to the next; on an arc, the tangent at its middle.
  Vec3 row_step;     ///< From one row to the next.

  friend bool operator==(const View&, const View&) = default;
};

/// A scan about the z axis. docs/geometry.md draws the conventions. Fan beam is the cone with one row.
struct Circular {
  std::vector<double> angles_deg;
  ImageShape shape{};
  PerAxis<double, 2> pixel = 1.0;
  double source_to_axis = 0;          ///< Cone beam only.
  double source_to_detector = 0;      ///< Cone beam only.
  std::optional<double> axis_column;  ///< Where the central ray lands; the middle by default.
  std::optional<double> central_row;
  double axis_roll_deg = 0;  ///< Turns the detector in its plane, about the central ray.
  double axis_tilt_deg = 0;  ///< Lifts the beam out of the plane of rotation (laminography).
  double axis_offset = 0;    ///< Moves the axis away from the central ray, in mm towards higher columns.
  Detector detector = Detector::flat;

  friend bool operator==(const Circular&, const Circular&) = default;
};

/// Where the source and every pixel are in each view. An immutable value, cheap to copy.
/// The constructors throw InvalidArgument for anything empty, degenerate or not finite.
class Geometry {
 public:
  static Geometry cone(Circular scan);
  static Geometry parallel(Circular scan);
  static Geometry from_vectors(std::vector<View> views, ImageShape shape, Beam beam,
                               Detector detector = Detector::flat);

  Beam beam() const;
  Detector detector() const;
  /// The shape of the projections: views, rows, columns.
  Shape shape() const;
  Index views() const { return shape()[0]; }
  Index rows() const { return shape()[1]; }
  Index columns() const { return shape()[2]; }
  std::span<const View> vectors() const;
  /// What `cone` or `parallel` was given, with the defaults filled in; empty for free vectors.
  const std::optional<Circular>& circular() const;

  /// The given views, in the given order.
  Geometry select(std::span<const Index> views) const;

  /// Equal when the rays are, however they were described.
  friend bool operator==(const Geometry& a, const Geometry& b);

 private:
  struct Data;
  explicit Geometry(Data data);

  std::shared_ptr<const Data> data_;
};

}  // namespace voxray
