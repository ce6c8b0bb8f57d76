#include "geometry/circular.hpp"
#include "geometry/conversions/motion.hpp"

namespace voxray {
namespace {

/// The first row of ASTRA's 2-D images is at the greatest y, and ours is at the least.
constexpr Rigid flip_y{.rotation = {.y = {0, -1, 0}}};

Geometry named_geometry(const AstraProjection& astra, Beam beam, bool planar) {
  Circular scan{.shape = astra.shape,
                .pixel = planar ? astra.spacing[1] : astra.spacing,
                .source_to_axis = astra.origin_source,
                .source_to_detector = astra.origin_source + astra.origin_detector};
  // Flipping y only reverses the angles of parallel rays. A fan comes out mirrored, which takes vectors.
  const double sense = planar && beam == Beam::parallel ? -1 : 1;
  for (const double angle : astra.angles) scan.angles_deg.push_back(sense * degrees(angle));
  Geometry named = circular_geometry(scan, beam);
  if (!planar || beam == Beam::parallel) return named;
  std::vector<View> views;
  for (const View& view : named.vectors()) views.push_back(moved(view, beam, flip_y));
  return Geometry::from_vectors(std::move(views), astra.shape, beam);
}

void require_source_on_axis(const View& view, double radius) {
  const Vec3 to_center = view.center - view.source, axis = unit(view.row_step);
  const Vec3 outward = to_center - dot(to_center, axis) * axis;
  require(std::hypot(norm(outward) - radius, dot(outward, unit(view.column_step))) <= 1e-5 * radius,
          "a cylindrical detector must be centred on the source, but its radius is {} and the source is {} away",
          radius, norm(outward));
}

Geometry vector_geometry(const AstraProjection& astra, Beam beam, bool planar, Detector detector) {
  const std::size_t width = planar ? 6 : detector == Detector::arc ? 13 : 12;
  require(astra.vectors.size() % width == 0, "ASTRA's {} has {} numbers for each view, got {} in all", astra.type,
          width, astra.vectors.size());
  std::vector<View> views;
  for (std::size_t first = 0; first < astra.vectors.size(); first += width) {
    const double* n = &astra.vectors[first];
    if (planar)
      views.push_back(moved({{n[0], n[1]}, {n[2], n[3]}, {n[4], n[5]}, {0, 0, std::hypot(n[4], n[5])}}, beam, flip_y));
    else
      views.push_back({{n[0], n[1], n[2]}, {n[3], n[4], n[5]}, {n[6], n[7], n[8]}, {n[9], n[10], n[11]}});
    if (detector == Detector::arc) require_source_on_axis(views.back(), n[12]);
  }
  return Geometry::from_vectors(std::move(views), astra.shape, beam, detector);
}

}  // namespace

Geometry from_astra(const AstraProjection& projection) {
  if (projection.type == "cyl_cone_vec") return vector_geometry(projection, Beam::cone, false, Detector::arc);
  const bool vectors = projection.type.ends_with("_vec");
  const std::string kind = projection.type.substr(0, projection.type.size() - (vectors ? 4 : 0));
  const bool planar = kind == "parallel" || kind == "fanflat";
  require(planar || kind == "parallel3d" || kind == "cone",
          "the type of an ASTRA geometry must be parallel, fanflat, parallel3d or cone, one of them with _vec, or "
          "cyl_cone_vec, got '{}'",
          projection.type);
  require(!planar || projection.shape[0] == 1, "ASTRA's {} has one row, got {}", projection.type, projection.shape[0]);
  const Beam beam = kind.starts_with("parallel") ? Beam::parallel : Beam::cone;
  return vectors ? vector_geometry(projection, beam, planar, Detector::flat) : named_geometry(projection, beam, planar);
}

Grid from_astra(const AstraVolume& volume) {
  require(volume.window_min.has_value() == volume.window_max.has_value(), "a window needs both of its ends");
  if (!volume.window_min) return Grid(volume.shape, 1.0);
  std::array<double, 3> voxel{}, center{};
  for (int axis = 0; axis < 3; ++axis) {
    const double low = (*volume.window_min)[axis], high = (*volume.window_max)[axis];
    voxel[axis] = (high - low) / static_cast<double>(volume.shape[axis]);
    center[axis] = (low + high) / 2;
  }
  if (!volume.planar) return Grid(volume.shape, voxel, center);
  return Grid(volume.shape, {voxel[2], voxel[1], voxel[2]}, {0, 0 - center[1], center[2]});
}

}  // namespace voxray
