// What a scanner's own files say about a scan. docs/scanners.md lists the formats.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stream/source.hpp"
#include "voxray/conversions.hpp"

namespace voxray {

/// The value of one setting, as it would be typed.
struct StatedSetting {
  std::string name;    ///< "source_to_axis"
  std::string value;   ///< "76.75"; lengths are in mm.
  std::string origin;  ///< "radiogram.xtekct: SrcToObject"
  bool guess = false;  ///< A starting point only, to be checked against the projections.
};

/// One value for each view, or none.
template <class T>
struct StatedList {
  std::vector<T> values;
  std::string origin;
};

/// Images that are found now and opened later.
struct StatedImages {
  std::vector<std::filesystem::path> files;  ///< Those that exist, in order.
  std::string origin;                        ///< "Proj/img_#####.tif", or "tooth.h5: /exchange/data"
  /// Empty if the scan has no such images. Throws if any is missing, or differs from what the metadata states.
  std::function<std::shared_ptr<Source>()> open;
  std::vector<std::filesystem::path> behind;  ///< The files that an HDF5 dataset leads to.
};

struct ScanDescription {
  std::string scanner;                          ///< "Nikon"
  std::vector<std::filesystem::path> metadata;  ///< Every file that was read; the main one first.

  /// Any of beam, source_to_axis, source_to_detector, pixel, mirror, values, white_level, axis_column, central_row,
  /// axis_roll, axis_tilt, axis_offset, energy and propagation_distance. `pixel` is one number, or "ROW,COLUMN".
  std::vector<StatedSetting> settings;

  Index views = 0;                  ///< As stated, without a vendor's extra image at the end of the turn.
  std::optional<ImageShape> shape;  ///< Of the stored images.
  StatedList<double> angles_deg;    ///< The sense is a guess. Empty if the files have none.
  StatedList<View> vectors;         ///< Only for a path that is no circle; they then replace angles and distances.
  StatedList<Shift> drift;          ///< In the stored images. The sign is a guess.
  StatedList<double> white_levels;  ///< The open beam in each view, where the scanner logs it.

  /// Why the angles in the files cannot be used. That is an error unless the user gives others.
  std::string angles_fault;

  StatedImages projections;         ///< Always has `open`.
  StatedImages flats, flats_after;  ///< From before and after the scan. There are none after without some before.
  StatedImages darks;

  /// The names of the parts, where there are several. If none was chosen, all else describes the first, and
  /// `projections.open` throws a message that lists them.
  std::vector<std::string> parts;
  std::vector<std::string> not_applied;  ///< Corrections that the files ask for.
  std::vector<std::string> notes;        ///< What was left out or assumed.
  bool handedness_confirmed = false;     ///< With `mirror` as stated.

  /// Null if the files do not state it.
  const StatedSetting* find(std::string_view name) const;
};

/// Reads a scanner's metadata file or HDF5 file, or a folder that holds one; the projections need not be there.
/// Empty if `path` is nothing that a reader knows. Parts count from 0.
std::optional<ScanDescription> describe_scan(const std::filesystem::path& path, std::optional<Index> part = {});

}  // namespace voxray
