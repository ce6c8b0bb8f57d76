#include "io/scanners/lists.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/scanners/table.hpp"

namespace voxray {
namespace {

using scanners::Column;
using scanners::Table;

constexpr std::array<std::string_view, 12> angle_words{"angle",  "angles", "theta",   "phi", "omega",  "rotation",
                                                       "rotpos", "deg",    "degrees", "rad", "radian", "radians"};
constexpr std::array<std::string_view, 3> radian_words{"rad", "radian", "radians"};

/// As a program writes a vector: all the angles on one line.
bool is_one_row(const Table& table) {
  return table.columns.size() > 3 &&
         std::ranges::all_of(table.columns, [](const Column& column) { return column.numbers.size() == 1; });
}

const Column& angle_column(const Table& table) {
  const std::vector<const Column*> values = table.values(1);
  if (const Column* named = table.headed(angle_words)) return *named;
  if (values.size() != 1)
    fail("{}: any of {} numbers could be the angle; head its column 'angle', and write decimals with a point",
         table.first_line, values.size());
  if (values[0] == table.index())
    fail("{}: the only numbers are those headed {}; add a column headed 'angle'", table.first_line,
         scanners::excerpt(values[0]->heading));
  return *values[0];
}

/// Dates, times and remarks are words too, but have no ending such as ".tif".
bool names_images(const Column& column) {
  const auto has_ending = [](const std::string& name) {
    const std::string ending = extension_of(name);
    return ending.size() > 1 && ending[1] >= 'a' && ending[1] <= 'z';
  };
  return !column.words.empty() &&
         (has_ending(column.words[0]) || contains(column.heading, "name") || contains(column.heading, "file"));
}

}  // namespace

AngleList read_angle_list(const std::filesystem::path& file) {
  const Table table = scanners::read_table(file);
  AngleList list;
  if (is_one_row(table)) {
    for (const Column& column : table.columns) list.angles_deg.push_back(column.numbers[0]);
    return list;
  }
  const Column& angles = angle_column(table);
  list.angles_deg = angles.numbers;
  if (&angles == table.headed(radian_words))
    for (double& angle : list.angles_deg) angle = degrees(angle);
  if (const auto names = std::ranges::find_if(table.columns, names_images); names != table.columns.end())
    list.images = names->words;
  return list;
}

std::vector<Shift> read_shift_list(const std::filesystem::path& file) {
  return scanners::shifts_in(scanners::read_table(file), false);
}

}  // namespace voxray
