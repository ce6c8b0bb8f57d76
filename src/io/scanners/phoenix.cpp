// Waygate (GE) Phoenix: NAME.pca, with a row for each view in NAME.pcp and the reconstruction's settings in NAME.pcr.
#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/scanners/reader.hpp"
#include "io/scanners/table.hpp"

namespace voxray::scanners {
namespace {

void state_pitch(ScanDescription& scan, const Ini& pca, double magnification) {
  const Field pitch_x = pca("Detector", "PixelsizeX"), voxel = pca("Geometry", "VoxelSizeX");
  // The voxel size allows for binning, whether or not the detector's pitch does.
  const double ratio = voxel.number_or(0) * magnification / pitch_x.positive();
  const double binning = ratio > 1.5 && std::abs(ratio - std::round(ratio)) < 0.01 ? std::round(ratio) : 1;
  state_pixel(scan, binning * pca("Detector", "PixelsizeY").positive(), binning * pitch_x.positive(),
              pitch_x.origin + (binning > 1 ? ", binned to match VoxelSizeX" : ""));
}

void state_alignment(ScanDescription& scan, const Ini& pca, const std::optional<Ini>& pcr) {
  Field shift = pcr ? (*pcr)("Reconstruction Settings", "CorrectionValue") : Field{};
  const Field calibrated = pca("Geometry", "CalibValue"), cx = pca("Geometry", "cx"), cy = pca("Geometry", "cy");
  // The .pcr repeats the .pca's value in single precision, unless the axis was found again.
  if (shift.number_or(0) == 0 || std::abs(shift.number() - calibrated.number_or(0)) < 1e-3) shift = calibrated;
  if (cx || shift)
    guess(scan, "axis_column", cx.number_or(middle((*scan.shape)[1])) + shift.number_or(0),
          shift ? shift.origin + " from cx" : cx.origin);
  if (cy) state(scan, "central_row", cy.number(), cy.origin);
}

void use_view_table(ScanDescription& scan, const Path& file, bool use_white_levels) {
  const Table table = read_table(file);
  const Column* angles = table.headed("rotpos");
  if (!angles) fail("{} must have a column RotPos, and has none", file.string());
  scan.angles_deg = per_view(scan, angles->numbers, file);
  if (const Column* white = table.headed("meangv"); white && use_white_levels && std::ranges::min(white->numbers) > 0)
    scan.white_levels = per_view(scan, white->numbers, file);
  if (const Column* used = table.headed("use"); used && std::ranges::count(used->numbers, 0) > 0)
    scan.not_applied.push_back(fmt::format("leaving out views ({}: Use = 0)", file.filename().string()));
  scan.metadata.push_back(file);
}

void list_corrections(ScanDescription& scan, const Ini& pca, const std::optional<Ini>& pcr) {
  not_applied(scan, "beam hardening", (pcr ? *pcr : pca)("BHC_Values", "BHC_Param"));
  if (pcr) not_applied(scan, "the scan optimiser's drift and scale", (*pcr)("SCO_Values", "SCO_NumPoints"));
  not_applied(scan, "detector rotation", pca("Geometry", "DetectorRot"));
  not_applied(scan, "tilt", pca("Geometry", "Tilt"));
  not_applied(scan, "image rotation", pca("Image", "Rotation"));
}

}  // namespace

Parts read_phoenix(const Path& file) {
  if (extension_of(file) != ".pca") return {};
  const Ini pca(file);
  const Path folder = file.parent_path();
  const std::string name = file.stem().string();
  ScanDescription scan{.scanner = "Waygate Phoenix", .metadata = {file}};
  std::optional<Ini> pcr;
  if (const std::optional<Path> settings = find_beside(folder, name + ".pcr")) {
    pcr.emplace(*settings);
    scan.metadata.push_back(*settings);
  }

  const double magnification = state_distances(scan, pca("Geometry", "FOD"), pca("Geometry", "FDD"));
  state_size(scan, pca("CT", "NumberImages"), pca("Image", "DimY"), pca("Image", "DimX"));
  state_pitch(scan, pca, magnification);
  state_alignment(scan, pca, pcr);
  if (const Field white = pca("Image", "FreeRay"); white.number_or(0) > 0)
    state(scan, "white_level", white.number(), white.origin);
  const Field sector = pca("CT", "RotationSector");
  state_even_angles(scan, 0, sector.number() / static_cast<double>(scan.views), sector.origin);
  if (const std::optional<Path> table = find_beside(folder, name + ".pcp"))
    use_view_table(scan, *table, !pcr || (*pcr)("Reconstruction Settings", "UseFreeRayFromPCP").number_or(1) != 0);
  list_corrections(scan, pca, pcr);

  state_projections(scan, folder, name);
  if (const Field several = pca("Multiscan", "Active"); several.number_or(0) != 0)
    scan.notes.push_back(
        fmt::format("this is one part of a multiscan, and each part has a .pca of its own ({})", several.quoted()));
  if (const Field path = pca("Trajectory", "Active"); path.number_or(0) != 0)
    refuse_path(scan, {path.text, path.origin + " in [Trajectory]"});
  return {{name, std::move(scan)}};
}

}  // namespace voxray::scanners
