// The parameters that a sweep can vary.
#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "geometry/circular.hpp"
#include "geometry/conversions/motion.hpp"
#include "geometry/conversions/ufo.hpp"
#include "voxray/conversions.hpp"
#include "voxray/sweep.hpp"

namespace voxray {
namespace {

struct ScanSetting {
  std::string_view name;
  void (*set)(Circular& scan, double value);
};

constexpr std::array<ScanSetting, 8> scan_settings{{
    {"axis-column", [](Circular& scan, double value) { scan.axis_column = value; }},
    {"central-row", [](Circular& scan, double value) { scan.central_row = value; }},
    {"axis-roll", [](Circular& scan, double value) { scan.axis_roll_deg = value; }},
    {"axis-tilt", [](Circular& scan, double value) { scan.axis_tilt_deg = value; }},
    {"axis-offset", [](Circular& scan, double value) { scan.axis_offset = value; }},
    {"source-to-axis", [](Circular& scan, double value) { scan.source_to_axis = value; }},
    {"source-to-detector", [](Circular& scan, double value) { scan.source_to_detector = value; }},
    {"pixel", [](Circular& scan, double value) { scan.pixel = value; }},
}};

Geometry with_setting(const Geometry& geometry, const ScanSetting& setting, double value) {
  require(geometry.circular().has_value(),
          "free vectors have no {} to vary; sweep a circular geometry, or give the geometry of each trial",
          setting.name);
  require(geometry.beam() == Beam::cone || !setting.name.starts_with("source"), "a parallel beam has no {} to vary",
          setting.name);
  Circular scan = *geometry.circular();
  setting.set(scan, value);
  return circular_geometry(scan, geometry.beam());
}

/// The grid keeps its voxels and turns with the volume angles.
Trial with_ufo_parameter(const Trial& base, UfoParameters ufo, std::string_view name, double value) {
  // A turn that is the same in every view goes into the grid alone, so those trials share their filtered views.
  const bool same_rays = name.starts_with("volume") && ufo.volume_angle_x.size() == 1 &&
                         ufo.volume_angle_y.size() == 1 && ufo.volume_angle_z.size() == 1;
  const Axes before = from_ufo(ufo).grid.axes();
  set_ufo_parameter(ufo, name, {value});
  const Setup setup = from_ufo(ufo);
  const Axes turn = setup.grid.axes() * transposed(before);
  const auto [z, y, x] = base.grid.center();
  const Vec3 center = turn * Vec3{x, y, z};
  const Grid grid(base.grid.shape(), base.grid.voxel(), {center.z, center.y, center.x}, turn * base.grid.axes());
  return {same_rays ? base.geometry : setup.geometry, grid, base.options};
}

Trial with_value(Trial trial, const UfoParameters* ufo, std::string_view name, double value) {
  const Grid& grid = trial.grid;
  if (name == "cutoff")
    trial.options.cutoff = value;
  else if (name == "z")
    trial.grid = {grid.shape(), grid.voxel(), {value, grid.center()[1], grid.center()[2]}, grid.axes()};
  else if (const auto* setting = std::ranges::find(scan_settings, name, &ScanSetting::name);
           setting != scan_settings.end())
    trial.geometry = with_setting(trial.geometry, *setting, value);
  else
    return with_ufo_parameter(trial, ufo ? *ufo : to_ufo(trial.geometry), name, value);
  return trial;
}

std::vector<Trial> trials_of(const Trial& base, const UfoParameters* ufo, std::string_view parameter,
                             std::span<const double> values) {
  std::string name(parameter);
  std::ranges::replace(name, '_', '-');
  if (name == "axis-roll-deg" || name == "axis-tilt-deg") name.erase(name.rfind('-'));
  const std::vector<std::string> known = sweep_parameters();
  require(std::ranges::find(known, name) != known.end(), "a sweep cannot vary '{}'; it can vary {}", parameter,
          fmt::join(known, ", "));

  const Index slice = base.grid.shape()[0] / 2;
  const Trial sliced{base.geometry, base.grid.part(0, {slice, slice + 1}), base.options};
  std::vector<Trial> trials;
  trials.reserve(values.size());
  for (const double value : values) trials.push_back(with_value(sliced, ufo, name, value));
  return trials;
}

}  // namespace

std::vector<std::string> sweep_parameters() {
  std::vector<std::string> names;
  names.reserve(scan_settings.size());
  for (const ScanSetting& setting : scan_settings) names.emplace_back(setting.name);
  names.insert(names.end(), {"cutoff", "z"});
  for (const std::string_view name : ufo_parameter_names()) names.emplace_back(name);
  return names;
}

std::vector<Trial> vary(const Trial& base, std::string_view parameter, std::span<const double> values) {
  return trials_of(base, nullptr, parameter, values);
}

std::vector<Trial> vary(const Trial& base, const UfoParameters& ufo, std::string_view parameter,
                        std::span<const double> values) {
  return trials_of(base, &ufo, parameter, values);
}

}  // namespace voxray
