// What the command does, as functions: from a scan on disk and some settings to a volume.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "voxray/array.hpp"
#include "voxray/error.hpp"
#include "voxray/execution.hpp"
#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray {

/// Names and values as the command line has them: {"axis_column", "1011.5"}, {"size", "64,512,512"},
/// {"mirror", "true"}. Hyphens and underscores are alike. docs/settings.md lists them all.
using Settings = std::vector<std::pair<std::string, std::string>>;

/// A setting that does not exist, or a value that is not of its form.
struct BadSetting : InvalidArgument {
  using InvalidArgument::InvalidArgument;
};

struct Job {
  /// A folder, a scan.toml, a vendor's metadata file, an HDF5 file or a stack of images. For `project`, a volume.
  std::filesystem::path input;
  Settings settings;
  /// With none, the result is returned in memory.
  std::filesystem::path output;
  Monitor monitor;
};

/// What a job found and did.
struct Report {
  std::string text;  ///< For people.
  std::string json;  ///< One object, with the names of the Python API.
};

struct JobResult {
  Report report;
  /// The volume, the slices of a sweep or the projections. Empty when the job has an output.
  Array array;
  std::optional<Geometry> geometry;  ///< As used, after alignment, cropping and binning.
  std::optional<Grid> grid;
};

namespace job {

/// What was found, where each value came from, and the memory plan. It reads no pixels.
JobResult info(const Job& job);

/// The axis column, its roll and the sense of rotation, from the data.
JobResult align(const Job& job);

JobResult reconstruct(const Job& job);

/// The corrected line integrals, with the geometry and grid that `reconstruct` would use, in memory.
JobResult load(const Job& job);

/// A picture of three orthogonal slices. It needs an output.
JobResult preview(const Job& job);

/// One slice for each value in the setting `range` of the setting `parameter`. The report has `values`, `scores`
/// and `best`.
JobResult sweep(const Job& job);

/// The line integrals of a stored volume.
JobResult project(const Job& job);

/// A scan of an analytic phantom. It takes no input.
JobResult simulate(const Job& job);

struct SettingInfo {
  std::string name;         ///< With underscores.
  std::string placeholder;  ///< What the value looks like, such as "A:B:STEP". Empty for a switch.
  std::string group;
  std::string help;
  std::string fallback;  ///< The default. Empty if there is none, or it depends on the scan.
};

/// The settings that the function with this name takes.
std::vector<SettingInfo> settings_of(std::string_view function);

}  // namespace job
}  // namespace voxray
