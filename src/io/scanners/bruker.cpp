// Bruker SkyScan: NAME.log, with thermal drift in NAME_TS.csv. A tall object is the scans NAME~00, NAME~01 and so on,
// each with a log of its own, under a master log.
#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/images/file.hpp"
#include "io/scanners/reader.hpp"
#include "io/scanners/table.hpp"

namespace voxray::scanners {
namespace {

constexpr Index most_parts = 100;

struct Log : Ini {
  using Ini::Ini;
  Field operator[](std::string_view key) const { return (*this)("Acquisition", key); }
};

/// Other programs leave logs too, of any size.
bool is_skyscan_log(const Path& file) {
  if (extension_of(file) != ".log") return false;
  const std::string start = lower_case(head_of(file));
  return contains(start, "object to source") || (contains(start, "[system]") && contains(start, "scanner="));
}

void state_alignment(ScanDescription& scan, const Log& log, Index part) {
  const auto [rows, columns] = *scan.shape;
  // SkyScan numbers its lines and slices from the bottom.
  if (const Field line = log["Optical Axis (line)"]; line.number_or(0) != 0)
    guess(scan, "central_row", static_cast<double>(rows) - 0.5 - line.number(), line.origin);
  Field shift = log("Reconstruction", fmt::format("Sub-scan post alignment [{}]", part));
  if (!shift) shift = log("Reconstruction", "Postalignment");
  if (shift.number_or(0) != 0) guess(scan, "axis_column", middle(columns) + shift.number(), shift.origin);
  if (const Field roll = log["Image Rotation"]; roll.number_or(0) != 0)
    guess(scan, "axis_roll", roll.number(), roll.origin);
}

void state_drift(ScanDescription& scan, const Path& folder, const std::string& prefix) {
  const std::optional<Path> table = find_beside(folder, prefix + "_TS.csv");
  if (!table) return;
  scan.drift = per_view(scan, shifts_in(read_table(*table), true), *table);
  // As TIGRE reads it, the table holds the shifts that undo the drift.
  for (Shift& shift : scan.drift.values) shift = {-shift.rows, -shift.columns};
  scan.metadata.push_back(*table);
}

Part read_part(const Path& file, const std::string& prefix, Index part) {
  const Log log(file);
  ScanDescription scan{.scanner = "Bruker SkyScan", .metadata = {file}};
  const double magnification = state_distances(scan, log["Object to Source (mm)"], log["Camera to Source (mm)"]);
  state_size(scan, log["Number of Files"], log["Number of Rows"], log["Number of Columns"]);
  // The camera's own pitch is nominal, and up to 1.2% off the calibrated one.
  const Field voxel = log["Image Pixel Size (um)"], step = log["Rotation Step (deg)"];
  state(scan, "pixel", voxel.positive() / 1000 * magnification, voxel.origin + " times the magnification");
  if (const Field white = log["Reference Intensity"]) state(scan, "white_level", white.positive(), white.origin);
  const bool clockwise = lower_case(log["Rotation Direction"].text) == "cw";
  state_even_angles(scan, 0, clockwise ? -step.number() : step.number(), step.origin);
  state_alignment(scan, log, part);
  state_drift(scan, file.parent_path(), prefix);

  not_applied(scan, "beam hardening", log("Reconstruction", "Beam Hardening Correction (%)"));
  not_applied(scan, "ring removal", log("Reconstruction", "Ring Artifact Correction"));
  not_applied(scan, "smoothing", log("Reconstruction", "Smoothing"));
  not_applied(scan, "defect mask", log("Reconstruction", "Threshold for defect pixel mask (%)"));

  state_projections(scan, file.parent_path(), prefix);
  if (const Field path = log["Scanning Trajectory"]; path && lower_case(path.text) != "round") refuse_path(scan, path);
  return {prefix, std::move(scan)};
}

}  // namespace

Parts read_bruker(const Path& file) {
  if (!is_skyscan_log(file)) return {};
  const Log log(file);
  const std::string prefix = log["Filename Prefix"] ? log["Filename Prefix"].text : file.stem().string();
  const Field connected = log["Number of connected scans"];
  if (connected.number_or(1) <= 1) return {read_part(file, prefix, 0)};
  const Index count = connected.count(std::min(most_parts, most_images / log["Number of Files"].count(most_images)));
  Parts parts;
  for (Index part = 0; part < count; ++part) {
    const std::string name = fmt::format("{}~{:02}", prefix.substr(0, prefix.rfind('~')), part);
    parts.push_back(read_part(find_beside(file.parent_path(), name + ".log").value_or(file), name, part));
  }
  return parts;
}

}  // namespace voxray::scanners
