#include "job/settings.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/fail.hpp"
#include "job/notation.hpp"
#include "voxray/conversions.hpp"
#include "voxray/job.hpp"

namespace voxray::job {
namespace {

using Table = std::vector<Setting>;

std::string underscored(std::string_view name) {
  std::string plain = lower_case(trimmed(name));
  std::ranges::replace(plain, '-', '_');
  return plain;
}

Table image_settings() {
  return {
      {"scan", "PATH", form::path, "", "Only in a settings file: the folder or file that holds the scan"},
      {"projections", "GLOB", form::path, "", "The images, relative to the scan, in natural order (2 before 10)"},
      {"flats", "GLOB|none", form::path, "", "Open-beam images, which are averaged"},
      {"flats_after", "GLOB|none", form::path, "", "Open-beam images from after the scan, blended with the others"},
      {"darks", "GLOB|none", form::path, "", "Images without the beam, which are averaged"},
      {"part", "N", form::index, "", "Which part of a scan in several parts, from 0"},
      {"views", "A:B:STEP", form::subset, "", "Use only these views; when making a scan, how many to make", for_all},
      {"sinograms", "", form::toggle, "false", "Each image is a sinogram: one detector row in every view"},
      {"dataset", "PATH", form::text, "", "Where the images are in an HDF5 file", for_reading | for_project},
      {"flats_dataset", "PATH", form::text, "", "Where the flats are in an HDF5 file"},
      {"darks_dataset", "PATH", form::text, "", "Where the darks are in an HDF5 file"},
      {"angles_dataset", "PATH", form::text, "", "Where the angles are in the HDF5 file"},
      {"raw_shape", "ROWS,COLUMNS", form::count_pair, "", "Read the files as raw images of this size",
       for_reading | for_project},
      {"raw_dtype", "uint8|int8|uint16|int16|uint32|int32|float16|float32|float64", form::word, "uint16",
       "The type of raw pixels", for_reading | for_project},
      {"raw_byte_order", "little|big", form::word, "little", "The byte order of raw pixels", for_reading | for_project},
      {"raw_header", "BYTES", form::size, "0", "What to skip at the start of each raw file", for_reading | for_project},
  };
}

Table correction_settings() {
  return {
      {"values", "counts|transmission|line-integrals", form::word, "counts", "What the stored numbers are",
       for_reading | for_simulate},
      {"white_level", "auto|COUNTS", form::positive, "auto",
       "The open beam, in place of flats; with neither, it is estimated from air", for_reading | for_simulate},
      {"rotate_images", "DEGREES", form::quarter_turns, "0",
       "Turn the images counter-clockwise by 90, 180 or 270, to stand the axis upright"},
      {"mirror", "", form::toggle, "false", "Then flip them left to right, as those seen from the source need"},
      {"crop", "A:B,C:D", form::region, "", "Then keep only these rows and columns"},
      {"bin", "N", form::count_or_pair, "1", "Then average N x N pixels, or ROWS,COLUMNS"},
      {"air", "A:B,C:D", form::region, "", "Rows and columns that the object never covers, to undo drift of the beam"},
      {"bad_pixels", "off|on|STRENGTH", form::strength, "off", "Find and repair dead and hot pixels; on is 1"},
      {"rings", "off|on|STRENGTH", form::strength, "off", "Remove ring artefacts; on is 1"},
      {"beam_hardening", "C0,C1,...", form::numbers, "", "Replace each line integral p by C0 + C1 p + C2 p^2 + ..."},
      {"delta_beta", "RATIO", form::positive, "", "Retrieve the phase (Paganin) of a material with this ratio"},
      {"propagation_distance", "MM", form::distance, "", "From the object to the detector, for phase retrieval"},
      {"energy", "KEV", form::energy, "", "Of the beam, for phase retrieval"},
  };
}

Table geometry_settings() {
  return {
      {"beam", "cone|parallel", form::word, "", "Cone when source-to-axis is known, and otherwise parallel", for_all},
      {"detector", "flat|arc", form::word, "flat", "An arc is a cylinder about the source", for_all},
      {"source_to_axis", "MM", form::distance, "", "From the source to the rotation axis", for_all},
      {"source_to_detector", "MM", form::distance, "", "From the source to the detector", for_all},
      {"pixel", "MM", form::pitch, "", "The stored images' pitch, or ROW,COLUMN; without it, lengths are in pixels",
       for_all},
      {"angles", "START:STOP|FILE", form::angles, "",
       "Degrees, spread over the views: 0:360 leaves out 360, 0..360 ends on it; or a list, or a file", for_all},
      {"direction", "auto|as-given|reversed", form::word, "auto",
       "The sense of rotation; auto reverses a cone-beam scan only on clear evidence", for_all},
      {"axis_column", "auto|PIXELS", form::number, "auto",
       "Where the axis lands, after mirroring and before cropping and binning", for_all},
      {"central_row", "PIXELS", form::number, "",
       "Where the central ray lands, counted likewise; the middle by default", for_all},
      {"axis_roll", "auto|DEGREES", form::angle, "auto", "Positive when the axis leans to higher columns as rows grow",
       for_all},
      {"axis_tilt", "auto|DEGREES", form::angle, "0", "Of the beam out of the plane of rotation (laminography)",
       for_all},
      {"axis_offset", "MM", form::length, "0", "Moves the axis sideways, as a shifted stage does", for_all},
      {"helix_pitch", "MM", form::length, "0", "How far source and detector rise in one turn", for_all},
      {"shifts", "FILE|none", form::path, "", "How far each image has drifted, in rows and columns", for_all},
      {"drift_sign", "auto|ROWS,COLUMNS", form::number_pair, "",
       "Multiply the shifts by 1, -1 or 0; for a scanner's own table, whichever is sharpest"},
      {"vectors", "FILE", form::path, "", "Twelve numbers for each view, in place of angles and distances", for_all},
      {"handedness", "assumed|confirmed", form::word, "assumed",
       "Whether the volume is known not to be a mirror image; it is recorded in the output"},
  };
}

Table pose_settings() {
  Table table;
  for (const std::string_view name : ufo_parameter_names()) {
    const bool angle = name.find("angle") != std::string_view::npos;
    table.push_back(
        {underscored(name), angle ? "DEGREES" : "PIXELS", form::numbers, "", "One value, or one for each view"});
  }
  return table;
}

Table grid_settings() {
  return {
      {"size", "Z,Y,X", form::count_or_triple, "", "Voxels each way, or one number; the field of view by default",
       for_reading | for_simulate},
      {"voxel", "Z,Y,X", form::voxel, "", "Their pitch in mm, or one number; a pixel at the axis by default", for_all},
      {"grid_center", "Z,Y,X", form::point, "", "Where the middle of the volume is, in mm; the origin by default",
       for_reading | for_project},
      {"grid_rotation", "Z,Y,X", form::angle_triple, "", "Turn the grid about x, then y, then z, for oblique slices",
       for_reading | for_project},
      {"slices", "A:B:STEP", form::subset, "", "Make only these slices of the grid, or the one slice N"},
  };
}

Table method_settings() {
  return {
      {"method", "fbp|sirt|sart|cgls|mlem|tv", form::word, "fbp",
       "Filtered back-projection (FDK for cone beam), or a solver for few, noisy or odd views"},
      {"filter", "ram-lak|shepp-logan|cosine|hamming|hann", form::word, "ram-lak",
       "From the sharpest to the smoothest"},
      {"cutoff", "FRACTION", form::fraction, "1", "Where the filter ends, as a fraction of the Nyquist frequency"},
      {"padding", "smooth|zero|fixed", form::word, "smooth",
       "Smooth leaves no bright rim when the object overfills the view"},
      {"border", "zero|edge|wrap", form::word, "zero", "What back-projection reads beyond the detector"},
      {"precision", "auto|float32|mixed|float64", form::word, "auto",
       "Of the work; mixed is float32 with float64 sums, and auto follows dtype"},
  };
}

Table solver_settings() {
  return {
      {"iterations", "N", form::count, "", "Passes over all views: sirt 100, sart 10, cgls 20, mlem 10, tv 100"},
      {"tolerance", "FRACTION", form::strength, "0", "Stop once the residual, or its change, is below this"},
      {"subsets", "N", form::count, "", "Of the views, for sart and mlem; 8 by default, or more for many views"},
      {"relaxation", "FACTOR", form::positive, "1", "Scales the steps of sirt and sart; below 2"},
      {"tv_weight", "auto|WEIGHT", form::strength, "auto", "Larger is smoother; auto follows the noise"},
      {"bounds", "LOW:HIGH", form::bounds, "", "Keep the volume between these, in 1/mm; 0: forbids negative values"},
      {"start", "flat|fbp|VOLUME", form::path, "flat", "The volume to start from"},
      {"mask", "VOLUME", form::path, "", "Voxels where this is zero stay zero"},
      {"ray_weights", "STACK", form::path, "", "How much each corrected pixel of each view counts"},
      {"extend", "auto|always|never", form::word, "auto",
       "Add voxels while solving, for an object larger than the grid"},
      {"model", "joseph|interpolated|nearest", form::word, "joseph", "How rays sample the volume",
       for_reading | for_project},
      {"step", "VOXELS", form::positive, "0.5", "Between the samples of interpolated and nearest",
       for_reading | for_project},
      {"adjoint", "exact|fast", form::word, "exact",
       "The transpose of the projection, or voxel-driven back-projection"},
  };
}

Table sweep_settings() {
  return {
      {"parameter", "NAME", form::text, "", "The setting to vary, such as axis-column", for_sweep},
      {"range", "START:STOP:STEP", form::series, "", "Its values, without STOP; START..STOP:STEP ends on it; or a list",
       for_sweep},
  };
}

Table making_settings() {
  return {
      {"shape", "ROWS,COLUMNS", form::count_or_pair, "", "The detector's pixels, or one number", for_making},
      {"noise", "", form::toggle, "false", "Count photons, of which white-level reach an open pixel", for_simulate},
      {"seed", "N", form::index, "0", "For the noise", for_simulate},
      {"misalign", "COLUMNS,DEGREES", form::number_pair, "", "Move and roll the axis, and leave it out of scan.toml",
       for_simulate},
  };
}

Table output_settings() {
  return {
      {"dtype", "float32|float64|float16|uint8|uint16|int16|uint32", form::word, "float32", "The output's type",
       for_reading | for_project},
      {"window", "LOW:HIGH", form::window, "",
       "What an integer type spans, in 1/mm or percentiles (0.2%:99.8%); the true range by default"},
      {"slice_order", "ascending|descending", form::word, "ascending", "Descending stores the last slice first"},
      {"overwrite", "", form::toggle, "false", "Replace an earlier output of voxray's", for_all, Affects::running},
      {"resume", "", form::toggle, "false", "Finish an interrupted run", for_reading, Affects::running},
  };
}

Table running_settings() {
  return {
      {"settings", "FILE", form::path, "", "Apply a scan.toml, or the NAME.voxray.toml of another run", for_all,
       Affects::running},
      {"device", "auto|LIST", form::text, "auto", "Such as cpu or cuda:0,cuda:1; auto is every GPU, or else the CPU",
       for_all, Affects::running},
      {"memory", "auto|SIZE", form::memory, "auto", "A cap on host memory, such as 8GB; auto is what is free", for_all,
       Affects::running},
      {"device_memory", "auto|SIZE", form::memory, "auto", "A cap on each GPU's memory", for_all, Affects::running},
  };
}

Table whole_table() {
  Table whole;
  for (auto& [group, table] : {std::pair{"Sweep", sweep_settings()},
                               {"The new scan", making_settings()},
                               {"Images", image_settings()},
                               {"Corrections", correction_settings()},
                               {"Geometry", geometry_settings()},
                               {"Grid", grid_settings()},
                               {"Method", method_settings()},
                               {"Solvers and projection", solver_settings()},
                               {"Output", output_settings()},
                               {"Running", running_settings()},
                               {"UFO's parameters", pose_settings()}})
    for (const Setting& setting : table) whole.emplace_back(setting).group = group;
  return whole;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j)
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])}));
  }
  return row.back();
}

/// What other programs call our settings.
constexpr std::pair<std::string_view, std::string_view> synonyms[] = {{"sod", "source_to_axis"},
                                                                      {"dso", "source_to_axis"},
                                                                      {"source_to_object", "source_to_axis"},
                                                                      {"sdd", "source_to_detector"},
                                                                      {"dsd", "source_to_detector"},
                                                                      {"cor", "axis_column"},
                                                                      {"axis", "axis_column"},
                                                                      {"rotation_axis", "axis_column"},
                                                                      {"theta", "angles"},
                                                                      {"algorithm", "method"},
                                                                      {"gpu", "device"},
                                                                      {"force", "overwrite"},
                                                                      {"roll", "axis_roll"},
                                                                      {"tilt", "axis_tilt"},
                                                                      {"photons", "white_level"}};

std::string_view nearest_name(std::string_view name) {
  for (const auto& [theirs, ours] : synonyms)
    if (name == theirs) return ours;
  const auto distance = [name = name.substr(0, 100)](const Setting& setting) {
    // A name that only goes on too long, as pixel_size does, is as near as a slip of one letter.
    const std::size_t edits = edit_distance(name, setting.name);
    return name.starts_with(setting.name) ? std::min<std::size_t>(2 * edits, 3) : 2 * edits;
  };
  return std::ranges::min_element(all_settings(), {}, distance)->name;
}

}  // namespace

std::vector<std::string_view> Setting::words() const {
  auto words = pieces_of(placeholder, "|");
  std::erase_if(words, [](std::string_view word) { return word.empty() || word != lower_case(word); });
  return words;
}

std::span<const Setting> all_settings() {
  static const Table table = whole_table();
  return table;
}

unsigned use_of(std::string_view command) {
  if (command == "project") return for_project;
  if (command == "simulate") return for_simulate;
  return command == "sweep" ? for_reading | for_sweep : for_reading;
}

const Setting* find_setting(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Setting*> all;
    for (const Setting& setting : all_settings()) all[setting.name] = &setting;
    return all;
  }();
  std::string plain = underscored(name);
  if (plain.ends_with("_deg") || plain.ends_with("_kev")) plain.resize(plain.size() - 4);
  const auto found = by_name.find(plain);
  return found == by_name.end() ? nullptr : found->second;
}

const Setting& setting_named(std::string_view name, std::string_view origin) {
  if (const Setting* setting = find_setting(name)) return *setting;
  const std::string plain = underscored(name), place = origin.empty() ? "" : fmt::format(" ({})", origin);
  if (plain == "center" || plain == "centre")
    fail<BadSetting>(
        "\"{}\"{} could mean two settings: axis-column is where the rotation axis lands on the detector, "
        "and grid-center is the middle of the volume",
        name, place);
  const std::string_view nearest = nearest_name(plain);
  const std::string key = origin.empty() || hyphenated(nearest) == nearest ? "" : fmt::format("{} or ", nearest);
  fail<BadSetting>("there is no setting \"{}\"{}; did you mean {}--{}?", name, place, key, hyphenated(nearest));
}

std::string hyphenated(std::string_view name) {
  std::string flag(name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::vector<SettingInfo> settings_of(std::string_view function) {
  std::vector<SettingInfo> taken;
  for (const Setting& setting : all_settings())
    if ((setting.use & use_of(function)) != 0 && setting.name != "scan")
      taken.push_back({setting.name, std::string(setting.placeholder), std::string(setting.group),
                       std::string(setting.help), std::string(setting.fallback)});
  return taken;
}

}  // namespace voxray::job
