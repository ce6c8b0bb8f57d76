// Follows "RTK 3D circular projection geometry" in RTK's documentation.
#include "geometry/conversions/motion.hpp"

namespace voxray {
namespace {

constexpr Axes ours_from_rtk{.y = {0, 0, 1}, .z = {0, -1, 0}};

Beam beam_of(const RtkProjection& projection) {
  return projection.source_to_detector == 0 ? Beam::parallel : Beam::cone;
}

/// In the frame that turns with the gantry, where the source is on +z.
View gantry_view(const RtkProjection& rtk, const RtkImages& images, double radius) {
  const auto center_along = [&](int axis) {
    return images.origin ? (*images.origin)[axis] + middle(images.shape[axis]) * images.spacing[axis] : 0;
  };
  const double x = center_along(1) + rtk.projection_offset_x, y = center_along(0) + rtk.projection_offset_y;
  const Vec3 column_step{images.spacing[1], 0, 0}, row_step{0, images.spacing[0], 0};
  if (beam_of(rtk) == Beam::parallel) return {{0, 0, -1}, {x, y, 0}, column_step, row_step};

  const Vec3 source{rtk.source_offset_x, rtk.source_offset_y, rtk.source_to_isocenter};
  if (radius == 0) return {source, {x, y, source.z - rtk.source_to_detector}, column_step, row_step};
  require(std::hypot(radius - rtk.source_to_detector, rtk.source_offset_x) <= 1e-6 * radius,
          "a cylindrical detector must be centred on the source, but RadiusCylindricalDetector is {}, "
          "SourceToDetectorDistance is {} and SourceOffsetX is {}",
          radius, rtk.source_to_detector, rtk.source_offset_x);
  const Axes along_arc = about_y(-x / radius);
  return {source, Vec3{0, y, source.z} - radius * along_arc.z, along_arc * column_step, row_step};
}

}  // namespace

Geometry from_rtk(const RtkGeometry& rtk, const RtkImages& images) {
  require_view_count("the number of projections", std::ssize(rtk.projections));
  const Beam beam = beam_of(rtk.projections[0]);
  std::vector<View> views;
  for (const RtkProjection& projection : rtk.projections) {
    require(beam_of(projection) == beam, "of projections 0 and {}, one is a cone beam and one is parallel",
            views.size());
    const Axes gantry = rotation_about({0, 1, 0}, projection.gantry_angle_deg) *
                        rotation_about({1, 0, 0}, projection.out_of_plane_angle_deg) *
                        rotation_about({0, 0, 1}, projection.in_plane_angle_deg);
    const View view = gantry_view(projection, images, rtk.radius_cylindrical_detector);
    views.push_back(moved(view, beam, {ours_from_rtk * gantry}));
  }
  return Geometry::from_vectors(std::move(views), images.shape, beam,
                                rtk.radius_cylindrical_detector == 0 ? Detector::flat : Detector::arc);
}

}  // namespace voxray
