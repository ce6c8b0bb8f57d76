#include "recon/align/pyramid.hpp"

#include <cmath>

#include "core/math.hpp"
#include "core/parallel.hpp"
#include "recon/correct/sample.hpp"
#include "recon/correct/stages.hpp"

namespace voxray {
namespace {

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

void blur_down(const float* in, ImageShape shape, const Kernel& kernel, float* out) {
  const auto [rows, columns] = shape;
  for (Index row = 0; row < rows / kernel.step; ++row, out += columns) {
    std::fill_n(out, columns, 0);
    Index source = row * kernel.step + kernel.first;
    for (const float weight : kernel.weights) {
      const float* line = in + std::clamp<Index>(source++, 0, rows - 1) * columns;
      for (Index i = 0; i < columns; ++i) out[i] += weight * line[i];
    }
  }
}

/// `in` and `out` may be the same.
void blur_across(const float* in, ImageShape shape, const Kernel& kernel, float* out) {
  const Index columns = shape[1], kept = columns / kernel.step, taps = std::ssize(kernel.weights);
  // A padded row, with the pixels of each phase of the step side by side so that the sums vectorise.
  const Index length = kept + taps;
  std::vector<float> padded(kernel.step * length);
  for (Index row = 0; row < shape[0]; ++row, in += columns, out += kept) {
    for (Index phase = 0; phase < kernel.step; ++phase)
      for (Index i = 0; i < length; ++i)
        padded[phase * length + i] = in[std::clamp<Index>(kernel.first + i * kernel.step + phase, 0, columns - 1)];
    std::fill_n(out, kept, 0);
    for (Index tap = 0; tap < taps; ++tap) {
      const float *line = &padded[tap % kernel.step * length + tap / kernel.step], weight = kernel.weights[tap];
      for (Index i = 0; i < kept; ++i) out[i] += weight * line[i];
    }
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

float* image_of(const Array& images, Index index) { return images.as<float>() + index * images.strides[0]; }

/// A level with `step` times fewer pixels along `axis`, yet to be filled.
Level coarser(Level level, int axis, Index step) {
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
  ViewStream chosen = select_views(stream, views);
  if (bin[0] * bin[1] > 1) chosen.stages.push_back(bin_stage(detector, bin, false));
  const Level binned{gather(chosen, {0, chosen.shape()[1]}, execution),
                     {static_cast<double>(bin[0]), static_cast<double>(bin[1])},
                     {middle(bin[0]), middle(bin[1])}};
  Level level = coarser(binned, 0, row_step);
  parallel_for(std::ssize(views), [&](Index index) {
    const auto shift = shifts.empty() ? std::array{0.0, 0.0} : shifts[views[index]];
    float *raw = image_of(binned.images, index), *image = image_of(level.images, index);
    remove_spikes(raw, {binned.rows(), binned.columns()});
    const Kernel down(static_cast<double>(row_step), row_step, middle(row_step) + shift[0] / binned.bin[0]);
    blur_down(raw, {binned.rows(), binned.columns()}, down, image);
    blur_across(image, {level.rows(), level.columns()}, Kernel(1.3, 1, shift[1] / binned.bin[1]), image);
  });
  return level;
}

Level averaged(const Level& level) {
  Level mean{Array({1, level.rows(), level.columns()}), level.bin, level.first};
  const Index pixels = count(mean.images.shape), images = level.images.shape[0];
  float* sum = mean.images.as<float>();
  std::fill_n(sum, pixels, 0);
  for (Index index = 0; index < images; ++index) {
    const float* image = image_of(level.images, index);
    for (Index i = 0; i < pixels; ++i) sum[i] += image[i] / static_cast<float>(images);
  }
  return mean;
}

Level halved(const Level& level, int axis) {
  Level half = coarser(level, axis, 2);
  const Kernel kernel(axis == 0 ? 1.7 : 2.1, 2, 0.5);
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
