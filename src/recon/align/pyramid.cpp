#include "recon/align/pyramid.hpp"

#include <cmath>

#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/ranges.hpp"
#include "recon/correct/sample.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

/// In pixels: enough for bilinear interpolation along the rows to be good to a hundredth of one.
constexpr double first_blur = 1.3;
constexpr Index batch_pixels = 1 << 21;

double box_variance(Index width) { return static_cast<double>(width * width - 1) / 12; }

/// A Gaussian, for output pixel i centred on input position `step` * i + `centre`.
struct Kernel {
  Index step, first;
  std::vector<float> weights;

  Kernel(double deviation, Index stride, double centre)
      : step(stride), first(static_cast<Index>(std::ceil(centre - 3 * deviation))) {
    const auto last = static_cast<Index>(std::floor(centre + 3 * deviation));
    float sum = 0;
    for (Index i = first; i <= last; ++i)
      sum += weights.emplace_back(std::exp(-0.5 * std::pow((static_cast<double>(i) - centre) / deviation, 2)));
    for (float& weight : weights) weight /= sum;
  }
};

/// out[i] = the sum over the taps of weights[tap] * lines[tap][i]. Each pass over `out` adds several taps.
void weigh(std::span<const float> weights, std::span<const float* const> lines, Index size, float* out) {
  std::fill_n(out, size, 0);
  std::size_t first = 0;
  const auto in_passes = [&]<std::size_t... tap>(std::index_sequence<tap...>) {
    for (; first + sizeof...(tap) <= weights.size(); first += sizeof...(tap)) {
      const std::array weight{weights[first + tap]...};
      const std::array line{lines[first + tap]...};
#pragma GCC ivdep
      for (Index i = 0; i < size; ++i) out[i] = (out[i] + ... + (weight[tap] * line[tap][i]));
    }
  };
  in_passes(std::make_index_sequence<6>{});
  in_passes(std::make_index_sequence<1>{});
}

void blur_down(const float* in, ImageShape shape, const Kernel& kernel, float* out) {
  const auto [rows, columns] = shape;
  std::vector<const float*> lines(kernel.weights.size());
  for (Index row = 0; row < rows / kernel.step; ++row, out += columns) {
    for (Index source = row * kernel.step + kernel.first; const float*& line : lines)
      line = in + std::clamp<Index>(source++, 0, rows - 1) * columns;
    weigh(kernel.weights, lines, columns, out);
  }
}

/// `in` and `out` may be the same.
void blur_across(const float* in, ImageShape shape, const Kernel& kernel, float* out) {
  const Index columns = shape[1], kept = columns / kernel.step, taps = std::ssize(kernel.weights);
  // A padded row, with the pixels of each phase of the step side by side so that the sums vectorise.
  const Index length = kept + taps, step = kernel.step;
  std::vector<float> padded(step * length);
  std::vector<const float*> lines(taps);
  for (Index tap = 0; tap < taps; ++tap) lines[tap] = &padded[tap % step * length + tap / step];
  std::vector<Range> insides;
  for (Index first = kernel.first; first < kernel.first + step; ++first) {
    const auto reaching = [&](Index column) {
      return std::min(ceil_div(std::max<Index>(column - first, 0), step), length);
    };
    insides.push_back({reaching(0), reaching(columns)});
  }
  for (Index row = 0; row < shape[0]; ++row, in += columns, out += kept) {
    for (Index phase = 0; phase < step; ++phase) {
      float* line = &padded[phase * length];
      const Range inside = insides[phase];
      std::fill(line, line + inside.begin, in[0]);
      for (Index i = inside.begin; i < inside.end; ++i) line[i] = in[kernel.first + phase + i * step];
      std::fill(line + inside.end, line + length, in[columns - 1]);
    }
    weigh(kernel.weights, lines, kept, out);
  }
}

/// The median of three along rows, which keeps edges where they are. What is not a line integral becomes zero.
void remove_spikes(float* image, ImageShape shape) {
  std::vector<float> line(shape[1]);
  for (Index row = 0; row < shape[0]; ++row, image += shape[1]) {
    for (Index i = 0; i < shape[1]; ++i) image[i] = line[i] = std::abs(image[i]) < 1e15F ? image[i] : 0;
    for (Index i = 1; i + 1 < shape[1]; ++i)
      image[i] = std::max(std::min(line[i - 1], line[i]), std::min(std::max(line[i - 1], line[i]), line[i + 1]));
  }
}

/// Runs of views whose images, of this shape, take little memory.
std::vector<std::vector<Index>> batches_of(const std::vector<Index>& views, ImageShape shape) {
  const Index size = std::max<Index>(batch_pixels / (shape[0] * shape[1]), 1);
  std::vector<std::vector<Index>> batches;
  for (const Range batch : split({0, std::ssize(views)}, size))
    batches.emplace_back(views.begin() + batch.begin, views.begin() + batch.end);
  return batches;
}

float* image_of(const Array& images, Index index) { return images.as<float>() + index * images.strides[0]; }

/// A level that is blurred by `deviation` and has `step` times fewer pixels along `axis`, yet to be filled.
Level coarser(Level level, int axis, double deviation, Index step) {
  level.blur[axis] += std::pow(deviation * level.bin[axis], 2);
  Shape shape = level.images.shape;
  shape[1 + axis] /= step;
  level.images = Array(shape);
  level.first[axis] = level.to_detector(axis, middle(step));
  level.bin[axis] *= static_cast<double>(step);
  return level;
}

}  // namespace

Level read_level(const ViewStream& stream, const std::vector<Index>& views, ImageShape most, Shifts shifts,
                 const Execution& execution) {
  const ImageShape detector{stream.shape()[1], stream.shape()[2]};
  // The last halving of the rows is left to a Gaussian, which lets less alias than a bin does.
  const Index row_step = detector[0] > most[0] ? 2 : 1;
  const PerAxis<Index, 2> bin{ceil_div(detector[0], row_step * most[0]), ceil_div(detector[1], most[1])};
  const ImageShape shape{detector[0] / bin[0], detector[1] / bin[1]};
  // `coarser` takes only the shape from this.
  Level binned{{},
               {static_cast<double>(bin[0]), static_cast<double>(bin[1])},
               {middle(bin[0]), middle(bin[1])},
               {box_variance(bin[0]), box_variance(bin[1])}};
  binned.images.shape = {std::ssize(views), shape[0], shape[1]};
  Level level = coarser(binned, 0, static_cast<double>(row_step), row_step);
  level.blur[1] += std::pow(first_blur * level.bin[1], 2);

  Index first = 0;
  for (const std::vector<Index>& some : batches_of(views, shape)) {
    ViewStream chosen = select_views(stream, some);
    if (shape != detector) chosen.stages.push_back(bin_stage(detector, bin, Binned::values));
    const Array raw = gather(chosen, {0, shape[0]}, execution);
    parallel_for(std::ssize(some), [&](Index index) {
      const auto shift = shifts.empty() ? std::array{0.0, 0.0} : shifts[some[index]];
      float* image = image_of(level.images, first + index);
      remove_spikes(image_of(raw, index), shape);
      const Kernel down(static_cast<double>(row_step), row_step, middle(row_step) + shift[0] / binned.bin[0]);
      blur_down(image_of(raw, index), shape, down, image);
      blur_across(image, {level.rows(), shape[1]}, Kernel(first_blur, 1, shift[1] / binned.bin[1]), image);
    });
    first += std::ssize(some);
  }
  return level;
}

Level read_mean(const ViewStream& stream, const std::vector<Index>& views, ImageShape most, Shifts shifts,
                const Execution& execution) {
  Level mean;
  for (const std::vector<Index>& some : batches_of(views, most)) {
    const Level level = read_level(stream, some, most, shifts, execution);
    const Index pixels = level.rows() * level.columns();
    if (mean.images.data == nullptr) {
      mean = {Array({1, level.rows(), level.columns()}), level.bin, level.first, level.blur};
      std::fill_n(mean.images.as<float>(), pixels, 0);
    }
    float* sum = mean.images.as<float>();
    for (Index index = 0; index < std::ssize(some); ++index) {
      const float* image = image_of(level.images, index);
      for (Index i = 0; i < pixels; ++i) sum[i] += image[i] / static_cast<float>(views.size());
    }
  }
  return mean;
}

Level halved(const Level& level, int axis) {
  const double deviation = axis == 0 ? 1.7 : 2.1;
  Level half = coarser(level, axis, deviation, 2);
  const Kernel kernel(deviation, 2, 0.5);
  parallel_for(level.images.shape[0], [&](Index index) {
    (axis == 0 ? blur_down : blur_across)(image_of(level.images, index), {level.rows(), level.columns()}, kernel,
                                          image_of(half.images, index));
  });
  return half;
}

std::vector<Level> pyramid_of(Level finest) {
  std::vector<Level> levels{std::move(finest)};
  while (levels.back().columns() > 64) {
    const Level& last = levels.back();
    levels.push_back(halved(last.rows() >= 16 && last.bin[0] <= 2 * last.bin[1] ? halved(last, 0) : last, 1));
  }
  return levels;
}

}  // namespace voxray
