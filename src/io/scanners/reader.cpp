#include "io/scanners/reader.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "io/images/file.hpp"

namespace voxray::scanners {
namespace {

/// The digits that follow `prefix` and perhaps a separator, if nothing else does.
std::optional<double> image_number(const Path& file, const std::string& prefix) {
  const std::string stem = lower_case(file.stem().string());
  if (!stem.starts_with(prefix)) return {};
  std::string_view digits = std::string_view(stem).substr(prefix.size());
  if (digits.find_first_of("_- ") == 0) digits.remove_prefix(1);
  if (digits.find_first_not_of("0123456789") != digits.npos) return {};
  return number_in(digits);
}

/// Why these files are not the scan's projections, if they are not.
std::optional<std::string> fault_in(const ScanDescription& scan, const Paths& files, const Path& folder,
                                    const std::string& prefix) {
  const std::string stated = fmt::format("{} states {} projections", scan.metadata[0].filename().string(), scan.views);
  if (files.empty())
    return fmt::format("{}, and {} has no images named {} and a number; put them there, or name them with projections",
                       stated, folder.string(), excerpt(prefix));
  if (auto gap = numbering_gap(files)) return gap;
  // Vendors count from 0 or from 1.
  if (image_number(files[0], lower_case(prefix)) > 1)
    return fmt::format("{}, and those before {} are missing", stated, files[0].string());
  if (std::ssize(files) != scan.views && std::ssize(files) != scan.views + 1)
    return fmt::format("{}, and there are {}, from {} to {}", stated, files.size(), files[0].string(),
                       files.back().filename().string());
  return {};
}

}  // namespace

void state(ScanDescription& scan, std::string name, double value, std::string origin) {
  if (!std::isfinite(value)) fail("{} makes {} {}", origin, name, value);
  scan.settings.push_back({std::move(name), fmt::format("{:.15g}", value + 0.0), std::move(origin)});
}

void guess(ScanDescription& scan, std::string name, double value, std::string origin) {
  state(scan, std::move(name), value, std::move(origin));
  scan.settings.back().guess = true;
}

void state_pixel(ScanDescription& scan, double row_pitch, double column_pitch, std::string origin) {
  state(scan, "pixel", column_pitch, std::move(origin));
  if (std::abs(row_pitch - column_pitch) > 2e-5 * column_pitch)
    scan.settings.back().value = fmt::format("{:.15g},{:.15g}", row_pitch, column_pitch);
}

double state_distances(ScanDescription& scan, const Field& source_to_axis, const Field& source_to_detector,
                       double unit) {
  const double to_axis = source_to_axis.positive(), to_detector = source_to_detector.positive();
  if (to_detector < to_axis)
    fail("the detector must lie beyond the axis, but {} and {}", source_to_detector.quoted(), source_to_axis.quoted());
  state(scan, "source_to_axis", to_axis * unit, source_to_axis.origin);
  state(scan, "source_to_detector", to_detector * unit, source_to_detector.origin);
  return to_detector / to_axis;
}

void state_size(ScanDescription& scan, const Field& views, const Field& rows, const Field& columns) {
  scan.views = views.count(most_images);
  scan.shape = {rows.count(most_pixels_across), columns.count(most_pixels_across)};
  if ((*scan.shape)[0] * (*scan.shape)[1] > most_pixels_per_image)
    fail("an image may have {} pixels, but {} and {}", most_pixels_per_image, rows.quoted(), columns.quoted());
}

void state_even_angles(ScanDescription& scan, double start_deg, double step_deg, std::string origin) {
  if (step_deg == 0 && scan.views > 1) fail("{} must make the scan turn, and gives a step of 0", origin);
  scan.angles_deg = {std::vector<double>(scan.views), std::move(origin)};
  for (Index i = 0; i < scan.views; ++i)
    scan.angles_deg.values[i] = start_deg + static_cast<double>(i) * step_deg + 0.0;
}

void not_applied(ScanDescription& scan, std::string_view correction, const Field& field, double neutral) {
  if (field && number_in(field.text) != neutral)
    scan.not_applied.push_back(fmt::format("{} ({})", correction, field.quoted()));
}

void refuse_projections(ScanDescription& scan, const std::string& reason) {
  scan.projections.open = [reason]() -> std::shared_ptr<Source> { throw Error(reason); };
}

void refuse_path(ScanDescription& scan, const Field& sign) {
  scan.notes.push_back("the values that are read describe one circle, which this scan is not");
  refuse_projections(scan, fmt::format("only a single circular scan is read from these files, and {}", sign.quoted()));
}

void require_agreement(double a, std::string_view a_origin, double b, std::string_view b_origin) {
  if (std::abs(a - b) > 1e-4 * std::abs(a))
    fail("the metadata disagree: {} gives {:.8g} and {} gives {:.8g}; correct or remove the one that is wrong",
         a_origin, a, b_origin, b);
}

void require_rows(const ScanDescription& scan, Index rows, const Path& table) {
  if (rows != scan.views && rows != scan.views + 1)
    fail("the metadata disagree: {} states {} projections and {} has {} rows; correct or remove the one that is wrong",
         scan.metadata[0].filename().string(), scan.views, table.string(), rows);
}

std::optional<Path> find_beside(const Path& folder, std::string_view name) {
  std::error_code error;
  if (std::filesystem::exists(folder / name, error)) return folder / name;
  const std::string wanted = lower_case(name);
  for (const auto& entry : std::filesystem::directory_iterator(folder, error))
    if (lower_case(entry.path().filename().string()) == wanted) return entry.path();
  return {};
}

Paths numbered_images(const Path& folder, std::string_view prefix) {
  const std::string start = lower_case(prefix);
  Paths files = entries_in(folder);
  std::erase_if(files,
                [&](const Path& file) { return !is_image(file) || !image_number(file, start) || is_own_output(file); });
  return files.empty() ? files : series_of(files).front();
}

StatedImages images_in(const Paths& files, std::string origin) {
  if (files.empty()) return {};
  return {files, std::move(origin), [files] { return open_images(files); }};
}

void state_projections(ScanDescription& scan, const Path& folder, const std::string& prefix) {
  std::string used = prefix;
  Paths files = numbered_images(folder, used);
  // A name with accents is in a Windows code page inside the file, and a scan may have been renamed since.
  if (const std::string own_name = scan.metadata[0].stem().string(); files.empty()) {
    files = numbered_images(folder, own_name);
    if (std::ssize(files) < scan.views)
      files.clear();
    else
      used = own_name;
  }
  const std::optional<std::string> fault = fault_in(scan, files, folder, used);
  if (!fault && std::ssize(files) > scan.views) {
    scan.notes.push_back(fmt::format("{} closes the turn, and is left out", files.back().filename().string()));
    files.pop_back();
  }
  scan.projections = images_in(files, files.empty() ? "" : files[0].filename().string() + " onwards");
  if (fault) refuse_projections(scan, *fault);
}

}  // namespace voxray::scanners
