#include "targets.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "io/images/images.hpp"
#include "io/scanners/lists.hpp"
#include "io/scanners/scanner.hpp"
#include "io/volumes/volume.hpp"
#include "job/settings_file.hpp"
#include "voxray/error.hpp"

namespace voxray::testing {
namespace {

void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error(what);
}

bool finite(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

void read_scan(const Path& folder) {
  const std::optional<ScanDescription> scan = describe_scan(folder);
  if (!scan) throw Error("no scan");
  promise(scan->views > 0 && scan->views <= most_images && scan->projections.open, "a scan has views");
  for (const Index size : {std::ssize(scan->angles_deg.values), std::ssize(scan->vectors.values),
                           std::ssize(scan->drift.values), std::ssize(scan->white_levels.values)})
    promise(size == 0 || size == scan->views, "a list has a value for each view");
  promise(finite(scan->angles_deg.values), "angles are finite");
  for (const StatedSetting& setting : scan->settings)
    promise(std::isfinite(std::strtod(setting.value.c_str(), nullptr)), "settings are finite");
}

void read_angles(const Path& file) {
  const auto [angles, images] = read_angle_list(file);
  promise(!angles.empty() && finite(angles), "angles are finite");
  promise(images.empty() || images.size() == angles.size(), "each angle has an image, or none has");
}

/// The first and last rows of the first and last images, into memory of exactly their size.
void read_corners(const Source& source) {
  const auto [images, rows, columns] = source.shape();
  promise(images > 0 && rows > 0 && columns > 0 && columns <= most_pixels_across, "a stack is within the limits");
  std::vector<char> row(columns * size_of(source.dtype()));
  source.read(0, {0, 1}, row.data());
  source.read(images - 1, {rows - 1, rows}, row.data());
}

void parse(const std::string& kind, const Path& folder, const Path& file) {
  if (kind == "angles") {
    read_angles(file);
  } else if (kind == "shifts") {
    promise(!read_shift_list(file).empty(), "a list has a shift");
  } else if (kind == "rtk") {
    from_rtk(read_rtk(file), {{4, 6}});
  } else if (kind == "images") {
    read_corners(*open_images({file}));
  } else if (kind == "volumes") {
    // The target is a volume, a file inside one, or the header beside a raw one.
    const Path top = folder / *file.lexically_relative(folder).begin();
    read_corners(*open_volume(top.extension() == ".vgi" ? Path(top).replace_extension(".raw") : top).slices);
  } else if (kind == "settings") {
    job::Choices choices(job::for_all);
    job::read_settings(file, job::Layer::scan_file, choices);
    job::settings_text(choices);
  } else {
    read_scan(folder);
  }
}

}  // namespace

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(Folder::seeds()))
    if (entry.is_regular_file()) names.push_back(entry.path().lexically_relative(Folder::seeds()));
  std::ranges::sort(names);
  return names;
}

Target::Target(const std::string& name)
    : kind_(name.substr(0, name.find('/'))),
      file_(name.substr(kind_.size() + 1)),
      folder_(kind_),
      seed_(folder_.read(file_)) {}

bool Target::accepts(const std::string& bytes) const {
  try {
    parse(kind_, folder_.path, folder_.write(file_, bytes));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace voxray::testing
