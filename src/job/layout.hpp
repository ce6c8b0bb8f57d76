// From settings to the Geometry and the Grid.
#pragma once

#include <string>
#include <vector>

#include "job/choices.hpp"
#include "voxray/conversions.hpp"
#include "voxray/corrections.hpp"

namespace voxray::job {

/// The part of a scan's geometry that lies in its images and tables, and not in single settings.
struct Track {
  Index views = 0;
  ImageShape shape{};  ///< Of the stored images; zero where that is unknown.
  std::vector<double> angles_deg;
  std::vector<View> vectors;  ///< In place of the angles and distances.
  std::vector<Shift> shifts;  ///< In the rotated and mirrored images; may be empty.
  std::string origin;         ///< Of the angles or vectors.

  bool complete() const { return shape[0] > 0 && !(angles_deg.empty() && vectors.empty()); }
};

/// Decides between cone and parallel beam. Throws InvalidArgument for distances that are missing or impossible.
void settle_beam(Choices& choices, const Track& track);

/// The indices that the setting picks from `size`; all of them if it has no value.
std::vector<Index> chosen_indices(const Choices& choices, std::string_view setting, Index size);

/// The rectangle that the setting names in the rotated images.
std::optional<Region> region_of(const Choices& choices, std::string_view setting, const Track& track);

Layout layout_of(const Choices& choices, const Track& track);

/// The rows and columns, and their pitch, after rotating and before cropping and binning.
ImageShape rotated_size(const Choices& choices, const Track& track);
PerAxis<double, 2> rotated_pixel(const Choices& choices);

/// The track's shifts, with their sign.
std::vector<Shift> shifts_of(const Choices& choices, const Track& track);

/// Whether the scan is a plain circle, apart from its shifts.
bool is_circular(const Choices& choices, const Track& track);

/// The chosen views, cropped and binned; unless `refined`, without the shifts and UFO's parameters.
Geometry geometry_of(const Choices& choices, const Track& track, bool refined = true);

/// Fills in the size and the voxel where they are not given.
void settle_grid(Choices& choices, const Track& track);

/// The grid of a volume of this shape, placed and turned by the settings.
Grid placed_grid(const Choices& choices, const Shape& shape, const PerAxis<double, 3>& voxel);

/// The whole grid, before slices are chosen from it. Its size and voxel must be settled.
Grid whole_grid(const Choices& choices);

/// The chosen slices.
Grid grid_of(const Choices& choices);

}  // namespace voxray::job
