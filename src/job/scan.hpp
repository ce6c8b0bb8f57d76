// A scan as its files and the settings describe it, before any pixel is read.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/images/images.hpp"
#include "io/scanners/scanner.hpp"
#include "job/choices.hpp"
#include "job/context.hpp"
#include "job/layout.hpp"

namespace voxray::job {

struct Images {
  std::shared_ptr<const Source> source;  ///< Null if there are none.
  std::string origin;
  Paths files;
};

struct Scan {
  Choices choices;
  Path place;   ///< The folder or file that holds the scan.
  Path folder;  ///< What relative paths start from.
  std::optional<ScanDescription> description;
  Images projections, flats, flats_after, darks;
  Track track;
  Paths inputs;                  ///< Every file that holds data for the job.
  bool may_stay_on_gpu = false;  ///< As for a `StoredScan`.
};

/// What to do about a scanner's missing images, or missing angles.
enum class Lacking { fail, warn };

/// Reads the settings files and the scanner's metadata that `input` leads to. It opens no image.
Scan find_scan(const Path& input, Choices choices, Context& context);

/// Opens the images, and fills in the track.
void open_scan(Scan& scan, Context& context, Lacking lacking = Lacking::fail);

/// Fills in the angles or vectors and the shifts, for the track's number of views.
void read_track(Scan& scan, Context& context, Lacking lacking = Lacking::fail);

/// Whether the open beam that the scanner logged for each view takes the place of a white level.
bool uses_logged_white_levels(const Scan& scan, const Choices& choices);

/// How many angles or vectors the settings list; nothing for a range of angles without a step.
std::optional<Index> listed_views(Scan& scan);

/// The file that `angles` names; empty if it names none.
Path angle_file(Scan& scan);

/// The file that a setting names. It joins the scan's inputs, and the setting is changed to hold from any directory.
Path input_file(Scan& scan, std::string_view setting);

/// The files that a setting's glob matches, likewise. Throws if there are none.
Paths input_files(Scan& scan, std::string_view setting);

/// How to read files that have no header, or several stacks. `dataset` is the setting that names the stack.
ImageOptions image_options(const Choices& choices, std::string_view dataset);

}  // namespace voxray::job
