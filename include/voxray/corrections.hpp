// From the images that a scanner stored to line integrals. docs/corrections.md explains each step.
#pragma once

#include <optional>
#include <vector>

#include "voxray/array.hpp"
#include "voxray/execution.hpp"
#include "voxray/geometry.hpp"

namespace voxray {

/// What the stored numbers are.
enum class Values { counts, transmission, line_integrals };

/// A rectangle of pixels, counted after rotating and mirroring, before cropping and binning.
struct Region {
  Range rows, columns;
};

/// How stored images are turned and cut, in the order of the members.
struct Layout {
  int rotate_deg = 0;   ///< 0, 90, 180 or 270, where 90 is `numpy.rot90(image)`.
  bool mirror = false;  ///< Flips left and right.
  std::optional<Region> crop;
  PerAxis<Index, 2> bin = 1;  ///< Rows and columns left over at the end are dropped.
};

/// Phase retrieval for an object of one material (Paganin et al., J. Microsc. 206, 2002).
struct Paganin {
  double propagation_distance = 0;  ///< From the object to the detector, in mm.
  double energy_kev = 0;
  double delta_beta = 0;
  PerAxis<double, 2> pixel = 0.0;  ///< On the detector, in mm, after rotating and before binning.
  double magnification = 1;        ///< Of a cone beam: source_to_detector / source_to_axis.
};

/// Non-finite and impossible pixels are always repaired. Whatever else can alter real structure is off by default.
struct CorrectionOptions {
  Values values = Values::counts;
  /// The counts in the open beam, darks included, in place of flats. With neither, it is estimated from air.
  std::optional<double> white_level;
  /// The same for each stored image, as some scanners log it; in place of `white_level`.
  std::vector<double> white_levels;
  Layout layout;
  /// A region that the object never covers. Each view is scaled to make it clear, which undoes drift of the beam.
  std::optional<Region> air;
  double bad_pixels = 0;  ///< The strength of the search for dead and hot pixels: 0 is off, and 1 suits most scans.
  double rings = 0;       ///< The strength of ring removal: 0 is off, and 1 suits most scans.
  std::optional<Paganin> paganin;
  /// c0, c1, c2, ...: each line integral p becomes c0 + c1 p + c2 p^2 + ...
  std::vector<double> beam_hardening;
};

/// Stacks of reference images, laid out as the stored images are. Each stack is averaged.
struct References {
  std::optional<ConstArrayView> flats;
  std::optional<ConstArrayView> flats_after;  ///< With `flats`, each view gets a blend by its place in the scan.
  std::optional<ConstArrayView> darks;
};

struct CorrectionReport {
  Index repaired = 0;                 ///< Non-finite and impossible pixels.
  std::optional<double> white_level;  ///< The one that was used, given or estimated.
};

/// The shape of a stored image after rotating.
ImageShape rotated_shape(ImageShape stored, const Layout& layout);

/// The shape of a stored image after the whole layout. Throws InvalidArgument if the layout does not fit it.
ImageShape corrected_shape(ImageShape stored, const Layout& layout);

/// The geometry of the corrected images, from that of the rotated and mirrored ones.
Geometry crop_and_bin(const Geometry& geometry, const Layout& layout);

/// Arrays may have any type and strides, and lie on the host or on one GPU. `line_integrals` has `corrected_shape`.
CorrectionReport correct(ConstArrayView images, const References& references, ArrayView line_integrals,
                         const CorrectionOptions& options = {}, const Execution& execution = {});

}  // namespace voxray
