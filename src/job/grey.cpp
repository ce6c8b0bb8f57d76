#include "job/grey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "backend/common/span.hpp"
#include "core/parallel.hpp"
#include "io/volumes/values.hpp"
#include "job/notation.hpp"
#include "recon/arguments.hpp"

namespace voxray::job {
namespace {

/// Keeps several minima and maxima apart, so that the loop vectorises.
template <class T>
Tally extremes(const T* values, Index size) {
  constexpr Index lanes = 16;
  std::array<T, lanes> low, high;
  low.fill(HUGE_VAL);
  high.fill(-HUGE_VAL);
  Index i = 0;
  for (; i + lanes <= size; i += lanes) {
#pragma GCC unroll 1
    for (Index lane = 0; lane < lanes; ++lane) {
      low[lane] = std::min(low[lane], values[i + lane]);
      high[lane] = std::max(high[lane], values[i + lane]);
    }
  }
  Tally tally{.low = std::ranges::min(low), .high = std::ranges::max(high)};
  for (; i < size; ++i) tally.add({.low = values[i], .high = values[i]});
  return tally;
}

/// Calls `body(band, worker)` on many threads, for bands of rows that cover the slices, as float32 or float64.
template <class Body>
void for_each_piece(const Source& volume, Range slices, const Monitor& monitor, const Body& body) {
  for_each_image(slices, monitor, "measuring grey values", [&](Index slice, int worker) {
    for_each_band(volume, slice, [&](Range, ConstArrayView band) {
      if (band.dtype == working_type(band.dtype)) return body(band, worker);
      const Array floats(band.shape);
      rescale(floats, band);
      body(floats, worker);
    });
  });
}

/// The values below which these percentages of the voxels lie, to 1e-5 of the volume's `range`.
Window percentiles(const Source& volume, Window range, double low_percent, double high_percent,
                   const Monitor& monitor) {
  constexpr Index bins = 1 << 17;
  const double width = (range.high - range.low) / bins;
  if (!(width > 0)) return range;
  std::vector<std::vector<Index>> counts(thread_count(), std::vector<Index>(bins));
  for_each_piece(volume, {0, volume.shape()[0]}, monitor, [&](ConstArrayView piece, int worker) {
    with_real(piece.dtype, [&]<class T>(T) {
      for (const T value : std::span(static_cast<const T*>(piece.data), count(piece.shape)))
        ++counts[worker][std::clamp(static_cast<Index>((value - range.low) / width), Index{0}, bins - 1)];
    });
  });
  std::vector<Index> below(bins + 1);
  for (const std::vector<Index>& part : counts)
    std::transform(part.begin(), part.end(), &below[1], &below[1], std::plus{});
  std::partial_sum(below.begin(), below.end(), below.begin());
  const auto value_at = [&](double percent) {
    const double wanted = percent / 100 * below.back();
    const Index bin = std::lower_bound(below.begin() + 1, below.end(), wanted) - below.begin() - 1;
    return range.low + width * (bin + (wanted - below[bin]) / std::max<Index>(below[bin + 1] - below[bin], 1));
  };
  return {value_at(low_percent), value_at(high_percent)};
}

}  // namespace

Watcher::Watcher(Sink& sink, const VolumeInfo& info) : sink_(sink), preview_(info), seen_(info.grid.shape()[0]) {}

void Watcher::measure(ConstArrayView slice) {
  const Tally tally = with_real(
      slice.dtype, [&]<class T>(T) { return extremes(static_cast<const T*>(slice.data), count(slice.shape)); });
  include({tally.low, tally.high});
}

void Watcher::write(Index first, ConstArrayView slices) {
  parallel_for(slices.shape[0], [&](Index i) {
    measure(slices.part(0, {i, i + 1}));
    seen_[first + i] = 1;
  });
  preview_.add(first, slices);
  sink_.write(first, slices);
}

void Watcher::include(Window range) {
  const std::scoped_lock lock(mutex_);
  tally_.add({.low = range.low, .high = range.high});
}

void Watcher::catch_up(const Source& volume, Range slices, bool range_too, const Monitor& monitor) {
  const auto last = seen_.begin() + slices.end;
  for (auto end = seen_.begin() + slices.begin; end != last;) {
    const auto begin = std::find(end, last, 0);
    end = std::find(begin, last, 1);
    const Range unseen{begin - seen_.begin(), end - seen_.begin()};
    if (unseen.empty()) return;
    preview_.add(volume, unseen);
    if (range_too) for_each_piece(volume, unseen, monitor, [this](ConstArrayView piece, int) { measure(piece); });
    std::fill(begin, end, 1);
  }
}

Window settle_window(const Source& volume, Window range, Choices& choices, const Monitor& monitor) {
  Window window = range;
  if (const auto limits = parse_limits(choices.text("window")))
    window = percentiles(volume, range, *limits->low, *limits->high, monitor);
  if (window.high <= window.low) window.high = window.low + 1;
  choices.settle("window", fmt::format("{}:{}", window.low, window.high),
                 choices.has("window") ? "the percentiles " + choices.text("window") : "the volume's range");
  return window;
}

}  // namespace voxray::job
