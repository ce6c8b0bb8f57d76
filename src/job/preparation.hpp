// From stored images to line integrals in a known geometry: corrections, then alignment.
#pragma once

#include "io/volumes/volume.hpp"
#include "job/scan.hpp"
#include "recon/correct/correct.hpp"
#include "voxray/fbp.hpp"

namespace voxray::job {

CorrectionOptions correction_options(const Scan& scan, const Choices& choices);
FbpOptions fbp_options(const Choices& choices);

/// float64 for an output of that type, and otherwise float32.
DType working_dtype(const Choices& choices);
/// What a reconstruction computes in. A solver has one type, which is that of the sums.
Reals reals_of(const Choices& choices);

/// Starts to read the images into memory, if the job needs most of their rows and they fit.
void start_reading(Scan& scan, const Context& context);

/// The stream of line integrals under these choices. A white level that is estimated is settled in them.
CorrectedScan line_integrals(const Scan& scan, Choices& choices, Context& context);

/// Settles the corrections, the alignment and the grid, in that order.
CorrectedScan prepare(Scan& scan, Context& context);

VolumeInfo volume_info(const Scan& scan, const Grid& grid);

}  // namespace voxray::job
