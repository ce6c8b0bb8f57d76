// The stages that `correct` chains. The first makes line integrals, and the others map line integrals to line
// integrals.
#pragma once

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "stream/pipeline.hpp"
#include "voxray/corrections.hpp"

namespace voxray {

/// What turns counts into transmissions. Each table is a float32 image on the host, rotated and mirrored but not
/// cropped; a row stride of zero makes one row serve them all.
struct Calibration {
  Array dark, open, open_change;  ///< `open` is flat minus dark at the start of the scan.
  std::vector<float> blend;       ///< For each view, how much of `open_change` has happened.
  std::vector<float> drift;       ///< For each view, the line integral that air shows.
  bool logarithm = true;          ///< False when the stored values are line integrals.
};

/// The repaired pixels in each row. Any thread may use it.
class RepairCount {
 public:
  explicit RepairCount(Index rows) : by_row_(rows) {}

  /// From a band's counters, which are uint32 on the device and final once the queue gets here. They are fetched only
  /// when asked for, so that a job does not wait for its GPU at the end of every slab.
  void set(Queue& queue, Index first_row, const Array& counters);
  std::vector<Index> by_row() const;
  Index total() const;

 private:
  struct Band {
    Device* device;
    std::shared_ptr<Event> counted;
    Index first_row;
    Array counters;
  };

  mutable std::mutex mutex_;
  mutable std::vector<Band> unread_;
  mutable std::vector<Index> by_row_;
};

/// Stored images to the line integrals of a region. `count` may be null. The images are of the working type, or
/// float32, or uint16 if they are counts or transmissions.
std::shared_ptr<Stage> normalise_stage(ImageShape stored, const Layout& layout, Region region, Calibration calibration,
                                       std::shared_ptr<RepairCount> count);

/// With `transmission`, a bin is what one larger pixel would have measured; without, it is the mean of the values.
std::shared_ptr<Stage> bin_stage(ImageShape input, PerAxis<Index, 2> bin, bool transmission);

std::shared_ptr<Stage> bad_pixel_stage(ImageShape shape, double strength);
std::shared_ptr<Stage> beam_hardening_stage(ImageShape shape, std::vector<double> coefficients);
std::shared_ptr<Stage> paganin_stage(ImageShape shape, const Paganin& paganin);

/// Makes a first pass over `input`.
std::shared_ptr<Stage> ring_stage(const ViewStream& input, double strength, const Execution& execution);

/// The level of air in some views of raw counts. Throws InvalidArgument if they show none.
double estimate_white_level(const ViewStream& counts, const Execution& execution);

/// A StageRun from a function with the arguments of `StageRun::run`.
template <class Function>
std::unique_ptr<StageRun> run_of(Function function) {
  struct Run final : StageRun {
    Function body;
    explicit Run(Function&& given) : body(std::move(given)) {}
    void run(Queue& queue, Range views, ConstArrayView in, ArrayView out) override { body(queue, views, in, out); }
  };
  return std::make_unique<Run>(std::move(function));
}

/// `rows`, and `halo` more on each side, within an image of `size` rows.
inline Range with_halo(Range rows, Index halo, Index size) {
  return {std::max<Index>(rows.begin - halo, 0), std::min(rows.end + halo, size)};
}

}  // namespace voxray
