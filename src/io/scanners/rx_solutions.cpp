// RX Solutions: unireconstruction.xml, and geom.csv with four measured points for each view.
#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "geometry/conversions/fit.hpp"
#include "geometry/conversions/motion.hpp"
#include "io/scanners/reader.hpp"

namespace voxray::scanners {
namespace {

class Project {
 public:
  explicit Project(const Path& file)
      : document_(read_xml(file, "unireconstruction")), name_(file.filename().string()) {}

  /// `path` runs from <conebeam>, in lower case: X-Act's versions differ in their capitals.
  Field operator()(std::string_view path, const char* attribute) const {
    pugi::xml_node node = document_.document_element().child("conebeam");
    for (const std::string_view step : fields_of(path, '/'))
      node = node.find_child([&](pugi::xml_node child) { return lower_case(child.name()) == step; });
    return {node.attribute(attribute).value(), fmt::format("{}: {}/{}", name_, path, attribute)};
  }

  Field source_to_axis() const { return (*this)("acquisitioninfo/geometry", "sod"); }
  Field source_to_detector() const { return (*this)("acquisitioninfo/geometry", "sdd"); }
  Field voxel() const {
    const Field acquired = (*this)("volume_acquisition/voxelsize", "X");
    return acquired ? acquired : (*this)("volume/voxelsize", "X");
  }
  /// The pitch is not stated, but the voxel is one pixel at the axis.
  double pitch() const { return voxel().positive() * source_to_detector().positive() / source_to_axis().positive(); }

 private:
  pugi::xml_document document_;
  std::string name_;
};

/// Each view is the whole detector as one pixel.
struct Trajectory {
  std::vector<View> views;
  std::vector<std::string> images;
};

Trajectory read_trajectory(const Path& file) {
  // RX Solutions' y is up the axis, and rows run down it.
  const Axes ours_from_rx{{-1, 0, 0}, {0, 0, -1}, {0, -1, 0}};
  const std::string text = read_text(file);
  Trajectory path;
  for (const Line& line : lines_of(text)) {
    const auto fields = fields_of(line.text, contains(line.text, ";") ? ';' : ',');
    if (fields.empty() || (path.views.empty() && !number_in(fields.back()))) continue;
    const std::string place = fmt::format("{}, line {}", file.string(), line.number);
    if (fields.size() != 13) fail("{} must have a name and 12 numbers, and has {} fields", place, fields.size());
    const auto number = [&](int i) { return Field{std::string(fields[i]), place}.number(); };
    const auto point = [&](int i) { return ours_from_rx * Vec3{number(i), number(i + 1), number(i + 2)}; };
    const Vec3 source = point(1), center = point(4), top = point(7), right = point(10);
    if (!(std::abs(dot(cross(top - center, right - center), center - source)) > 1e-9))
      fail("{}: the source and the detector's three points must not lie in one plane", place);
    path.views.push_back({source, center, 2 * (right - center), 2 * (center - top)});
    path.images.emplace_back(fields[0].substr(fields[0].find_last_of("\\/") + 1));
  }
  if (path.views.empty()) fail("{} must have a line for each view, and has none", file.string());
  return path;
}

void state_listed_projections(ScanDescription& scan, const Path& folder, const Trajectory& path, const Path& table) {
  std::map<std::string, Path> present;
  for (const Path& image : find_images(folder)) present[lower_case(image.filename().string())] = image;
  Paths files;
  std::optional<std::string> first_missing;
  for (const std::string& name : path.images) {
    if (const auto found = present.find(lower_case(name)); found != present.end())
      files.push_back(found->second);
    else if (!first_missing)
      first_missing = name;
  }
  scan.projections = images_in(files, "the images that " + table.filename().string() + " lists");
  if (first_missing)
    refuse_projections(scan, fmt::format("{} lacks {} of the {} images that {} lists, the first being {}",
                                         folder.string(), path.images.size() - files.size(), path.images.size(),
                                         table.filename().string(), excerpt(*first_missing)));
}

/// From an image if there is one, or else from the detector's size and pitch.
std::optional<ImageShape> image_shape(const ScanDescription& scan, const View& whole,
                                      const std::optional<Project>& xml) {
  if (!scan.projections.files.empty()) {
    const Shape shape = open_images({scan.projections.files[0]})->shape();
    return ImageShape{shape[1], shape[2]};
  }
  if (!xml || !xml->voxel()) return {};
  const Index rows = std::llround(norm(whole.row_step) / xml->pitch()),
              columns = std::llround(norm(whole.column_step) / xml->pitch());
  if (!is_within_limits({1, rows, columns}))
    fail("{} makes the detector {} x {} pixels", xml->voxel().quoted(), rows, columns);
  return ImageShape{rows, columns};
}

/// With rows and columns that have the handedness of ours, and the path centred on z = 0.
Geometry geometry_of(const Trajectory& path, ImageShape shape, bool mirror) {
  const auto [lowest, highest] = std::ranges::minmax(path.views, {}, [](const View& view) { return view.source.z; });
  std::vector<View> views;
  for (View view : path.views) {
    view.column_step = view.column_step / static_cast<double>(mirror ? -shape[1] : shape[1]);
    view.row_step = view.row_step / static_cast<double>(shape[0]);
    views.push_back(moved(view, Beam::cone, {.translation = {0, 0, -(lowest.source.z + highest.source.z) / 2}}));
  }
  return Geometry::from_vectors(std::move(views), shape, Beam::cone);
}

void state_circle(ScanDescription& scan, const Circular& circle, const std::optional<Project>& xml,
                  const std::string& origin) {
  if (xml) {
    // The two files measure along slightly different lines when the detector is tilted.
    for (const auto& [stated, fitted] : {std::pair{xml->source_to_axis(), circle.source_to_axis},
                                         {xml->source_to_detector(), circle.source_to_detector}})
      if (std::abs(stated.positive() - fitted) > 1e-3 * fitted)
        require_agreement(stated.number(), stated.origin, fitted, origin);
  }
  state(scan, "source_to_axis", circle.source_to_axis, origin);
  state(scan, "source_to_detector", circle.source_to_detector, origin);
  scan.angles_deg = {circle.angles_deg, origin};
  if (!scan.shape) return;
  state_pixel(scan, circle.pixel[0], circle.pixel[1], origin);
  state(scan, "central_row", *circle.central_row, origin);
  const Field shift = xml ? (*xml)("correction", "offsetX") : Field{};
  guess(scan, "axis_column", *circle.axis_column + shift.number_or(0),
        shift ? origin + " and " + shift.origin : origin);
  guess(scan, "axis_roll", circle.axis_roll_deg, origin);
  // Less than these is the rounding of the file's six digits.
  if (std::abs(circle.axis_tilt_deg) > 1e-3) state(scan, "axis_tilt", circle.axis_tilt_deg, origin);
  if (std::abs(circle.axis_offset) > 2e-5 * circle.source_to_axis)
    state(scan, "axis_offset", circle.axis_offset, origin);
}

void state_trajectory(ScanDescription& scan, const Path& table, const Path& images, const std::optional<Project>& xml) {
  const Trajectory path = read_trajectory(table);
  const std::string origin = table.filename().string();
  scan.views = std::ssize(path.views);
  // `images` counts one turn or all of them.
  if (const Field count = xml ? (*xml)("profile", "images") : Field{};
      count && count.number() * (*xml)("profile", "turns").number_or(1) != static_cast<double>(scan.views))
    require_agreement(count.number(), count.origin, static_cast<double>(scan.views), origin);
  state_listed_projections(scan, images, path, table);

  const View& first = path.views[0];
  const bool seen_from_source = dot(cross(first.row_step, first.column_step), first.center - first.source) < 0;
  if (seen_from_source) scan.settings.push_back({"mirror", "true", origin});
  scan.handedness_confirmed = true;
  scan.shape = image_shape(scan, first, xml);
  const Geometry geometry = geometry_of(path, scan.shape.value_or(ImageShape{1, 1}), seen_from_source);
  constexpr double tolerance = 0.1;  // In pixels.
  if (const std::optional<Circular> circle = fit_circular(geometry, tolerance)) {
    state_circle(scan, *circle, xml, origin);
  } else if (scan.shape) {
    scan.settings.push_back({"beam", "cone", origin});
    scan.vectors = {{geometry.vectors().begin(), geometry.vectors().end()}, origin};
  }
}

void state_nominal_circle(ScanDescription& scan, const Project& xml, const Path& images) {
  state_distances(scan, xml.source_to_axis(), xml.source_to_detector());
  state(scan, "pixel", xml.pitch(), xml.voxel().origin + " times the magnification");
  const Field count = xml("profile", "images"), turns = xml("profile", "turns");
  scan.views = count.count(most_images);
  state_even_angles(scan, 0, 360 / static_cast<double>(scan.views), count.origin);
  state_projections(scan, images, "img_");
  if (turns.number_or(1) != 1)
    refuse_projections(
        scan, fmt::format("{}, and the path of such a scan is in geom.csv; put it beside the file", turns.quoted()));
}

void list_corrections(ScanDescription& scan, const Project& xml) {
  for (const char* key : {"offsetY", "tiltZ", "scale", "shearing", "trapezoidX", "trapezoidY"})
    not_applied(scan, "detector alignment", xml("correction", key));
  for (const char* key : {"horizontal", "vertical"})
    if (const Field drift = xml("spot", key); drift.text.find_first_of("123456789") != drift.text.npos)
      scan.not_applied.push_back(fmt::format("drift of the focal spot ({})", drift.origin));
  if (const Field spectrum = xml("beam", "spectrum"); spectrum.text.find_first_of("123456789", 1) != spectrum.text.npos)
    not_applied(scan, "beam hardening", spectrum);
  not_applied(scan, "ring removal", xml("ring_filter", "ringEnabled"));
  not_applied(scan, "phase filter", xml("phase_filter", "enabled"));
  not_applied(scan, "outlier removal", xml("remove_outliers", "isEnabled"));
  not_applied(scan, "scatter", xml("scatter", "enabled"));
}

}  // namespace

Parts read_rx_solutions(const Path& file) {
  const Path folder = file.parent_path();
  const std::string name = lower_case(file.filename().string());
  if (name != "unireconstruction.xml" && name != "geom.csv") return {};
  const std::optional<Path> project = find_beside(folder, "unireconstruction.xml");
  std::optional<Path> table = find_beside(folder, "geom.csv");
  if (!table) table = find_beside(folder, "geometry.csv");

  ScanDescription scan{.scanner = "RX Solutions"};
  for (const std::optional<Path>& each : {project, table})
    if (each) scan.metadata.push_back(*each);
  std::optional<Project> xml;
  if (project) list_corrections(scan, xml.emplace(*project));
  const Path images = find_beside(folder, "Proj").value_or(folder);
  if (table)
    state_trajectory(scan, *table, images, xml);
  else
    state_nominal_circle(scan, *xml, images);
  return {{"Proj", std::move(scan)}};
}

}  // namespace voxray::scanners
