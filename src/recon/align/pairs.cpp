#include "recon/align/pairs.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/math.hpp"
#include "core/statistics.hpp"

namespace voxray {
namespace {

constexpr Index most_chosen_pairs = 20;

double wrapped(double angle) { return std::remainder(angle, 2 * pi); }

struct Station {
  double angle;
  Index view;
};

/// The distinct angles of a scan, in order round the circle.
class Circle {
 public:
  explicit Circle(const std::vector<double>& angles_deg) {
    for (const double angle : angles_deg) stations_.push_back({wrapped(radians(angle)), std::ssize(stations_)});
    std::ranges::stable_sort(stations_, {}, &Station::angle);
    const auto same = [](Station a, Station b) { return std::abs(wrapped(a.angle - b.angle)) < 1e-5; };
    stations_.erase(std::unique(stations_.begin(), stations_.end(), same), stations_.end());
    if (stations_.size() > 1 && same(stations_.front(), stations_.back())) stations_.pop_back();
  }

  Index size() const { return std::ssize(stations_); }

  /// Any index will do: the angles keep rising from turn to turn.
  Station operator[](Index index) const {
    const Index within = (index % size() + size()) % size(), turns = (index - within) / size();
    return {stations_[within].angle + 2 * pi * static_cast<double>(turns), stations_[within].view};
  }

  Index nearest(double angle) const {
    angle = wrapped(angle);
    const Index after = std::ranges::lower_bound(stations_, angle, {}, &Station::angle) - stations_.begin();
    return (*this)[after].angle - angle < angle - (*this)[after - 1].angle ? after : after - 1;
  }

  std::vector<double> gaps() const {
    std::vector<double> all(size());
    for (Index i = 0; i < size(); ++i) all[i] = (*this)[i + 1].angle - (*this)[i].angle;
    return all;
  }

  /// The triple nearest to `angle`, with views about `step` apart and its angles near `angle`. Its images are views.
  std::optional<Triple> triple_near(double angle, double step) const {
    std::vector<Station> run{(*this)[nearest(angle)]};
    Index ends[2] = {nearest(angle), nearest(angle)};
    for (const int side : {0, 1, 0, 1}) {
      const Index direction = 2 * side - 1;
      const auto gap = [&](Index index) { return std::abs((*this)[index].angle - (*this)[ends[side]].angle); };
      Index next = ends[side] + direction;
      while (gap(next) < 0.7 * step) next += direction;
      if (run.size() == 3 || gap(next) > 3.1 * step) continue;
      run.push_back((*this)[next]);
      ends[side] = next;
    }
    if (run.size() < 3) return {};
    std::ranges::sort(run, {}, &Station::angle);
    const double turns = angle + wrapped(run[1].angle - angle) - run[1].angle;
    return Triple{{run[0].view, run[1].view, run[2].view},
                  {run[0].angle + turns, run[1].angle + turns, run[2].angle + turns}};
  }

 private:
  std::vector<Station> stations_;
};

ViewPair paired(const Triple& front, Triple back) {
  const double turn = front.angles[1] + wrapped(back.angles[1] - pi - front.angles[1]) - back.angles[1];
  for (double& angle : back.angles) angle += turn;
  return {front, back};
}

double lead(const ViewPair& pair) { return pair.back.angles[1] - pair.front.angles[1]; }

/// Of the pairs with about the wanted lead, the one at `fraction` of the way through the scan.
std::optional<ViewPair> choose_pair(const Circle& circle, double step, double wanted_lead, double fraction) {
  std::vector<double> misses(circle.size());
  for (Index i = 0; i < circle.size(); ++i) {
    const double opposite = circle[i].angle + pi + wanted_lead;
    misses[i] = std::abs(wrapped(circle[circle.nearest(opposite)].angle - opposite));
  }
  // A parallel scan of half a turn has only its two ends, which miss each other by a step.
  const double least = std::ranges::min(misses);
  if (least > std::max(2.1 * step, radians(1))) return {};
  std::vector<Index> fronts;
  for (Index i = 0; i < circle.size(); ++i)
    if (misses[i] <= std::max(least, 0.6 * step)) fronts.push_back(i);
  const double angle = circle[fronts[static_cast<Index>(fraction * static_cast<double>(fronts.size()))]].angle;
  const auto front = circle.triple_near(angle, step), back = circle.triple_near(angle + pi + wanted_lead, step);
  if (!front || !back) return {};
  return paired(*front, *back);
}

void add_if_new(std::vector<ViewPair>& pairs, const ViewPair& pair) {
  const auto same = [&](const ViewPair& other) {
    return std::minmax(other.front.images, other.back.images) == std::minmax(pair.front.images, pair.back.images);
  };
  if (std::ranges::none_of(pairs, same)) pairs.push_back(pair);
}

/// Lists the views that the pairs use, and turns their numbers into indices in that list.
std::vector<Index> renumber(std::vector<ViewPair>& pairs) {
  std::vector<Index> views;
  for (const ViewPair& pair : pairs)
    for (const Triple& triple : {pair.front, pair.back})
      views.insert(views.end(), triple.images.begin(), triple.images.end());
  std::ranges::sort(views);
  views.erase(std::unique(views.begin(), views.end()), views.end());
  for (ViewPair& pair : pairs)
    for (Triple* triple : {&pair.front, &pair.back})
      for (Index& image : triple->images) image = std::ranges::lower_bound(views, image) - views.begin();
  return views;
}

}  // namespace

double half_fan(const Circular& scan) {
  if (scan.source_to_detector == 0) return 0;
  const double ratio = static_cast<double>(scan.shape[1]) / 2 * scan.pixel[1] / scan.source_to_detector;
  return scan.detector == Detector::arc ? ratio : std::atan(ratio);
}

Pairing pair_views(const Circular& scan, Index columns, double wanted_widths, Effort effort) {
  const Circle circle(scan.angles_deg);
  if (circle.size() < 8) return {};
  const double fan = 2 * half_fan(scan) * effort.overlap, gap = quantile(circle.gaps(), 0.75);
  const double step = gap * std::max(1.0, std::floor(pi / static_cast<double>(columns) / gap));
  // A pair holds opposite rays over two steps of the fan.
  const double pairs_needed = wanted_widths / effort.overlap * std::max(1.0, fan / (2 * step));
  const auto chosen =
      static_cast<Index>(std::clamp(pairs_needed, 6.0, static_cast<double>(most_chosen_pairs * effort.times)));

  std::vector<ViewPair> pairs;
  for (Index k = 0; k < 2 * chosen && std::ssize(pairs) < chosen; ++k) {
    // Roberts' sequence covers a square evenly however many points are taken.
    const double along_fan = std::fmod(0.5 + 0.7548776662 * static_cast<double>(k), 1);
    const double along_scan = std::fmod(0.5698402910 * static_cast<double>(k), 1);
    if (const auto pair = choose_pair(circle, step, (2 * along_fan - 1) * 0.95 * fan, along_scan))
      add_if_new(pairs, *pair);
  }
  // In a wide fan, those triples make many more pairs.
  std::vector<Triple> triples;
  for (const ViewPair& pair : pairs) {
    triples.push_back(pair.front);
    for (double& angle : triples.emplace_back(pair.back).angles) angle += pi;
  }
  for (Index i = 0; i < std::ssize(triples); ++i)
    for (Index j = 0; j < i; ++j)
      if (const ViewPair pair = paired(triples[i], triples[j]); std::abs(lead(pair)) < fan) add_if_new(pairs, pair);
  std::vector<Index> views = renumber(pairs);
  return {std::move(views), std::move(pairs), step};
}

std::vector<Index> even_turn(const Circular& scan, Index wanted) {
  const Circle circle(scan.angles_deg);
  const std::vector<double> gaps = circle.gaps();
  if (circle.size() < 16 || std::ranges::max(gaps) > 3.1 * quantile(gaps, 0.75)) return {};
  std::vector<Index> views(std::min(wanted, circle.size()));
  const double step = 2 * pi / static_cast<double>(views.size());
  for (Index k = 0; k < std::ssize(views); ++k)
    views[k] = circle[circle.nearest(circle[0].angle + step * static_cast<double>(k))].view;
  return views;
}

}  // namespace voxray
