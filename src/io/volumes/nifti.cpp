// NIfTI-1 in one file. The offsets of the fields are those of the standard's nifti1.h.
#include <algorithm>
#include <cstring>
#include <map>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/volumes/store.hpp"

namespace voxray {
namespace {

enum Field {
  sizeof_hdr = 0,
  dim = 40,
  datatype = 70,
  bitpix = 72,
  pixdim = 76,
  vox_offset = 108,
  scl_slope = 112,
  scl_inter = 116,
  xyzt_units = 123,
  descrip = 148,
  qform_code = 252,
  sform_code = 254,
  qoffset = 268,
  srow = 280,
  magic = 344,
  extension = 348
};

constexpr std::int32_t header_bytes = 348;
constexpr std::string_view single_file{"n+1\0", 4};

const std::map<DType, std::int16_t> type_codes{{DType::uint8, 2},    {DType::int16, 4},    {DType::int32, 8},
                                               {DType::float32, 16}, {DType::float64, 64}, {DType::int8, 256},
                                               {DType::uint16, 512}, {DType::uint32, 768}};

template <class T>
void put(std::string& header, Field field, T value, int element = 0) {
  std::memcpy(&header[field + element * sizeof value], &value, sizeof value);
}

void put_geometry(std::string& header, const Label& label) {
  constexpr std::int16_t scanner_frame = 1;
  const Axes axes = label.axes();
  const auto [dz, dy, dx] = label.voxel();
  const std::array<Vec3, 4> affine{dx * axes.x, dy * axes.y, dz * axes.z, label.origin()};
  for (int row = 0; row < 3; ++row) {
    put<std::int16_t>(header, dim, label.shape()[2 - row], row + 1);
    put<float>(header, pixdim, label.voxel()[2 - row], row + 1);
    put<float>(header, qoffset, label.origin()[row], row);
    for (int column = 0; column < 4; ++column) put<float>(header, srow, affine[column][row], 4 * row + column);
  }
  put<float>(header, pixdim, label.reversed ? -1 : 1);
  put(header, sform_code, scanner_frame);
  // The quaternion form is left at no rotation, so it is only valid for a grid that has none.
  if (label.info.grid.axes() == Axes{}) put(header, qform_code, scanner_frame);
  put<char>(header, xyzt_units, label.info.lengths_in_pixels ? 0 : 2);
}

std::string header_of(const Label& label) {
  const std::string mark = label.mark();
  const Index comment_bytes = round_up(8 + std::ssize(mark), 16);
  std::string header(header_bytes + 4 + comment_bytes, '\0');
  put(header, sizeof_hdr, header_bytes);
  for (int axis = 0; axis < 8; ++axis) put<std::int16_t>(header, dim, axis == 0 ? 3 : 1, axis);
  put_geometry(header, label);
  put(header, datatype, type_codes.at(label.dtype));
  put<std::int16_t>(header, bitpix, 8 * size_of(label.dtype));
  put<float>(header, vox_offset, header.size());
  put<float>(header, scl_slope, label.mapping.value_or(Mapping{}).scale);
  put<float>(header, scl_inter, label.mapping.value_or(Mapping{}).offset);
  const std::string words =
      fmt::format("voxray, lengths in {}, handedness {}", label.info.unit(), label.info.handedness());
  header.replace(descrip, words.size(), words).replace(magic, 4, single_file);
  // One extension follows: its size, the code of a comment, and its text.
  put<std::int32_t>(header, extension, 1);
  put<std::int32_t>(header, extension, comment_bytes, 1);
  put<std::int32_t>(header, extension, 6, 2);
  return header.replace(extension + 12, mark.size(), mark);
}

}  // namespace

std::shared_ptr<Store> nifti_store(const StorePaths& paths, const Label& label) {
  require(std::ranges::max(label.shape()) <= INT16_MAX, "NIfTI holds up to {} voxels each way; write .h5 or .zarr",
          INT16_MAX);
  return std::make_shared<BlockStore>(paths.main, label, header_of(label));
}

StoredVolume open_nifti(const Path& path) {
  const File file(path);
  const std::string header = file.head(header_bytes);
  if (header.size() < header_bytes || !header.ends_with(single_file))
    fail("{} is not an uncompressed NIfTI-1 file", path.string());
  const bool big_endian = header[0] == 0;
  const auto get = [&]<class T>(T value, Field field, int element = 0) {
    std::memcpy(&value, &header[field + element * sizeof value], sizeof value);
    Encoding{dtype_of<T>(), big_endian}.decode(&value, 1);
    return value;
  };
  const auto type =
      std::ranges::find_if(type_codes, [&](auto& each) { return each.second == get(std::int16_t{}, datatype); });
  if (type == type_codes.end()) fail("{} has a type that voxray does not read; save it as float32", path.string());
  std::vector<Index> extent;
  for (int axis = std::min<int>(get(std::int16_t{}, dim), 7); axis > 0; --axis)
    extent.push_back(get(std::int16_t{}, dim, axis));
  const float offset = get(0.F, vox_offset);
  StoredVolume volume{open_block(file, offset >= header_bytes && offset < 1e15 ? static_cast<Index>(offset) : -1,
                                 stack_shape(extent, path), {type->first, big_endian})};

  // No unit, metres, mm, micrometres. Most programs state none and mean mm.
  const double unit = std::array{1.0, 1e3, 1.0, 1e-3}[header[xyzt_units] & 3];
  volume.voxel = {unit * get(0.F, pixdim, extent.size() > 2 ? 3 : 1), unit * get(0.F, pixdim, 2),
                  unit * get(0.F, pixdim, 1)};
  const Mapping mapping{get(0.F, scl_slope), get(0.F, scl_inter)};
  if (mapping.scale != 0 && std::isfinite(mapping.scale + mapping.offset) &&
      (mapping.scale != 1 || mapping.offset != 0))
    volume.mapping = mapping;
  return volume;
}

}  // namespace voxray
