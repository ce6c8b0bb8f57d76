#include <algorithm>
#include <cstring>

#include "backend/common/convert.hpp"
#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "io/pictures/canvas.hpp"
#include "io/pictures/pictures.hpp"
#include "io/volumes/values.hpp"

namespace voxray {
namespace {

/// In pixels: the most for the grid's longest side in the picture, and the most samples that are gathered along any
/// side.
constexpr Index longest_side = 512, most_samples = 1024;

/// The grid's axes that run down and across the plane at right angles to `axis`.
constexpr int down(int axis) { return axis == 0 ? 1 : 0; }
constexpr int across(int axis) { return axis == 2 ? 1 : 2; }

/// The voxel at the middle of one of `samples` equal parts of `n`.
Index voxel_of(Index sample, Index samples, Index n) { return (2 * sample + 1) * n / (2 * samples); }

/// The sample that is taken at `voxel`, if there is one.
std::optional<Index> sample_at(Index voxel, Index samples, Index n) {
  const Index sample = voxel_of(voxel, n, samples);
  return voxel_of(sample, samples, n) == voxel ? std::optional(sample) : std::nullopt;
}

/// Takes what the planes need from some rows of the slice `z`.
void gather(const std::array<Array, 3>& planes, const Shape& shape, Index z, Range rows, ConstArrayView band) {
  const auto copy_row = [&](const Array& plane, Index row, Index y) {
    for (Index i = 0, n = plane.shape[2]; i < n; ++i)
      store(plane, 0, row, i, load<float>(band, 0, y - rows.begin, voxel_of(i, n, shape[2])));
  };
  const auto level = sample_at(z, planes[1].shape[1], shape[0]);
  if (level && rows.begin <= shape[1] / 2 && shape[1] / 2 < rows.end) copy_row(planes[1], *level, shape[1] / 2);
  for (Index j = 0, n = planes[0].shape[1]; j < n; ++j) {
    const Index y = voxel_of(j, n, shape[1]);
    if (y < rows.begin || y >= rows.end) continue;
    if (z == shape[0] / 2) copy_row(planes[0], j, y);
    if (level) store(planes[2], 0, *level, j, load<float>(band, 0, y - rows.begin, shape[2] / 2));
  }
}

std::string size_line(const VolumeInfo& info) {
  const auto [dz, dy, dx] = info.grid.voxel();
  const std::string voxel =
      dz == dy && dy == dx ? fmt::format("{:.4g}", dx) : fmt::format("{:.4g} x {:.4g} x {:.4g}", dz, dy, dx);
  return fmt::format("{} voxels of {} {}, handedness {}", describe(info.grid.shape()), voxel, info.unit(),
                     info.handedness());
}

}  // namespace

void write_preview(const Path& file, const Planes& planes, const VolumeInfo& info) {
  const Shape& shape = info.grid.shape();
  std::array<double, 3> lengths{};
  for (int axis = 0; axis < 3; ++axis) lengths[axis] = shape[axis] * info.grid.voxel()[axis];
  // A small grid is drawn in pixels of its voxels' shortest side, and enlarged a whole number of times. That keeps its
  // proportions only if the other sides are multiples of that one.
  const double longest = std::ranges::max(lengths), finest = std::ranges::min(info.grid.voxel());
  const bool multiples = std::ranges::all_of(
      info.grid.voxel(), [&](double side) { return std::abs(std::remainder(side / finest, 1.0)) < 1e-3; });
  const Index zoom = multiples ? static_cast<Index>(std::max(longest_side / std::round(longest / finest), 1.0)) : 1;
  const auto pixels = [&](int axis) {
    return std::max<Index>(1, std::lround(zoom > 1 ? lengths[axis] / finest : lengths[axis] / longest * longest_side));
  };

  std::array<Array, 3> images;
  std::array<std::string, 3> titles;
  std::array<Index, 4> lefts{margin};
  for (int axis = 0; axis < 3; ++axis) {
    images[axis] = resized(planes[axis], pixels(down(axis)), pixels(across(axis)));
    titles[axis] = fmt::format("{} = {}  ({} right, {} down)", "zyx"[axis], shape[axis] / 2, "zyx"[across(axis)],
                               "zyx"[down(axis)]);
    lefts[axis + 1] = lefts[axis] + std::max(zoom * images[axis].shape[2], text_width(titles[axis])) + margin;
  }
  const Window window = grey_window(images);
  const std::string size = size_line(info);
  const Index footer = margin + line_height + zoom * std::max(pixels(0), pixels(1)) + margin;
  Canvas canvas(std::max(lefts[3], text_width(size) + 2 * margin), footer + 2 * line_height + margin / 2);
  for (int axis = 0; axis < 3; ++axis) {
    canvas.text(lefts[axis], margin, titles[axis]);
    canvas.image(lefts[axis], margin + line_height, images[axis], window, zoom);
  }
  canvas.text(margin, footer, size);
  canvas.text(margin, footer + line_height,
              fmt::format("black {:.3g}, white {:.3g} per {}", window.low, window.high, info.unit()));
  canvas.save(file);
}

Preview::Preview(const VolumeInfo& info) : info_(info) {
  const auto samples = [&](int axis) { return std::min(info.grid.shape()[axis], most_samples); };
  for (int axis = 0; axis < 3; ++axis) {
    planes_[axis] = Array({1, samples(down(axis)), samples(across(axis))});
    std::memset(planes_[axis].data, 0, planes_[axis].bytes());
  }
}

void Preview::add(Index first, ConstArrayView slices) {
  for (Index k = 0; k < slices.shape[0]; ++k)
    gather(planes_, info_.grid.shape(), first + k, {0, slices.shape[1]}, slices.part(0, {k, k + 1}));
}

void Preview::add(const Source& volume, Range slices) {
  const Shape& shape = info_.grid.shape();
  parallel_for(slices.size(), [&](Index k) {
    const Index z = slices.begin + k;
    if (z == shape[0] / 2 || sample_at(z, planes_[1].shape[1], shape[0]))
      for_each_band(volume, z, [&](Range rows, ConstArrayView band) { gather(planes_, shape, z, rows, band); });
  });
}

void Preview::write(const Path& file) const { write_preview(file, {planes_[0], planes_[1], planes_[2]}, info_); }

}  // namespace voxray
