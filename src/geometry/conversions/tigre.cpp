// The order of the steps is that of computeDeltas in TIGRE's projectors.
#include "geometry/conversions/motion.hpp"

namespace voxray {
namespace {

Vec3 xyz(const std::array<double, 3>& zyx) { return {zyx[2], zyx[1], zyx[0]}; }

View view_at(const TigreParameters& tigre, Index i) {
  // Before the Euler angles the source is on +x, columns run along y and rows along z.
  const auto [yaw, pitch, roll] = tigre.rot_detector.of(i);
  const Axes detector = about_z(roll) * about_y(pitch) * about_x(yaw);
  const auto [up, across] = tigre.off_detector.of(i);
  const View at_rest{{tigre.mode == Beam::cone ? tigre.dso.of(i) : -1, 0, 0},
                     {tigre.dso.of(i) - tigre.dsd.of(i), across, up},
                     tigre.d_detector[1] * detector.y,
                     tigre.d_detector[0] * detector.z};

  // The first view's offset of the volume is the grid's centre; any change from it moves the scanner the other way.
  const auto [alpha, theta, psi] = tigre.angles[i];
  const Vec3 volume_motion = xyz(tigre.off_origin.of(i)) - xyz(tigre.off_origin.of(0));
  return moved(at_rest, tigre.mode,
               {about_z(alpha) * about_y(theta) * about_z(psi), tigre.cor.of(i) * about_z(alpha).y - volume_motion});
}

}  // namespace

Setup from_tigre(const TigreParameters& tigre) {
  const Index count = std::ssize(tigre.angles);
  require_view_count("the number of angles", count);
  require_one_or_each("DSD", std::ssize(tigre.dsd), count);
  require_one_or_each("DSO", std::ssize(tigre.dso), count);
  require_one_or_each("offOrigin", std::ssize(tigre.off_origin), count);
  require_one_or_each("offDetector", std::ssize(tigre.off_detector), count);
  require_one_or_each("rotDetector", std::ssize(tigre.rot_detector), count);
  require_one_or_each("COR", std::ssize(tigre.cor), count);
  std::vector<View> views(count);
  for (Index i = 0; i < count; ++i) {
    require(tigre.mode == Beam::parallel || (tigre.dso.of(i) > 0 && tigre.dsd.of(i) > 0),
            "DSO and DSD must be positive, got {} and {}", tigre.dso.of(i), tigre.dsd.of(i));
    views[i] = view_at(tigre, i);
  }
  return {Geometry::from_vectors(std::move(views), tigre.n_detector, tigre.mode),
          Grid(tigre.n_voxel, tigre.d_voxel, tigre.off_origin.of(0))};
}

}  // namespace voxray
