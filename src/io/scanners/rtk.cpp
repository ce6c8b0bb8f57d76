// RTK's geometry file. A value under the root serves every projection that has none of its own.
#include "core/fail.hpp"
#include "io/scanners/field.hpp"
#include "voxray/conversions.hpp"

namespace voxray {
namespace {

struct Key {
  const char *name, *older_name;
  double RtkProjection::* member;
};

constexpr std::array<Key, 9> keys{{{"SourceToIsocenterDistance", "SID", &RtkProjection::source_to_isocenter},
                                   {"SourceToDetectorDistance", "SDD", &RtkProjection::source_to_detector},
                                   {"GantryAngle", "Angle", &RtkProjection::gantry_angle_deg},
                                   {"ProjectionOffsetX", "", &RtkProjection::projection_offset_x},
                                   {"ProjectionOffsetY", "", &RtkProjection::projection_offset_y},
                                   {"OutOfPlaneAngle", "", &RtkProjection::out_of_plane_angle_deg},
                                   {"InPlaneAngle", "", &RtkProjection::in_plane_angle_deg},
                                   {"SourceOffsetX", "", &RtkProjection::source_offset_x},
                                   {"SourceOffsetY", "", &RtkProjection::source_offset_y}}};

double value_of(pugi::xml_node node, double otherwise, const Path& file) {
  if (!node) return otherwise;
  return scanners::Field{node.text().get(), fmt::format("{}: {}", file.string(), node.name())}.number();
}

RtkProjection with_values(RtkProjection projection, pugi::xml_node parent, const Path& file) {
  for (const auto& [name, older_name, member] : keys)
    projection.*member =
        value_of(parent.child(name) ? parent.child(name) : parent.child(older_name), projection.*member, file);
  return projection;
}

}  // namespace

RtkGeometry read_rtk(const std::filesystem::path& file) {
  const pugi::xml_document document = scanners::read_xml(file, "RTKThreeDCircularGeometry");
  const pugi::xml_node root = document.document_element();
  RtkGeometry rtk{.radius_cylindrical_detector = value_of(root.child("RadiusCylindricalDetector"), 0, file)};
  const RtkProjection shared = with_values({}, root, file);
  for (const pugi::xml_node projection : root.children("Projection"))
    rtk.projections.push_back(with_values(shared, projection, file));
  if (rtk.projections.empty()) fail("{} has no <Projection>", file.string());
  return rtk;
}

}  // namespace voxray
