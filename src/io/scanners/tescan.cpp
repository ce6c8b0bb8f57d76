// Tescan (XRE): "Acquisition settings XRE.txt" or its copy "data settings XRE.txt", with two shorter summaries.
#include <algorithm>

#include "core/fail.hpp"
#include "io/scanners/reader.hpp"

namespace voxray::scanners {
namespace {

constexpr std::array<std::string_view, 2> full_files{"acquisition settings xre.txt", "data settings xre.txt"};

struct Summary {
  std::string_view file, section;
  std::array<std::string_view, 3> keys;  ///< For SOD, SDD and Pixel size.
};

constexpr std::array<Summary, 2> summaries{
    {{"scan settings.txt", "", {"SOD", "SDD", "Binned pixel size"}},
     {"data set settings.ini", "Settings", {"source_object_distance", "source_detector_distance", "pixel_size"}}}};

struct Settings : Ini {
  using Ini::Ini;
  Field operator[](std::string_view key) const { return (*this)("CT-parameters IN", key); }
  Field acquisition(std::string_view key) const { return (*this)("Acquisition settings", key); }
};

void check_summaries(ScanDescription& scan, const Settings& settings, const Path& folder) {
  const std::array full{settings["SOD"], settings["SDD"], settings["Pixel size"]};
  for (const auto& [name, section, keys] : summaries) {
    const std::optional<Path> file = find_beside(folder, name);
    if (!file) continue;
    const Ini summary(*file);
    for (std::size_t i = 0; i < keys.size(); ++i)
      if (const Field brief = summary(section, keys[i]))
        require_agreement(full[i].number(), full[i].origin, brief.number(), brief.origin);
    for (const char* key : {"skew", "slant"}) not_applied(scan, "detector rotation", summary(section, key));
    scan.metadata.push_back(*file);
  }
}

void state_angles(ScanDescription& scan, const Settings& settings) {
  const Field last = settings["Last angle"], per_turn = settings.acquisition("projs_per_360");
  const double start = settings["Start angle"].number_or(0), span = last.number() - start;
  // The views stop one step short of the last angle, unless there is one more than the steps of a turn need.
  const auto views = static_cast<double>(scan.views);
  const bool closed = std::abs(std::abs(span) / 360 * per_turn.number_or(0) + 1 - views) < 0.01 && views > 1;
  const double sense = settings["Direction"].number_or(0) == 0 ? -1 : 1;
  state_even_angles(scan, sense * start, sense * span / (closed ? views - 1 : views), last.origin);
}

/// These count from the edge of the first pixel, and zero stands for unknown.
void state_alignment(ScanDescription& scan, const Settings& settings, double magnification) {
  const Field axis = settings["COR"], central_column = settings["HC"], central_row = settings["VC"];
  if (central_row.number_or(0) != 0) state(scan, "central_row", central_row.number() - 0.5, central_row.origin);
  if (const Field roll = settings["Tilt"]; roll.number_or(0) != 0) guess(scan, "axis_roll", roll.number(), roll.origin);
  if (axis.number_or(0) == 0) return;
  // A stage moved sideways differs from a shifted detector only once the axis is well off the central ray.
  const double aside = (axis.number() - central_column.number_or(0)) * settings["Pixel size"].number();
  const bool moved = central_column.number_or(0) != 0 && std::abs(aside) > 0.02 * settings["SDD"].number();
  const Field& column = moved ? central_column : axis;
  guess(scan, "axis_column", column.number() - 0.5, column.origin);
  if (moved) state(scan, "axis_offset", aside / magnification, axis.origin + " from HC");
}

/// The files hold each frame, or one average for each side of the scan.
void state_references(ScanDescription& scan, const Settings& settings, const Path& folder) {
  Paths flats = numbered_images(folder, "io");
  const double before = settings.acquisition("nr FF before").number_or(0);
  const double after = settings.acquisition("nr FF after").number_or(0);
  if (before >= 1 && after >= 1 && (flats.size() == 2 || static_cast<double>(flats.size()) == before + after)) {
    const auto first_after = flats.begin() + (flats.size() == 2 ? 1 : static_cast<Index>(before));
    scan.flats_after = images_in({first_after, flats.end()}, first_after->filename().string() + " onwards");
    flats.erase(first_after, flats.end());
  }
  scan.flats = images_in(flats, "the images named io");
  scan.darks = images_in(numbered_images(folder, "di"), "the images named di");
}

/// The file with all the settings that `file` stands for, if it is one of Tescan's.
std::optional<Path> full_file_for(const Path& file) {
  const std::string name = lower_case(file.filename().string());
  if (std::ranges::count(full_files, name) > 0) return file;
  if (std::ranges::count(summaries, name, &Summary::file) == 0) return {};
  for (const std::string_view full : full_files)
    if (auto found = find_beside(file.parent_path(), full)) return found;
  return {};
}

}  // namespace

Parts read_tescan(const Path& file) {
  const std::optional<Path> full = full_file_for(file);
  if (!full) return {};
  const Settings settings(*full);
  const Path folder = file.parent_path();
  ScanDescription scan{.scanner = "Tescan", .metadata = {*full}};
  const double magnification = state_distances(scan, settings["SOD"], settings["SDD"]);
  state_size(scan, settings.acquisition("total projections"), settings("Camera settings", "Rows"),
             settings("Camera settings", "Columns"));
  state(scan, "pixel", settings["Pixel size"].positive(), settings["Pixel size"].origin);
  state_angles(scan, settings);
  state_alignment(scan, settings, magnification);
  check_summaries(scan, settings, folder);
  for (const char* key : {"bhc", "bhc2"}) not_applied(scan, "beam hardening", settings[key]);
  not_applied(scan, "ring removal", settings["Ring level"]);
  not_applied(scan, "spot filter", settings["Spot filter"]);
  not_applied(scan, "phase retrieval", settings["Phase delta"]);
  not_applied(scan, "scatter", settings["Scatter"]);

  const Field base_name = settings.acquisition("File base name");
  const std::string prefix = base_name ? base_name.text : "scan_";
  state_projections(scan, folder, prefix);
  state_references(scan, settings, folder);
  if (const Field sections = settings.acquisition("nr of sections"); sections.number_or(1) > 1)
    refuse_path(scan, sections);
  if (const Field mode = settings.acquisition("Vertical mode"); contains(lower_case(mode.text), "heli"))
    refuse_path(scan, mode);
  return {{prefix, std::move(scan)}};
}

}  // namespace voxray::scanners
