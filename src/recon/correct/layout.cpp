#include "recon/correct/layout.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "geometry/circular.hpp"
#include "recon/correct/correct.hpp"
#include "voxray/conversions.hpp"

namespace voxray {
namespace {

bool transposes(const Layout& layout) { return layout.rotate_deg % 180 != 0; }

ConstArrayView flipped(ConstArrayView array, int axis) {
  array.data = array.part(axis, {array.shape[axis] - 1, array.shape[axis]}).data;
  array.strides[axis] = -array.strides[axis];
  return array;
}

/// Where the middle of binned pixel 0 is, before cropping and binning.
double first_centre(const Layout& layout, int axis) {
  const Index begin = !layout.crop ? 0 : axis == 0 ? layout.crop->rows.begin : layout.crop->columns.begin;
  return static_cast<double>(begin) + middle(layout.bin[axis]);
}

}  // namespace

void require_inside(const Region& region, ImageShape shape, std::string_view setting) {
  const auto inside = [](Range range, Index size) { return range.begin >= 0 && !range.empty() && range.end <= size; };
  require(inside(region.rows, shape[0]) && inside(region.columns, shape[1]),
          "{} must be a part of the image, which has {} rows and {} columns after rotating; got rows {}:{} and columns "
          "{}:{}",
          setting, shape[0], shape[1], region.rows.begin, region.rows.end, region.columns.begin, region.columns.end);
}

ImageShape rotated_shape(ImageShape stored, const Layout& layout) {
  require(layout.rotate_deg >= 0 && layout.rotate_deg < 360 && layout.rotate_deg % 90 == 0,
          "images can be rotated by 0, 90, 180 or 270 degrees, got {}", layout.rotate_deg);
  return transposes(layout) ? ImageShape{stored[1], stored[0]} : stored;
}

Region kept_region(ImageShape stored, const Layout& layout) {
  const ImageShape shape = rotated_shape(stored, layout);
  Region region = layout.crop.value_or(Region{{0, shape[0]}, {0, shape[1]}});
  require_inside(region, shape, "crop");
  const auto [rows, columns] = static_cast<std::array<Index, 2>>(layout.bin);
  require(rows >= 1 && columns >= 1 && rows <= region.rows.size() && columns <= region.columns.size(),
          "bin must be from 1 to the size of the image, {} rows by {} columns; got {} by {}", region.rows.size(),
          region.columns.size(), rows, columns);
  region.rows.end -= region.rows.size() % rows;
  region.columns.end -= region.columns.size() % columns;
  return region;
}

ImageShape corrected_shape(ImageShape stored, const Layout& layout) {
  const Region region = kept_region(stored, layout);
  return {region.rows.size() / layout.bin[0], region.columns.size() / layout.bin[1]};
}

ConstArrayView oriented(ConstArrayView stored, const Layout& layout) {
  if (layout.rotate_deg == 90 || layout.rotate_deg == 180) stored = flipped(stored, 2);
  if (layout.rotate_deg >= 180) stored = flipped(stored, 1);
  if (transposes(layout)) {
    std::swap(stored.shape[1], stored.shape[2]);
    std::swap(stored.strides[1], stored.strides[2]);
  }
  return layout.mirror ? flipped(stored, 2) : stored;
}

Range stored_rows(const Region& region, ImageShape stored, const Layout& layout) {
  const Range range = transposes(layout) ? region.columns : region.rows;
  const bool backwards = (layout.rotate_deg >= 180) != (transposes(layout) && layout.mirror);
  return backwards ? Range{stored[0] - range.end, stored[0] - range.begin} : range;
}

ConstArrayView region_of(ConstArrayView rows, const Region& region, const Layout& layout) {
  return transposes(layout) ? oriented(rows, layout).part(1, region.rows)
                            : oriented(rows, layout).part(2, region.columns);
}

double column_before_crop(double column, const Layout& layout) {
  return first_centre(layout, 1) + column * static_cast<double>(layout.bin[1]);
}

Geometry crop_and_bin(const Geometry& geometry, const Layout& layout) {
  const ImageShape whole{geometry.rows(), geometry.columns()};
  const Layout cut{.crop = layout.crop, .bin = layout.bin};
  const ImageShape shape = corrected_shape(whole, cut);
  if (shape == whole) return geometry;
  const auto row_bin = static_cast<double>(layout.bin[0]), column_bin = static_cast<double>(layout.bin[1]);

  if (std::optional<Circular> scan = geometry.circular()) {
    scan->shape = shape;
    scan->pixel = {scan->pixel[0] * row_bin, scan->pixel[1] * column_bin};
    scan->central_row = (*scan->central_row - first_centre(layout, 0)) / row_bin;
    scan->axis_column = (*scan->axis_column - first_centre(layout, 1)) / column_bin;
    return circular_geometry(*scan, geometry.beam());
  }
  const double rows = first_centre(layout, 0) + middle(shape[0]) * row_bin - middle(whole[0]);
  const double columns = column_before_crop(middle(shape[1]), layout) - middle(whole[1]);
  const Geometry recentred = shifted(geometry, std::array{Shift{-rows, -columns}});
  std::vector<View> views(recentred.vectors().begin(), recentred.vectors().end());
  for (View& view : views) {
    view.row_step = row_bin * view.row_step;
    view.column_step = column_bin * view.column_step;
  }
  return Geometry::from_vectors(std::move(views), shape, geometry.beam(), geometry.detector());
}

}  // namespace voxray
