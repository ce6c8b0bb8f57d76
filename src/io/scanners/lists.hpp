// Tables with a line for each view, as people and spreadsheets save them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "voxray/conversions.hpp"

namespace voxray {

struct AngleList {
  std::vector<double> angles_deg;
  std::vector<std::string> images;  ///< A name for each angle as the file spells it, or none.
};

/// An angle, and optionally an image name, on each line. Throws, naming the line, where the meaning is in doubt.
AngleList read_angle_list(const std::filesystem::path& file);

/// Two numbers on each line, in pixels: along the rows (y), then along the columns (x), unless a header says otherwise.
std::vector<Shift> read_shift_list(const std::filesystem::path& file);

}  // namespace voxray
