// All that the host works out before views are weighted and filtered.
//
// A view is put on its levelled detector, multiplied by `WeighColumns` and `Obliquity`, padded to `period()`, convolved
// with the ramp, and cut to the detector's columns and `lead` and `trail` more. Back-projecting that with a weight of
// 1 / depth^2 gives 1/mm.
#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "backend/common/fbp_functors.hpp"
#include "geometry/coverage.hpp"
#include "voxray/fbp.hpp"

namespace voxray {

/// Equal plans give equal views.
struct FilterPlan {
  Index input_rows = 0;
  ImageShape level{};  ///< The shape of the levelled detector.
  /// Columns of output before and after the detector's. Half-fan weights leave nothing at the short side, but the ramp
  /// spreads the row past it, over voxels that lie in the field of view.
  Index lead = 0, trail = 0;
  double arc_pitch = 0;  ///< Columns per radian; zero on a flat detector.
  Filter filter = Filter::ram_lak;
  double cutoff = 1;
  Padding padding = Padding::smooth;
  Redundancy redundancy;

  // One for each view.
  std::vector<Fan> fans;
  std::vector<Obliquity<double>> obliquities;
  std::vector<Warp<double>> warps;  ///< Empty when the levelled pixels are the real ones.

  ImageShape output_shape() const { return {level[0], lead + level[1] + trail}; }
  /// The length of the transform.
  Index period() const { return fft_size(2 * output_shape()[1]); }
  RowLayout layout() const { return {static_cast<int>(lead), static_cast<int>(level[1]), static_cast<int>(period())}; }
  /// A column, in half-widths of the field of view.
  double per_column() const { return 2.0 / static_cast<double>(output_shape()[1]); }
  /// The rows of the real detector that some rows of the output depend on.
  Range rows_needed(Range rows) const;
  /// Then it serves any number of rows.
  bool treats_rows_alike() const;

  friend bool operator==(const FilterPlan&, const FilterPlan&) = default;
};

FilterPlan plan_filter(const Geometry& geometry, const Coverage& coverage, const FbpOptions& options);

/// The scene in which the plan's output is back-projected.
Scene filtered_scene(const FilterPlan& plan, const Coverage& coverage, const Grid& grid);

/// The gain at each frequency, for `Queue::convolution`.
std::vector<double> ramp_response(const FilterPlan& plan);

/// A table of doubles, or of structs that hold nothing else, on the device in the working type T.
template <class T, class Entry>
Array upload_as(Queue& queue, const std::vector<Entry>& table) {
  std::vector<double> numbers(table.size() * sizeof(Entry) / sizeof(double));
  if (numbers.empty()) return {};
  std::memcpy(numbers.data(), table.data(), table.size() * sizeof(Entry));
  return upload<T>(queue, std::vector<T>(numbers.begin(), numbers.end()));
}

/// The `WeighColumns` of some views, from `plan.fans` on the device.
template <class T>
void weigh_columns(Queue& queue, const FilterPlan& plan, const Array& fans, Range views, ArrayView weights) {
  queue.map(weights.shape, WeighColumns<T>{static_cast<const Fan*>(fans.data) + views.begin, plan.redundancy,
                                           plan.layout(), plan.arc_pitch != 0, weights});
}

}  // namespace voxray
