// The angle, vectors and shift of each view.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "io/scanners/hdf5_scan.hpp"
#include "io/scanners/lists.hpp"
#include "io/scanners/table.hpp"
#include "job/angle_range.hpp"
#include "job/notation.hpp"
#include "job/scan.hpp"

namespace voxray::job {
namespace {

void require_one_each(std::string_view what, std::string_view origin, Index values, const Scan& scan) {
  if (values == scan.track.views) return;
  const std::string images = scan.projections.origin.empty() ? "" : fmt::format(" ({})", scan.projections.origin);
  fail("{} gives {} {}, but there are {} views{}; each view needs one", origin, values, what, scan.track.views, images);
}

std::vector<View> read_vectors(const Path& file) {
  const scanners::Table table = scanners::read_table(file);
  const auto columns = table.values(12);
  if (columns.size() != 12)
    fail("{} has {} numbers, and a view's vectors are twelve", table.first_line, columns.size());
  std::vector<View> views(columns[0]->numbers.size());
  for (std::size_t i = 0; i < views.size(); ++i) {
    const auto vector = [&](int first) {
      return Vec3{columns[first]->numbers[i], columns[first + 1]->numbers[i], columns[first + 2]->numbers[i]};
    };
    views[i] = {vector(0), vector(3), vector(6), vector(9)};
  }
  return views;
}

std::vector<double> given_angles(Scan& scan) {
  if (const Path file = angle_file(scan); !file.empty()) return read_angle_list(file).angles_deg;
  const auto spread = parse_spread(scan.choices.text("angles"));
  if (!spread) return scan.choices.numbers("angles");
  if (spread->step) require_one_each("angles", scan.choices.cite("angles"), spread->count(), scan);
  return spread->values(scan.track.views);
}

/// A pitch in micrometres, or distances in metres, make a flat detector span nearly 180 degrees.
void doubt_units(const Scan& scan, Context& context) {
  const Choices& choices = scan.choices;
  if (!choices.is("beam", "cone") || !choices.is("detector", "flat") || !scan.track.vectors.empty()) return;
  const double width = choices.numbers("pixel").back() * static_cast<double>(std::ranges::max(scan.track.shape));
  if (width > 4 * *choices.number("source_to_detector"))
    context.warn(
        fmt::format("{} makes the detector {:.5g} mm across, far more than {}; lengths without a unit are in mm",
                    choices.cite("pixel"), width, choices.cite("source_to_detector")));
}

void read_path(Scan& scan) {
  Choices& choices = scan.choices;
  Track& track = scan.track;
  if (choices.has("vectors") && choices.layer("vectors") >= choices.layer("angles")) {
    track.vectors = read_vectors(input_file(scan, "vectors"));
    track.origin = choices.cite("vectors");
    choices.drop("angles");
  } else if (choices.has("angles") && choices.layer("angles") >= choices.layer("angles_dataset")) {
    track.angles_deg = given_angles(scan);
    track.origin = choices.cite("angles");
    choices.drop("vectors");
  } else if (choices.has("angles_dataset") && !scan.projections.files.empty()) {
    auto angles = read_angles(Hdf5File(scan.projections.files[0]), choices.text("angles_dataset"));
    track.angles_deg = std::move(angles.values);
    track.origin = angles.origin;
    choices.drop("angles");
  } else if (scan.description) {
    if (!scan.description->angles_fault.empty())
      fail("{}; --angles gives others in their place", scan.description->angles_fault);
    track.vectors = scan.description->vectors.values;
    track.angles_deg = scan.description->angles_deg.values;
    track.origin = track.vectors.empty() ? scan.description->angles_deg.origin : scan.description->vectors.origin;
  }
}

/// A shift in the stored images, as one in the rotated and mirrored images.
Shift turned(Shift shift, const Layout& layout) {
  for (int turn = 0; turn < layout.rotate_deg; turn += 90) shift = {-shift.columns, shift.rows};
  return {shift.rows, layout.mirror ? -shift.columns : shift.columns};
}

void read_shifts(Scan& scan) {
  Choices& choices = scan.choices;
  if (choices.is("shifts", "none")) return;
  if (choices.has("shifts")) {
    scan.track.shifts = read_shift_list(input_file(scan, "shifts"));
    require_one_each("shifts", choices.cite("shifts"), std::ssize(scan.track.shifts), scan);
  } else if (scan.description && !scan.description->drift.values.empty()) {
    const StatedList<Shift>& drift = scan.description->drift;
    require_one_each("shifts", drift.origin, std::ssize(drift.values), scan);
    const Layout layout = layout_of(choices, scan.track);
    for (const Shift shift : drift.values) scan.track.shifts.push_back(turned(shift, layout));
    choices.offer(setting_named("drift_sign"), {"auto", drift.origin, Layer::scanner});
  }
}

}  // namespace

Path angle_file(Scan& scan) {
  const std::string angles = scan.choices.text("angles");
  return angles.empty() || parse_spread(angles) || parse_numbers(angles) ? Path() : input_file(scan, "angles");
}

std::optional<Index> listed_views(Scan& scan) {
  if (scan.choices.has("vectors")) return read_vectors(input_file(scan, "vectors")).size();
  const auto spread = parse_spread(scan.choices.text("angles"));
  if (!spread) return given_angles(scan).size();
  return spread->step ? std::optional(spread->count()) : std::nullopt;
}

void read_track(Scan& scan, Context& context, Lacking lacking) {
  read_path(scan);
  const Track& track = scan.track;
  if (!track.vectors.empty()) {
    require_one_each("sets of vectors", track.origin, std::ssize(track.vectors), scan);
    for (const char* name : {"source_to_axis", "source_to_detector", "axis_column", "central_row", "axis_roll",
                             "axis_tilt", "axis_offset", "direction", "helix_pitch"})
      if (scan.choices.layer(name) == Layer::flag)
        context.warn(fmt::format("{} has no effect, since vectors describe the scan ({})", scan.choices.cite(name),
                                 track.origin));
  } else if (!track.angles_deg.empty()) {
    require_one_each("angles", track.origin, std::ssize(track.angles_deg), scan);
    doubt_count(scan, context);
  } else {
    constexpr const char* advice =
        "nothing gives the angles of the views; add --angles 0:360 for a full turn in equal steps, 0:180 for half a "
        "turn, 0..360 if the last view repeats the first, or a file with an angle for each view";
    if (lacking == Lacking::fail) throw InvalidArgument(advice);
    context.warn(advice);
  }
  read_shifts(scan);
  settle_beam(scan.choices, track);
  if (scan.choices.has("pixel")) return doubt_units(scan, context);
  if (!track.vectors.empty()) return;
  if (scan.choices.is("beam", "cone") || scan.choices.layer("voxel") == Layer::flag)
    context.warn(
        "there is no pixel size, so distances and voxels are taken to be in pixels; if they are in mm, give --pixel");
  else
    context.note("there is no pixel size, so lengths are in pixels and values in 1/pixel; --pixel gives it");
}

}  // namespace voxray::job
