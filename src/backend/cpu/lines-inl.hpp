// The inner loops for upright scenes, where a line of voxels along z and a column of pixels map onto each other in
// equal steps. Both are stored contiguously, so a vector's samples lie in one Window. Compiled once for each
// instruction set.
#if defined(VOXRAY_CPU_LINES) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXRAY_CPU_LINES
#undef VOXRAY_CPU_LINES
#else
#define VOXRAY_CPU_LINES
#endif

#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

#include "backend/common/span.hpp"
#include "backend/cpu/simd-inl.hpp"
#include "backend/cpu/tiles.hpp"
#include "backend/scene_traits.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxray::cpu::HWY_NAMESPACE {

inline constexpr int widest_window = 8 * lanes;

/// With fewer slices or rows than this, vectors along z are too empty.
inline constexpr Index shortest_line = 4;

/// How many values a window must hold for a vector of samples `step` apart, each of which reads `taps` values.
HWY_INLINE double window_for(double step, double taps) { return (lanes - 1) * step + taps; }

/// The same for a transpose, in which an element takes all values within one step of it.
HWY_INLINE int taps_for(double step) { return static_cast<int>(std::ceil(2 * step)); }

/// How the lines that a plan writes lie on those that it reads, which are columns of `rows` or lines of `slices`.
struct Match {
  enum class Reads { rows, slices };
  enum class By { gathering, scattering };

  Index length, columns;  ///< Of the lines that are read, and how many an image or a plane has.
  Index window;           ///< The most values that a vector reads.
  /// Where slices lie on rows, element i lies on element i + shift. Heights are then never looked at.
  std::optional<Index> shift;

  /// Whether these loops beat the general ones, when they write lines of `written` and take `members` at a time. The
  /// costs are nanoseconds for a line. Small slices take little time either way.
  bool pays(const Scene& scene, Index written, Index members = 16) const {
    if (written < shortest_line) return false;
    if (shift || scene.volume[1] * scene.volume[2] <= 4096) return true;
    const double vectors = ceil_div(written, lanes), each = std::min<Index>(members, 16);
    return 35 + vectors * (10 + 3 * each) < written * (0.15 + 0.55 * each);
  }

  /// None if the scene is beyond these loops.
  static std::optional<Match> of(const Scene& scene, Reads reads, By by) {
    if (scene.kind == SceneClass::general) return {};
    const bool rows = reads == Reads::rows;
    Match match{rows ? scene.rows : scene.volume[0], rows ? scene.columns : scene.volume[2], lanes};
    if ((match.length + widest_window + 32) * match.columns >= INT32_MAX) return {};
    Interval steps;
    for (const Pose& pose : scene.poses) {
      const Interval depths = depths_of(scene, pose, 1);
      if (depths.low <= 0) return {};
      for (const double depth : {depths.low, depths.high})
        steps.include(rows ? std::abs(pose.to_b.z) / depth : depth / std::abs(pose.to_b.z));
    }
    if (slices_lie_on_rows(scene)) {
      match.shift = (rows ? 1 : -1) * std::lround(spot_of(scene.poses.front(), scene.optics, {}).row);
      return match;
    }
    // With very short steps, a float could not place a scattered sum finely enough on the line.
    const double longest = 1.001 * steps.high;
    if (!(longest < widest_window) || (by == By::scattering && steps.low < 1.0 / 16)) return {};
    const double window = window_for(longest, by == By::gathering ? 2 : taps_for(longest) + 1);
    if (window > widest_window) return {};
    match.window = lanes * std::max(2U, std::bit_ceil(static_cast<unsigned>(std::ceil(window / lanes))));
    return match;
  }
};

/// The columns of some images, each stored contiguously, with a window's width of zeros between them.
class Lines {
 public:
  /// For as many images as fit in `bytes` and in 32-bit offsets, from one up to `most`.
  Lines(const Match& match, Index most, Index bytes)
      : length(match.length),
        gap(round_up(match.window, 16)),
        pitch(16 * (ceil_div(length + gap, 16) | 1)),
        shift(match.shift),
        columns_(match.columns),
        capacity_(std::max<Index>(std::min(std::min<Index>(bytes / 4, INT32_MAX) / (columns_ * pitch), most), 1)),
        memory_({1, 1, gap + capacity_ * columns_ * pitch}) {
    std::fill_n(memory_.as<float>(), gap, 0.0F);
  }

  /// For the planes of a volume. With few views, fresh memory for them all would cost more than further passes do.
  Lines(const Match& match, const Scene& scene, Index bytes)
      : Lines(match,
              std::min(scene.volume[1], std::max<Index>(64, round_up(4 * scene.views() * scene.rows * scene.columns /
                                                                         (scene.volume[0] * scene.volume[2]),
                                                                     16))),
              bytes) {}

  Index capacity() const { return capacity_; }
  float* data() const { return static_cast<float*>(memory_.data) + gap; }
  float* line(Index image, Index column) const { return data() + (image * columns_ + column) * pitch; }

  /// Then calls `finish(image, column)` on each line, while it is in the cache.
  template <class Finish>
  void pack(const Span<const float>& images, const Finish& finish) {
    const Tiling strips{{images.images, 1, columns_}, {ceil_div(4096, length * columns_), 1, 64}};
    parallel_for(strips.tiles(), [&](Index strip) {
      const auto [some, unused, columns] = strips[strip];
      for (Index image = some.begin; image < some.end; ++image) {
        transpose(&images(image, 0, columns.begin), images.row_stride, length, columns.size(),
                  line(image, columns.begin), pitch);
        for (Index column = columns.begin; column < columns.end; ++column) {
          std::fill_n(line(image, column) + length, pitch - length, 0.0F);
          finish(image, column);
        }
      }
    });
  }

  void pack(const Span<const float>& images) {
    pack(images, [](Index /*image*/, Index /*column*/) {});
  }

  /// Of `count` elements from `first` on, the whole vectors that meet the lines in step.
  HWY_INLINE Range in_step_with(Index first, Index count) const {
    return {std::max<Index>(0, -first - *shift) / lanes * lanes, std::min(count, length - first - *shift)};
  }

  const Index length, gap;
  const Index pitch;  ///< An odd number of cache lines, which spreads neighbours over the cache's sets.
  const std::optional<Index> shift;

 private:
  Index columns_, capacity_;
  Array memory_;
};

/// One line's part in some views, or in some planes of the volume. In each it meets a pair of neighbouring lines, and
/// element i of the lines that are written lies at `start + i * step` on those that are read.
struct alignas(64) Batch {
  static constexpr int size = 16;

  double start[size], step[size];
  float first_weight[size], second_weight[size];
  std::int32_t offset[size];  ///< Of the pair's first line.
  Index to_second = 0;
  int begin = 0, end = 0;  ///< Outside these, the weights are zero.

  /// For a vector of members from k on: interpolates at `position` among `count` lines, `stride` apart from `first`.
  HWY_INLINE void set_pairs(int k, Doubles position, Doubles weight, double count, Doubles first, double stride) {
    const Doubles left = clamp(hn::Floor(position), 0, std::max(count - 2, 0.0)), right = position - left;
    store(weight * hn::Max(wide(1) - hn::Abs(right), wide(0)), first_weight + k);
    store(count > 1 ? weight * hn::Max(wide(1) - hn::Abs(right - wide(1)), wide(0)) : wide(0), second_weight + k);
    store(hn::MulAdd(left, wide(stride), first), offset + k);
  }

  /// Sets `begin` and `end`, for lines in step.
  HWY_INLINE void trim(int count) {
    std::uint32_t needed = 0;
    for (int k = 0; k < size; ++k) needed |= static_cast<std::uint32_t>(has_weight(k, count)) << k;
    keep(needed);
  }

  /// Sets `begin` and `end`, for `written` elements that read lines of `length`, and returns the largest step.
  HWY_INLINE float trim(int count, Index written, Index length) {
    std::uint32_t needed = 0;
    std::int32_t largest = 0;  // Positive floats order as their bits do, and a maximum of integers vectorises.
    for (int k = 0; k < size; ++k) {
      const double reach = std::abs(step[k]) * (0.5 * written + 1) + 0.5 * length + 1;
      const bool meets = std::abs(start[k] + 0.5 * written * step[k] - 0.5 * length) < reach;
      const int need = has_weight(k, count) & meets;
      needed |= static_cast<std::uint32_t>(need) << k;
      largest = std::max(largest, std::bit_cast<std::int32_t>(static_cast<float>(std::abs(step[k]))) & -need);
    }
    keep(needed);
    return std::bit_cast<float>(largest);
  }

 private:
  HWY_INLINE int has_weight(int k, int count) const { return (k < count) & (first_weight[k] + second_weight[k] != 0); }

  HWY_INLINE void keep(std::uint32_t needed) {
    end = std::bit_width(needed);
    begin = std::min(std::countr_zero(needed), end);
  }
};

/// Where a window starts for each member of a batch, and where in it the vector's first sample lies.
struct alignas(64) Places {
  std::int32_t window[Batch::size];
  float within[Batch::size];

  /// With `reach`, samples start one step lower. A window wholly outside its line moves to the zeros beside it.
  HWY_INLINE Places(const Batch& batch, Index element, const Lines& lines, bool reach) {
    for (int k = 0; k < Batch::size; k += wide_lanes) {
      const Doubles step = load(batch.step + k);
      const Doubles at = hn::MulAdd(wide(element), step, load(batch.start + k)) - (reach ? hn::Abs(step) : wide(0));
      const Doubles first = hn::Floor(hn::MulAdd(hn::Min(step, wide(0)), wide(lanes - 1), at));
      store(at - first, within + k);
      store(clamp(first, -lines.gap, lines.length), window + k);
    }
  }
};

template <int vectors>
void add_samples(const Batch& batch, const Lines& lines, float* sums, Index count) {
  alignas(64) float steps[Batch::size];
  std::copy_n(batch.step, Batch::size, steps);
  const float* const data = lines.data();
  const Index to_second = batch.to_second;
  for (Index i = 0; i < count; i += lanes) {
    const Places places(batch, i, lines, false);
    Floats sum = hn::Zero(floats);
    for (Index k = batch.begin; k < batch.end; ++k) {
      const float* first = data + (batch.offset[k] + places.window[k]);
      const auto window =
          Window<vectors>::blend(all(batch.first_weight[k]), first, all(batch.second_weight[k]), first + to_second);
      const Floats at = hn::MulAdd(hn::Iota(floats, 0), all(steps[k]), all(places.within[k]));
      const Ints index = truncate(at);
      sum += mix(window[index], window[index + all(1)], at - hn::ConvertTo(floats, index));
    }
    store(load(sums + i) + sum, sums + i);
  }
}

/// The same in step, for `vectors` vectors that lie at `data` on the first line of all.
template <int vectors>
HWY_INLINE void add_in_step(const Batch& batch, const float* data, float* sums) {
  Floats first_sum[vectors], second_sum[vectors];
  for (int n = 0; n < vectors; ++n) first_sum[n] = second_sum[n] = hn::Zero(floats);
  for (Index k = batch.begin; k < batch.end; ++k) {
    const float *first = data + batch.offset[k], *second = first + batch.to_second;
    for (int n = 0; n < vectors; ++n) {
      first_sum[n] = hn::MulAdd(all(batch.first_weight[k]), hn::LoadU(floats, first + n * lanes), first_sum[n]);
      second_sum[n] = hn::MulAdd(all(batch.second_weight[k]), hn::LoadU(floats, second + n * lanes), second_sum[n]);
    }
  }
  for (int n = 0; n < vectors; ++n) store(load(sums + n * lanes) + (first_sum[n] + second_sum[n]), sums + n * lanes);
}

/// Adds the samples of the batch's first `members` to the sums of `elements`, which are aligned and have room for whole
/// vectors.
inline void gather(Batch& batch, int members, const Lines& lines, float* sums, Range elements) {
  const Index count = elements.size();
  if (lines.shift) {
    batch.trim(members);
    const Index shift = elements.begin + *lines.shift;
    auto [i, end] = lines.in_step_with(elements.begin, count);
    for (; i + 3 * lanes < end; i += 4 * lanes) add_in_step<4>(batch, lines.data() + (shift + i), sums + i);
    for (; i < end; i += lanes) add_in_step<1>(batch, lines.data() + (shift + i), sums + i);
    return;
  }
  const double window = window_for(batch.trim(members, count, lines.length), 2);
  if (batch.begin == batch.end) return;
  if (window <= lanes)
    add_samples<1>(batch, lines, sums, count);
  else if (window <= 2 * lanes)
    add_samples<2>(batch, lines, sums, count);
  else if (window <= 4 * lanes)
    add_samples<4>(batch, lines, sums, count);
  else
    add_samples<8>(batch, lines, sums, count);
}

HWY_INLINE void add_to_pair(const Batch& batch, Index k, Floats values, float* sums) {
  float *first = sums + batch.offset[k], *second = first + batch.to_second;
  store(hn::MulAdd(all(batch.first_weight[k]), values, load(first)), first);
  store(hn::MulAdd(all(batch.second_weight[k]), values, load(second)), second);
}

/// The transpose of `add_samples`. A voxel takes the rows within one step of where it lands, which are `taps` at most.
template <int vectors, int fixed_taps = 0>
void spread(const Batch& batch, const Lines& lines, const float* line, float* sums, Index count,
            int taps = fixed_taps) {
  alignas(64) float steps[Batch::size], heights[Batch::size];
  for (int k = 0; k < Batch::size; ++k) {
    steps[k] = static_cast<float>(batch.step[k]);
    heights[k] = 1 / std::abs(steps[k]);
  }
  for (Index i = 0; i < count; i += lanes) {
    const Places places(batch, i, lines, true);
    for (Index k = batch.begin; k < batch.end; ++k) {
      const auto window = Window<vectors>::at(line + places.window[k]);
      const Floats edge = hn::MulAdd(hn::Iota(floats, 0), all(steps[k]), all(places.within[k]));
      Ints index = truncate(edge);
      // In voxels, from the lower end of the voxel's reach: a row's weight rises up to 1, and falls again up to 2.
      Floats height = (hn::ConvertTo(floats, index) - edge) * all(heights[k]), sum = hn::Zero(floats);
      for (int tap = 0; tap < (fixed_taps ? fixed_taps : taps); ++tap) {
        index += all(1);
        height += all(heights[k]);
        sum = hn::MulAdd(hn::Max(hn::Min(height, all(2.0F) - height), hn::Zero(floats)), window[index], sum);
      }
      add_to_pair(batch, k, sum, sums + i);
    }
  }
}

/// The transpose of `gather`: adds one of the `lines` to the sums of `elements` in each member's pair of lines.
HWY_INLINE void scatter(Batch& batch, int members, const Lines& lines, const float* line, float* sums, Range elements) {
  const Index count = elements.size();
  if (lines.shift) {
    batch.trim(members);
    for (auto [i, end] = lines.in_step_with(elements.begin, count); i < end; i += lanes) {
      const Floats values = hn::LoadU(floats, line + (elements.begin + *lines.shift + i));
      for (Index k = batch.begin; k < batch.end; ++k) add_to_pair(batch, k, values, sums + i);
    }
    return;
  }
  const double step = batch.trim(members, count, lines.length);
  if (batch.begin == batch.end) return;
  const int taps = taps_for(step);
  const double window = window_for(step, taps + 1);
  if (window <= lanes && taps <= 2)
    spread<1, 2>(batch, lines, line, sums, count);
  else if (window <= 2 * lanes && taps <= 2)
    spread<2, 2>(batch, lines, line, sums, count);
  else if (window <= 2 * lanes && taps == 3)
    spread<2, 3>(batch, lines, line, sums, count);
  else if (window <= 2 * lanes)
    spread<2>(batch, lines, line, sums, count, taps);
  else if (window <= 4 * lanes)
    spread<4>(batch, lines, line, sums, count, taps);
  else
    spread<8>(batch, lines, line, sums, count, taps);
}

/// A box of the volume whose lines along z are contiguous, for one task to sum into.
struct Tile {
  static constexpr Index across = Batch::size, depth = 256, pitch = depth + 16, elements = across * across * pitch;

  static Tiling tiling(const Shape& volume) { return {volume, {even_size(volume[0], depth, 16), across, across}}; }

  Box box;
  float* sums;

  Tile(const Box& voxels, float* scratch) : box(voxels), sums(scratch) {
    for (Index line = 0; line < across * across; ++line)
      std::fill_n(sums + line * pitch, round_up(box[0].size(), lanes), 0.0F);
  }

  float* line(Index y, Index x) const { return sums + ((y - box[1].begin) * across + x - box[2].begin) * pitch; }

  void write_to(const Span<float>& volume, Write write) const {
    for (Index y = box[1].begin; y < box[1].end; ++y)
      transpose(line(y, box[2].begin), pitch, box[2].size(), box[0].size(), &volume(box[0].begin, y, box[2].begin),
                volume.image_stride, write);
  }
};

/// Enough to make light of writing a tile to the volume; with small images, of starting the threads too.
inline Index views_per_pass(const Scene& scene) { return scene.rows * scene.columns > 8192 ? 128 : 256; }

}  // namespace voxray::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
