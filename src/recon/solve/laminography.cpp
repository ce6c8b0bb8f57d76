#include "recon/solve/laminography.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/math.hpp"
#include "recon/solve/layers.hpp"

namespace voxray {
namespace {

/// A trial has at least so many slices and voxels across, if the grid has. Its voxels may be twice as wide as thick.
constexpr Index trial_slices = 16, trial_width = 32;
/// A step adds one slice in so many at an end. The last steps are half as long.
constexpr Index growth = 5;
/// The limits of the side margins, in widths of the grid.
constexpr std::array side_limits{0.0, 0.5, 1.5};
/// A misfit this small tells more of the voxels' coarseness than of the sample.
constexpr double least_misfit = 1e-4;
/// In slices, the error that interpolation makes in the length of a ray through a plate.
constexpr double face_ripple = 0.07;
/// Margins must pay for themselves: twice the slices, or the next side limit, by so many times less misfit.
constexpr double price_of_slices = 1.03, price_of_sides = 1.03;

/// The mean sine of the angle between the central ray and the slices.
double rise_of(const Scene& scene) {
  double sum = 0;
  for (const Pose& pose : scene.poses)
    sum += std::abs(
        unit(ray_through(pose, scene.optics, middle(scene.rows), middle(scene.columns)).along * scene.voxel).z);
  return sum / static_cast<double>(scene.views());
}

/// A guess at how far the sample goes on, or the direction of a step to another.
struct Extent {
  Index below = 0, above = 0;
  Index width = 0;  ///< In `side_limits`.

  friend auto operator<=>(const Extent&, const Extent&) = default;
};

/// Looks for the extent with which a quick solution from a few views best predicts the views in between. Too few slices
/// cannot hold what the views show, and too many let it spread along the rays. Noise adds much the same to every
/// misfit.
class Search {
 public:
  Search(const Task& task, const Scene& scene, const Execution& execution)
      : task_(task), scene_(scene), execution_(execution), most_(slices_crossed(scene)), rise_(rise_of(scene)) {}

  /// Steps in these directions, by one slice in so many, until no step gains.
  void descend(std::initializer_list<Extent> directions, Index one_in) {
    for (std::size_t before = 0; before != visited_.size();) {
      before = visited_.size();
      for (const Extent direction : directions)
        while (step(direction, one_in)) continue;
    }
  }

  Index slices() const { return slices_of(best_); }
  Margins margins() const { return margins_of(best_); }

 private:
  struct Trial {
    double misfit;
    bool reaches_sides;
  };

  Index slices_of(Extent extent) const { return scene_.volume[0] + extent.below + extent.above; }
  Index grid_width() const { return std::min(scene_.volume[1], scene_.volume[2]); }

  /// At the sides, as far as a ray runs through the slices.
  Margins margins_of(Extent extent) const {
    const double height = static_cast<double>(slices_of(extent)) * scene_.voxel.z;
    const double run = height * std::sqrt(1 - rise_ * rise_) / rise_ / std::min(scene_.voxel.x, scene_.voxel.y);
    const auto width = static_cast<double>(std::max(scene_.volume[1], scene_.volume[2]));
    return {extent.below, extent.above, std::lround(std::min(run + 2, side_limits.at(extent.width) * width))};
  }

  Shape bins_for(Extent extent) const {
    const Index slices = slices_of(extent), width = grid_width() + margins_of(extent).sides;
    const Index across = std::max<Index>(1, std::min(2 * slices / trial_slices, width / trial_width));
    return {std::clamp<Index>(slices / trial_slices, 1, across), across, across};
  }

  Trial trial(Extent extent, const Shape& bins);
  bool step(Extent direction, Index one_in);

  const Task& task_;
  const Scene& scene_;
  const Execution& execution_;
  Margins most_;
  double rise_;
  Extent best_;
  std::set<Extent> visited_{best_};  ///< Other bins may reverse a verdict.
  std::map<std::pair<Extent, Shape>, Trial> trials_;
};

Search::Trial Search::trial(Extent extent, const Shape& bins) {
  if (const auto known = trials_.find({extent, bins}); known != trials_.end()) return known->second;
  const Grid grid = binned(task_.projector.grid(), bins);
  const Margins fine = margins_of(extent);
  const auto coarse = [&](Index voxels, int axis) {
    return std::lround(static_cast<double>(voxels * grid.shape()[axis]) / static_cast<double>(scene_.volume[axis]));
  };
  const Margins margins{coarse(fine.below, 0), coarse(fine.above, 0), coarse(fine.sides, 1)};
  const Index views = std::max<Index>(2, ceil_div(scene_.views(), std::clamp<Index>(scene_.views() / 24, 16, 32)));
  const Index pixels = pixel_step(bins[1], std::ranges::max(pixel_in_voxels(scene_)));
  // Only a sample's outline and detail show its depth. In a wide, flat one they are a small part, and show later.
  const Index iterations = std::clamp<Index>(2 * grid_width() / std::max(scene_.volume[0], trial_slices), 16, 40);
  const auto from = [&](Index view) { return task_.thinned({view, 0, 0}, {views, pixels, pixels}, iterations, grid); };
  Task fitted = from(0);
  // The steps of cgls change erratically with the margins, and so would the noise that it fits.
  fitted.options.method = Method::sart;
  fitted.options.subsets = 4;
  fitted.options.lower = 0;
  const Array volume = solve_roughly(fitted, margins, execution_).volume;
  // More voxels fit more of the noise, and pass it on to the other views. In the sum, that nearly cancels.
  const double misfit =
      misfit_of(volume, from(views / 2), margins, execution_) + misfit_of(volume, fitted, margins, execution_) / 2;
  // A plain plate would gain from more slices only because their ripple is fainter.
  const auto ripple = [](Index slices) { return std::pow(face_ripple / static_cast<double>(slices), 2); };
  const double handicap = extent.width > 0 ? ripple(grid.shape()[0]) - ripple(volume.shape[0]) : 0;
  const double price = std::pow(price_of_slices, std::log2(slices_of(extent))) * std::pow(price_of_sides, extent.width);
  return trials_[{extent, bins}] = {price * (misfit + least_misfit + handicap), brightest_side(volume) > 0.8};
}

bool Search::step(Extent direction, Index one_in) {
  const Shape bins = bins_for(best_);
  const Index stride = bins[0] * std::max<Index>(1, (slices_of(best_) / bins[0] + one_in / 2) / one_in);
  const Extent next{std::clamp<Index>(best_.below + stride * direction.below, 0, most_.below),
                    std::clamp<Index>(best_.above + stride * direction.above, 0, most_.above),
                    std::clamp<Index>(best_.width + direction.width, 0, std::ssize(side_limits) - 1)};
  if (visited_.contains(next)) return false;
  const Trial now = trial(best_, bins);
  if ((direction.width > 0 && !now.reaches_sides) || !(trial(next, bins).misfit < now.misfit)) return false;
  visited_.insert(best_ = next);
  return true;
}

}  // namespace

bool is_laminography(const Scene& scene) { return rise_of(scene) > std::sin(radians(15)); }

Margins margins_of_sample(const Task& task, const Scene& scene, const Execution& execution) {
  if (scene.views() < 2) return {};
  Search search(task, scene, execution);
  search.descend({{.width = 1}, {.below = 1, .above = 1}, {.below = 1}, {.above = 1}}, growth);
  // In a thin grid, a short step may gain too little to show that the sample is many times as thick.
  if (search.slices() < growth) search.descend({{.below = 4, .above = 4}, {.below = 1, .above = 1}}, growth);
  if (search.margins() == Margins{}) return {};
  // A margin may have gained only while another was lacking.
  constexpr Index fine = 2 * growth;
  search.descend(
      {{.width = -1}, {.below = -fine}, {.above = -fine}, {.below = -1}, {.above = -1}, {.below = 1}, {.above = 1}},
      fine);
  return search.margins();
}

}  // namespace voxray
