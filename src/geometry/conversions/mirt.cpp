// Follows cbct_back.m: at angle 0 the source is on +y, and s runs along +x.
#include "geometry/conversions/motion.hpp"

namespace voxray {
namespace {

std::vector<double> angles_of(const MirtParameters& mirt) {
  if (!mirt.angles_deg.empty()) return mirt.angles_deg;
  require_view_count("na", mirt.na);
  std::vector<double> angles(mirt.na);
  for (Index i = 0; i < mirt.na; ++i) angles[i] = mirt.orbit_start_deg + mirt.orbit_deg * i / mirt.na;
  return angles;
}

}  // namespace

Setup from_mirt(const MirtParameters& mirt) {
  const Beam beam = std::isinf(mirt.dso) || std::isinf(mirt.dsd) ? Beam::parallel : Beam::cone;
  require(mirt.dso > 0 && (mirt.dsd > 0 || std::isinf(mirt.dso)), "dso and dsd must be positive, got {} and {}",
          mirt.dso, mirt.dsd);
  require(mirt.dfs == 0 || std::isinf(mirt.dfs), "dfs must be 0 (an arc about the source) or infinite (flat), got {}",
          mirt.dfs);
  const std::vector<double> angles = angles_of(mirt);
  require_one_or_each("source_zs", std::ssize(mirt.source_zs), std::ssize(angles));

  // Our voxel pitches are positive, so an axis whose index runs backwards is mirrored.
  const Axes mirror{
      {std::copysign(1, mirt.dx), 0, 0}, {0, std::copysign(1, mirt.dy), 0}, {0, 0, std::copysign(1, mirt.dz)}};
  const View at_rest{{0, beam == Beam::cone ? mirt.dso : -1, 0},
                     {0, beam == Beam::cone ? mirt.dso - mirt.dsd : 0, 0},
                     {mirt.ds, 0, 0},
                     {0, 0, mirt.dt}};
  std::vector<View> views(angles.size());
  for (Index i = 0; i < std::ssize(angles); ++i)
    views[i] = moved(at_rest, beam, {mirror * rotation_about({0, 0, 1}, angles[i]), mirt.source_zs.of(i) * mirror.z});

  const Detector detector = beam == Beam::cone && mirt.dfs == 0 ? Detector::arc : Detector::flat;
  const Geometry centred = Geometry::from_vectors(std::move(views), {mirt.nt, mirt.ns}, beam, detector);
  const Vec3 voxel = mirror * Vec3{mirt.dx, mirt.dy, mirt.dz};
  const Vec3 center = Vec3{} - Vec3{mirt.offset_x, mirt.offset_y, mirt.offset_z} * voxel;
  return {shifted(centred, std::array{Shift{mirt.offset_t, mirt.offset_s}}),
          Grid({mirt.nz, mirt.ny, mirt.nx}, {voxel.z, voxel.y, voxel.x}, {center.z, center.y, center.x})};
}

}  // namespace voxray
