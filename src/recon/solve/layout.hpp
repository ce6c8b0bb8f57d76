// Which rays and voxels a solver works on, and in what order.
#pragma once

#include <vector>

#include "geometry/scene.hpp"
#include "voxray/solve.hpp"

namespace voxray {

/// Of an axis of the grid.
enum class End { first, last };
inline constexpr std::array both_ends{End::first, End::last};

/// The voxels that are solved for beyond the grid's two ends, and beyond each of its four sides.
struct Margins {
  Index below = 0, above = 0, sides = 0;
  /// Whether the side margins are wide enough for the rays that pass beside the grid too.
  bool all_rays = false;
  bool overfills = false;  ///< Whether the object is wider than the field of view.
  /// How many voxels farther it goes on at each side. That part is solved for beforehand, in coarser ones.
  Index beyond = 0;

  bool drop_rays() const { return sides > 0 && !all_rays; }
  Index& at(End end) { return end == End::first ? below : above; }
  Index at(End end) const { return end == End::first ? below : above; }
  /// The grid's own voxels, in a volume with these margins.
  ArrayView within(ArrayView volume) const;

  friend bool operator==(const Margins&, const Margins&) = default;
};

/// The slices beyond either end that are crossed by the rays which meet the grid, within such side margins.
Margins slices_crossed(const Scene& scene, Index sides = 0);

/// With so many more voxels at each of the four sides.
Scene widened(Scene scene, Index voxels);

struct SolveLayout {
  /// With any margin, only the views and rows that meet the grid are kept.
  SolveLayout(const Scene& whole, Margins margins, const SolveOptions& options);

  /// Any grid with its margins, as these rows and views see it, in the order of the subsets.
  Scene arranged(const Scene& whole, Margins added) const;

  Margins margins;
  Range views, rows;
  std::vector<Range> order;    ///< Bundles of views, subset by subset, counted from `views.begin`.
  std::vector<Range> subsets;  ///< Of the views in that order.
  Scene scene;                 ///< With the margins, and the views in that order.
};

}  // namespace voxray
