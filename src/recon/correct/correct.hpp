// The corrections as stages of a stream.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "stream/pipeline.hpp"
#include "voxray/corrections.hpp"

namespace voxray {

/// A scan as it is stored. The references may be null.
struct StoredScan {
  std::shared_ptr<const Source> images, flats, flats_after, darks;
  std::vector<Index> views;  ///< The images to use, in order; all of them when empty.
  /// The caller needs one device, and little of its memory: so a GPU may keep the images between passes.
  bool may_stay_on_gpu = false;
};

class RepairCount;

struct CorrectedScan {
  ViewStream line_integrals;
  std::optional<double> white_level;  ///< The one in use, given or estimated.
  std::shared_ptr<const RepairCount> repairs;

  /// The non-finite and impossible pixels in each row of the cropped image, over all views. A row counts once it has
  /// been streamed in every view, and only once; so the counts of several processes merge by their maximum.
  std::vector<Index> repaired_by_row() const;
  Index repaired() const;
};

/// Averages the references, and makes the first passes that the options need: a few views to estimate the white level
/// (which the monitor is told), the air region of every view for drift, the whole scan for rings.
CorrectedScan correct(const StoredScan& scan, const CorrectionOptions& options, const Execution& execution);

/// For corrections from host memory to host memory. Where the device is "auto", little work stays on the CPU, which is
/// done before the images would have been to a GPU and back.
Execution suited_to(const Shape& stored, const CorrectionOptions& options, Execution execution);

/// A column of the corrected images, as a column before cropping and binning.
double column_before_crop(double column, const Layout& layout);

}  // namespace voxray
