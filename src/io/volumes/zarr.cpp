// OME-Zarr 0.4, on Zarr's version 2. Chunks are not compressed (noisy voxels hardly shrink), so each slice has a fixed
// place in its chunk files, and slabs need not wait for each other, in either slice order.
#include <algorithm>
#include <bit>
#include <cstring>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/volumes/store.hpp"
#include "io/volumes/values.hpp"

namespace voxray {
namespace {

constexpr Shape largest_chunk{16, 256, 256};
/// The pyramid ends with a level that is no larger each way.
constexpr Index top_size = 64;

/// One array of the pyramid.
class Level final : public StoredImages {
 public:
  Level(Path folder, const Shape& shape, DType dtype) : StoredImages(shape, dtype), folder_(std::move(folder)) {
    // Equal chunks, because those at the edge are stored at full size.
    const auto even = [&](int axis) { return ceil_div(shape[axis], ceil_div(shape[axis], largest_chunk[axis])); };
    chunk_ = {std::min(shape[0], largest_chunk[0]), even(1), even(2)};
  }

  Index disk_bytes() const { return chunks(0) * chunks(1) * chunks(2) * count(chunk_) * size_of(dtype_); }

  void create() const {
    for (Index z = 0; z < chunks(0); ++z)
      for (Index y = 0; y < chunks(1); ++y) make_folder(folder_ / fmt::format("{}/{}", z, y));
    write_file(folder_ / ".zarray",
               fmt::format(R"({{"zarr_format":2,"shape":[{},{},{}],"chunks":[{},{},{}],"dtype":"{}","compressor":null,)"
                           R"("fill_value":0,"order":"C","filters":null,"dimension_separator":"/"}})",
                           shape_[0], shape_[1], shape_[2], chunk_[0], chunk_[1], chunk_[2], numpy_code(dtype_)));
  }

  void read(Index slice, Range rows, void* to) const override {
    for_each_piece(slice, rows, ArrayView{to, dtype_, {1, rows.size(), shape_[2]}},
                   [](const Path& file, Index offset, ArrayView piece, ArrayView part) {
                     File(file).read(offset, piece.bytes(), piece.data);
                     copy_elements(part, piece);
                   });
  }

  void write(Index slice, Range rows, const void* from) const {
    const Index chunk_bytes = count(chunk_) * size_of(dtype_);
    for_each_piece(slice, rows, ConstArrayView{from, dtype_, {1, rows.size(), shape_[2]}},
                   [&](const Path& path, Index offset, ArrayView piece, ConstArrayView part) {
                     if (part.shape != piece.shape) std::memset(piece.data, 0, piece.bytes());
                     copy_elements(piece.part(2, {0, part.shape[2]}), part);
                     File file(path, O_WRONLY | O_CREAT);
                     if (file.size() != chunk_bytes) file.resize(chunk_bytes);
                     file.write(offset, piece.bytes(), piece.data);
                     file.close();
                   });
  }

 private:
  Index chunks(int axis) const { return ceil_div(shape_[axis], chunk_[axis]); }

  /// Gives `body` each chunk file that `band` meets, the offset of the rows in it, a buffer as wide as the chunk, and
  /// the part of the band.
  template <class View, class Body>
  void for_each_piece(Index slice, Range rows, View band, const Body& body) const {
    const Array buffer({1, chunk_[1], chunk_[2]}, dtype_);
    for (Index y = rows.begin / chunk_[1]; y * chunk_[1] < rows.end; ++y)
      for (Index x = 0; x < chunks(2); ++x) {
        const Index top = std::max(rows.begin, y * chunk_[1]), bottom = std::min(rows.end, (y + 1) * chunk_[1]);
        body(folder_ / fmt::format("{}/{}/{}", slice / chunk_[0], y, x),
             (slice % chunk_[0] * chunk_[1] + top % chunk_[1]) * chunk_[2] * size_of(dtype_),
             buffer.part(1, {0, bottom - top}),
             band.part(1, {top - rows.begin, bottom - rows.begin})
                 .part(2, {x * chunk_[2], std::min((x + 1) * chunk_[2], shape_[2])}));
      }
  }

  Path folder_;
  Shape chunk_{};
};

/// Makes a row of `means` from 2 x 2 x 2 voxels of two slices. The last row or column of an odd size counts twice.
void average_row(ArrayView means, Index row, const std::array<Array, 2>& slices, const Array& lines) {
  const auto [one, rows, columns] = slices[0].shape;
  for (Index n = 0; n < 4; ++n) {
    const Index y = std::min(2 * row + n % 2, rows - 1);
    rescale(lines.part(1, {n, n + 1}).part(2, {0, columns}), slices[n / 2].part(1, {y, y + 1}));
  }
  double* sums = lines.as<double>();
  const Index width = lines.shape[2];
  for (Index i = 0; i < columns; ++i) sums[i] += sums[width + i] + sums[2 * width + i] + sums[3 * width + i];
  sums[columns] = sums[columns - 1];
  for (Index i = 0; i < means.shape[2]; ++i) sums[width + i] = sums[2 * i] + sums[2 * i + 1];
  rescale(means.part(1, {row, row + 1}), lines.part(1, {1, 2}), {.scale = 0.125});
}

/// Makes a slice of `coarse` from two of `fine`.
void halve(const Level& fine, const Level& coarse, Index slice) {
  const auto [depth, height, width] = fine.shape();
  const Array lines({1, 4, width + 1}, DType::float64);
  for (const Range rows : bands_of({1, coarse.shape()[1], 8 * width})) {
    const Range fine_rows{2 * rows.begin, std::min(2 * rows.end, height)};
    std::array<Array, 2> slices;
    for (Index n = 0; n < 2; ++n) {
      slices[n] = Array({1, fine_rows.size(), width}, fine.dtype());
      fine.read(std::min(2 * slice + n, depth - 1), fine_rows, slices[n].data);
    }
    const Array means({1, rows.size(), coarse.shape()[2]}, coarse.dtype());
    for (Index row = 0; row < rows.size(); ++row) average_row(means, row, slices, lines);
    coarse.write(slice, rows, means.data);
  }
}

class ZarrStore final : public Store {
 public:
  ZarrStore(Path folder, const Label& label) : Store(label), folder_(std::move(folder)), label_(label) {
    for (Shape shape = shape_;; shape = {ceil_div(shape[0], 2), ceil_div(shape[1], 2), ceil_div(shape[2], 2)}) {
      levels_.emplace_back(folder_ / std::to_string(levels_.size()), shape, dtype_);
      if (std::ranges::max(shape) <= (levels_.size() > 1 ? top_size : 1)) break;
    }
  }

  void create() override {
    for (const Level& level : levels_) level.create();
  }

  void read(Index slice, Range rows, void* to) const override { levels_[0].read(slice, rows, to); }
  void write(Index slice, Range rows, const void* from) const override { levels_[0].write(slice, rows, from); }

  void finish(const Monitor& monitor) override {
    for (std::size_t n = 1; n < levels_.size(); ++n)
      for_each_image({0, levels_[n].shape()[0]},
                     {.progress = n == 1 ? monitor.progress : nullptr, .cancelled = monitor.cancelled},
                     "building the pyramid", [&](Index slice, int) { halve(levels_[n - 1], levels_[n], slice); });
    write_file(folder_ / ".zgroup", R"({"zarr_format":2})");
    write_file(folder_ / ".zattrs", attributes());
  }

  /// Whole chunks, so that no two ranks share a file, unless that would make the smallest slab a large one.
  Index alignment() const override {
    const Index modest = std::min(shape_[0] / 32, (Index{64} << 20) / (shape_[1] * shape_[2] * 4));
    return std::bit_floor<std::uint64_t>(std::clamp<Index>(modest, 1, largest_chunk[0]));
  }

  Index disk_bytes() const override {
    Index bytes = 0;
    for (const Level& level : levels_) bytes += level.disk_bytes();
    return bytes;
  }

 private:
  std::string attributes() const {
    std::string datasets;
    auto scale = label_.voxel(), shift = label_.offset();
    for (std::size_t n = 0; n < levels_.size(); ++n) {
      datasets += fmt::format(R"({}{{"path":"{}","coordinateTransformations":[{{"type":"scale","scale":[{},{},{}]}},)"
                              R"({{"type":"translation","translation":[{},{},{}]}}]}})",
                              n > 0 ? "," : "", n, scale[0], scale[1], scale[2], shift[0], shift[1], shift[2]);
      for (int axis = 0; axis < 3; ++axis)
        if (levels_[n].shape()[axis] > 1) {
          shift[axis] += scale[axis] / 2;
          scale[axis] *= 2;
        }
    }
    return fmt::format(R"({{"record":{0},"multiscales":[{{"version":"0.4","name":"volume","type":"mean","axes":[)"
                       R"({{"name":"z",{1}}},{{"name":"y",{1}}},{{"name":"x",{1}}}],"datasets":[{2}]}}]}})",
                       label_.mark(),
                       label_.info.lengths_in_pixels ? R"("type":"space")" : R"("type":"space","unit":"millimeter")",
                       datasets);
  }

  Path folder_;
  Label label_;
  std::vector<Level> levels_;
};

}  // namespace

std::shared_ptr<Store> zarr_store(const StorePaths& paths, const Label& label) {
  return std::make_shared<ZarrStore>(paths.main, label);
}

}  // namespace voxray
