// Nikon (X-Tek): NAME.xtekct, with measured angles in NAME.ang or NAME_ctdata.txt. Signs follow CIL's reader.
#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/scanners/lists.hpp"
#include "io/scanners/reader.hpp"

namespace voxray::scanners {
namespace {

struct Xtekct : Ini {
  using Ini::Ini;
  Field operator[](std::string_view key) const { return (*this)("XTekCT", key); }
};

void state_alignment(ScanDescription& scan, const Xtekct& ini, double magnification, PerAxis<double, 2> pitch) {
  const auto [rows, columns] = *scan.shape;
  const Field top = ini["CentreOfRotationTop"], bottom = ini["CentreOfRotationBottom"], offset = ini["ObjectOffsetX"];
  const Field across = ini["DetectorOffsetX"], up = ini["DetectorOffsetY"];
  // The older keys are lengths on the detector, and the newer one is a length at the axis.
  const double axis = offset ? offset.number() * magnification : (top.number_or(0) + bottom.number_or(0)) / 2;
  if (const double shift = axis - across.number_or(0); shift != 0)
    guess(scan, "axis_column", middle(columns) + shift / pitch[1], (axis == 0 ? across : offset ? offset : top).origin);
  if (up.number_or(0) != 0) guess(scan, "central_row", middle(rows) + up.number() / pitch[0], up.origin);

  const double lean = (bottom.number_or(0) - top.number_or(0)) / (static_cast<double>(rows) * pitch[0]);
  if (const Field roll = ini["ObjectRoll"]; roll.number_or(lean) != 0)
    guess(scan, "axis_roll", roll.number_or(degrees(std::atan(lean))), (roll ? roll : bottom).origin);
  if (const Field tilt = ini["ObjectTilt"]; tilt.number_or(0) != 0)
    guess(scan, "axis_tilt", -tilt.number(), tilt.origin);
}

/// The tables count from where the scan began, or from zero, so only their differences are used.
void use_measured_angles(ScanDescription& scan, const Path& table, bool compare) {
  StatedList<double> measured = per_view(scan, read_angle_list(table).angles_deg, table);
  const std::vector<double>& before = scan.angles_deg.values;
  const double first = measured.values[0];
  for (double& angle : measured.values) angle = before[0] - (angle - first);
  for (Index i = 0; compare && i < scan.views; ++i) {
    // One of the two tables may count the other way.
    const auto turned = [&](const std::vector<double>& angles) {
      return std::abs(std::remainder(angles[i] - angles[0], 360));
    };
    if (std::abs(turned(before) - turned(measured.values)) > 0.5)
      require_agreement(turned(before), fmt::format("{} (the turn to view {})", scan.angles_deg.origin, i),
                        turned(measured.values), measured.origin);
  }
  scan.angles_deg = std::move(measured);
  scan.metadata.push_back(table);
}

void state_angles(ScanDescription& scan, const Xtekct& ini, const std::string& name) {
  const Field step = ini["AngularStep"];
  state_even_angles(scan, -ini["InitialAngle"].number_or(0), -step.number(), step.origin);
  const Path file = scan.metadata[0], folder = file.parent_path();
  for (const std::string ending : {".ang", "_ctdata.txt"}) {
    for (const std::string& start : {name, file.stem().string(), std::string()}) {
      const std::optional<Path> table = find_beside(folder, start + ending);
      if (!table) continue;
      use_measured_angles(scan, *table, scan.metadata.size() > 1);
      break;
    }
  }
}

void list_corrections(ScanDescription& scan, const Xtekct& ini) {
  for (const char* key : {"CoefX0", "CoefX2", "CoefX3", "CoefX4", "BeamHardeningLUTFile"})
    not_applied(scan, "beam hardening", ini[key]);
  for (const char* key : {"CoefX1", "Scale"}) not_applied(scan, "beam hardening", ini[key], 1);
  not_applied(scan, "scatter", ini["Scattering"]);
  not_applied(scan, "median filter", ini["MedianFilterKernelSize"], 1);
}

}  // namespace

Parts read_nikon(const Path& file) {
  if (extension_of(file) != ".xtekct") return {};
  const Xtekct ini(file);
  ScanDescription scan{.scanner = "Nikon", .metadata = {file}};
  const Field units = ini["Units"], white = ini["WhiteLevel"], pitch_x = ini["DetectorPixelSizeX"];
  const std::optional<double> unit = units ? millimetres_per(units.text) : 1;
  if (!unit) fail("{} is no unit of length that voxray knows, such as mm or um", units.quoted());

  const double magnification = state_distances(scan, ini["SrcToObject"], ini["SrcToDetector"], *unit);
  state_size(scan, ini["Projections"], ini["DetectorPixelsY"], ini["DetectorPixelsX"]);
  const PerAxis<double, 2> pitch{ini["DetectorPixelSizeY"].positive(), pitch_x.positive()};
  state_pixel(scan, pitch[0] * *unit, pitch[1] * *unit, pitch_x.origin);
  if (white) state(scan, "white_level", white.positive(), white.origin);
  state_alignment(scan, ini, magnification, pitch);
  list_corrections(scan, ini);

  const std::string name = ini["InputName"] ? ini["InputName"].text
                           : ini["Name"]    ? ini["Name"].text
                                            : file.stem().string();
  state_angles(scan, ini, name);
  std::string subfolder = ini["InputFolderName"].text;
  std::ranges::replace(subfolder, '\\', '/');
  const std::optional<Path> inputs = subfolder.empty() ? std::nullopt : find_beside(file.parent_path(), subfolder);
  state_projections(scan, inputs.value_or(file.parent_path()), name + ini["InputSeparator"].text);
  return {{name, std::move(scan)}};
}

}  // namespace voxray::scanners
