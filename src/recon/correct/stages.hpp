// The stages that `correct` chains. The first makes line integrals, or transmissions for a bin that follows it, and the
// others map line integrals to line integrals.
#pragma once

#include <memory>
#include <vector>

#include "backend/common/correction_functors.hpp"
#include "recon/correct/repair_count.hpp"
#include "stream/pipeline.hpp"
#include "voxray/corrections.hpp"

namespace voxray {

/// What turns counts into transmissions. Each table is a float32 image on the host, rotated and mirrored but not
/// cropped; a row stride of zero makes one row serve them all.
struct Calibration {
  Array dark, open, open_change;  ///< `open` is flat minus dark at the start of the scan.
  std::vector<float> blend;       ///< For each view, how much of `open_change` has happened.
  std::vector<float> drift;       ///< For each view, the line integral that air shows.
};

/// Stored images to the `result` of a region. `count` may be null. The images are of the working type, or
/// float32, or uint16 if they are counts or transmissions.
std::shared_ptr<Stage> normalise_stage(ImageShape stored, const Layout& layout, Region region, Calibration calibration,
                                       Normalised result, std::shared_ptr<RepairCount> count);

std::shared_ptr<Stage> bin_stage(ImageShape input, PerAxis<Index, 2> bin, Binned binned);
std::shared_ptr<Stage> bad_pixel_stage(ImageShape shape, double strength);
std::shared_ptr<Stage> beam_hardening_stage(ImageShape shape, std::vector<double> coefficients);
std::shared_ptr<Stage> paganin_stage(ImageShape shape, const Paganin& paganin);

/// Makes a first pass over `input`.
std::shared_ptr<Stage> ring_stage(const ViewStream& input, double strength, const Execution& execution);

/// The level of air in some views of raw counts. Throws InvalidArgument if they show none.
double estimate_white_level(const ViewStream& counts, const Execution& execution);

/// `rows`, and `halo` more on each side, within an image of `size` rows.
inline Range with_halo(Range rows, Index halo, Index size) {
  return {std::max<Index>(rows.begin - halo, 0), std::min(rows.end + halo, size)};
}

}  // namespace voxray
