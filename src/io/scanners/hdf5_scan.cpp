#include "io/scanners/hdf5_scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/scanners/reader.hpp"

namespace voxray {
namespace {

std::string unit_of(const Hdf5File& file, const std::string& dataset) {
  // ESRF's older files have `unit`.
  return lower_case(file.text(dataset, "units").value_or(file.text(dataset, "unit").value_or("")));
}

std::optional<double> positive_number(const Hdf5File& file, const std::string& dataset) {
  const auto numbers = file.numbers(dataset);
  if (!numbers || numbers->empty() || !(numbers->front() > 0 && std::isfinite(numbers->front()))) return {};
  return numbers->front();
}

}  // namespace

StatedList<double> read_angles(const Hdf5File& file, const std::string& dataset, std::span<const Index> entries) {
  StatedList<double> angles{file.numbers(dataset).value_or(std::vector<double>{}), scanners::origin_of(file, dataset)};
  if (angles.values.empty()) fail("{} must be a dataset of angles, and is missing or holds no numbers", angles.origin);
  if (!entries.empty()) {
    const std::vector<double> all = std::exchange(angles.values, {});
    for (const Index entry : entries) angles.values.push_back(all.at(entry));
  }
  for (const double& angle : angles.values)
    if (!std::isfinite(angle))
      fail("{} must be finite, and has {} for view {}", angles.origin, angle, &angle - angles.values.data());

  const std::string unit = unit_of(file, dataset);
  const auto [least, greatest] = std::ranges::minmax(angles.values);
  if (least == greatest && angles.values.size() > 1) fail("{} gives every view the angle {}", angles.origin, least);
  const bool like_radians = unit.empty() && greatest - least > 3 && greatest - least < 7;
  if (like_radians) angles.origin += ", taken for radians";
  if (like_radians || unit.starts_with("rad"))
    for (double& angle : angles.values) angle = degrees(angle);
  else if (!unit.empty() && !unit.starts_with("deg") && unit != "\u00B0")
    fail("{} must be in degrees or radians, and its units are {}", angles.origin, scanners::excerpt(unit));
  return angles;
}

namespace scanners {

std::string origin_of(const Hdf5File& file, const std::string& dataset) {
  return fmt::format("{}: {}", file.path().filename().string(), dataset);
}

std::optional<double> length_mm(const Hdf5File& file, const std::string& dataset) {
  const std::optional<double> length = positive_number(file, dataset), unit = millimetres_per(unit_of(file, dataset));
  if (!length || !unit) return {};
  return *length * *unit;
}

void state_hdf5_angles(ScanDescription& scan, const Hdf5File& file, const std::string& dataset,
                       std::span<const Index> entries) try {
  StatedList<double> angles = read_angles(file, dataset, entries);
  if (std::ssize(angles.values) != scan.views)
    fail("{} has {} angles for {} projections", angles.origin, angles.values.size(), scan.views);
  scan.angles_deg = std::move(angles);
} catch (const Error& error) {
  scan.angles_fault = error.what();
}

void state_hdf5_pixel(ScanDescription& scan, const Hdf5File& file, const std::string& rows,
                      const std::string& columns) {
  if (scan.find("pixel") || !file.is_dataset(columns)) return;
  if (const std::optional<double> pitch = length_mm(file, columns))
    state_pixel(scan, length_mm(file, rows).value_or(*pitch), *pitch, origin_of(file, columns));
  else
    scan.notes.push_back(fmt::format("{} is no positive length with units, and is not used", origin_of(file, columns)));
}

void state_hdf5_energy(ScanDescription& scan, const Hdf5File& file, const std::string& dataset) {
  const std::string unit = unit_of(file, dataset);
  const std::optional<double> energy = positive_number(file, dataset);
  if (energy && !scan.find("energy") && (unit == "kev" || unit == "ev"))
    state(scan, "energy", unit == "ev" ? *energy / 1000 : *energy, origin_of(file, dataset));
}

Shape stack_shape(const Hdf5File& file, const std::string& dataset) {
  const std::vector<Index> extent = file.extent(dataset);
  if (extent.size() != 3 || !is_within_limits({extent[0], extent[1], extent[2]}))
    fail("{} must be a stack of 1 to {} images of at most {} pixels, and has the shape ({})", origin_of(file, dataset),
         most_images, most_pixels_per_image, fmt::join(extent, ", "));
  return {extent[0], extent[1], extent[2]};
}

}  // namespace scanners
}  // namespace voxray
