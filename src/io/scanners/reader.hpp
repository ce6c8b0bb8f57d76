// What the readers of scanners' files have in common.
#pragma once

#include "io/images/hdf5.hpp"
#include "io/images/images.hpp"
#include "io/scanners/field.hpp"
#include "io/scanners/scanner.hpp"

namespace voxray::scanners {

/// One scan, or one part of a scan.
struct Part {
  std::string name;  ///< Of its images. Parts of one name are one scan, described twice.
  ScanDescription scan;
};

using Parts = std::vector<Part>;

// Each reader gives nothing for a file that is not its own, and throws for one of its own that cannot be right.
Parts read_nikon(const Path& file);
Parts read_bruker(const Path& file);
Parts read_phoenix(const Path& file);
Parts read_tescan(const Path& file);
Parts read_rx_solutions(const Path& file);
Parts read_dxchange(const Hdf5File& file);
Parts read_nexus(const Hdf5File& file);

void state(ScanDescription& scan, std::string name, double value, std::string origin);
/// States a value whose sign is unconfirmed, or which a vendor may have left at zero for want of knowing it.
void guess(ScanDescription& scan, std::string name, double value, std::string origin);
void state_pixel(ScanDescription& scan, double row_pitch, double column_pitch, std::string origin);
/// Returns the magnification. `unit` is in mm.
double state_distances(ScanDescription& scan, const Field& source_to_axis, const Field& source_to_detector,
                       double unit = 1);
void state_size(ScanDescription& scan, const Field& views, const Field& rows, const Field& columns);
void state_even_angles(ScanDescription& scan, double start_deg, double step_deg, std::string origin);

/// Adds a correction to those not applied, unless the field is missing or has the value that asks for nothing.
void not_applied(ScanDescription& scan, std::string_view correction, const Field& field, double neutral = 0);
/// For a scan that can be described, but would come out wrong.
void refuse_projections(ScanDescription& scan, const std::string& reason);
/// For a scan that `sign` shows to be a helix or a stack, with a note for those who name the projections themselves.
void refuse_path(ScanDescription& scan, const Field& sign);

/// Throws unless two files' values of one quantity agree, as far as their rounding allows.
void require_agreement(double a, std::string_view a_origin, double b, std::string_view b_origin);

/// Throws unless a table has a row for each view, or one more for the end of the turn.
void require_rows(const ScanDescription& scan, Index rows, const Path& table);

template <class T>
StatedList<T> per_view(const ScanDescription& scan, std::vector<T> rows, const Path& table) {
  require_rows(scan, std::ssize(rows), table);
  rows.resize(scan.views);
  return {std::move(rows), table.filename().string()};
}

/// The file or folder of this name in `folder`, in any case.
std::optional<Path> find_beside(const Path& folder, std::string_view name);

/// The images named by `prefix`, perhaps a separator, and a number. Previews and reference images have other names.
Paths numbered_images(const Path& folder, std::string_view prefix);

/// `open` is left empty if there are no files.
StatedImages images_in(const Paths& files, std::string origin);

/// Finds the images named by `prefix`, or else like the metadata file. There must be one for each view, and may be
/// one more at the end of the turn, which is left out.
void state_projections(ScanDescription& scan, const Path& folder, const std::string& prefix);

}  // namespace voxray::scanners
