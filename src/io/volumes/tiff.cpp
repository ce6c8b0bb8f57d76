// TIFF as ImageJ writes it: one directory, all pixels, then a directory for each further slice. Past 4 GB, where
// offsets end, those are left out, and readers go by the count in the description.
#include <tiff.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/words.hpp"
#include "io/volumes/store.hpp"

namespace voxray {
namespace {

constexpr Index most_offset = 0xFFFFFFFF;

std::string description_of(const Label& label, Index images) {
  std::string text = "ImageJ=1.11a\n";
  if (images > 1) text += fmt::format("images={0}\nslices={0}\nloop=false\n", images);
  const auto &voxel = label.voxel(), &offset = label.offset();
  text += fmt::format("unit={}\nspacing={}\nxorigin={:.12g}\nyorigin={:.12g}\nzorigin={:.12g}\n", label.info.unit(),
                      voxel[0], 0 - offset[2] / voxel[2], 0 - offset[1] / voxel[1], 0 - offset[0] / voxel[0]);
  // ImageJ calibrates only these two types.
  if (label.mapping && (label.dtype == DType::uint8 || label.dtype == DType::uint16))
    text += fmt::format("cf=0\nc0={}\nc1={}\nvunit={}\n", label.mapping->offset, label.mapping->scale,
                        label.info.value_unit());
  return text + "record=" + label.mark() + '\n';
}

/// Pixels per unit of length, as the closest continued fraction whose terms stay below 2^31.
void append_resolution(std::string& bytes, double voxel) {
  std::array<double, 2> ratio{1, 0}, before{0, 1};
  double rest = std::clamp(1 / voxel, 1e-9, 1e9);
  while (std::isfinite(rest)) {
    const std::array next{std::floor(rest) * ratio[0] + before[0], std::floor(rest) * ratio[1] + before[1]};
    if (std::max(next[0], next[1]) >= 0x1p31) break;
    before = std::exchange(ratio, next);
    rest = 1 / (rest - std::floor(rest));
  }
  for (const double term : ratio) append<std::uint32_t>(bytes, term);
}

/// The parts of a file of `images` slices that lie before and after the pixels.
class Layout {
 public:
  Layout(const Label& label, Index images)
      : label_(label), images_(images), slice_bytes_(label.bytes() / label.shape()[0]) {
    require(slice_bytes_ < most_offset, "a TIFF slice must be smaller than 4 GB; write .h5 or .zarr");
    append_resolution(notes_, label.voxel()[2]);
    append_resolution(notes_, label.voxel()[1]);
    notes_ += description_of(label, images) + '\0';
    software_ = notes_start + std::ssize(notes_);
    notes_ += std::string("voxray " VOXRAY_VERSION) + '\0';
    pixels_ = round_up(notes_start + std::ssize(notes_), 64);
  }

  std::string header() const {
    std::string bytes("II*\0\x08\0\0\0", 8);
    bytes += directory(0);
    bytes.resize(notes_start);
    bytes += notes_;
    bytes.resize(pixels_);
    return bytes;
  }

  std::string trailer() const {
    if (!has_directories()) return {};
    std::string bytes(images_ * slice_bytes_ % 2, '\0');
    for (Index image = 1; image < images_; ++image) bytes += directory(image);
    return bytes;
  }

 private:
  static constexpr Index notes_start = 256, later_directory_bytes = 2 + 13 * 12 + 4;

  Index directory_offset(Index image) const {
    return round_up(pixels_ + images_ * slice_bytes_, 2) + (image - 1) * later_directory_bytes;
  }

  bool has_directories() const { return images_ > 1 && directory_offset(images_) <= most_offset; }

  std::string directory(Index image) const {
    struct Entry {
      TIFFDataType type;
      Index value, count = 1;
    };
    const char kind = numpy_code(label_.dtype)[1];
    std::map<std::uint16_t, Entry> entries{{TIFFTAG_IMAGEWIDTH, {TIFF_LONG, label_.shape()[2]}},
                                           {TIFFTAG_IMAGELENGTH, {TIFF_LONG, label_.shape()[1]}},
                                           {TIFFTAG_BITSPERSAMPLE, {TIFF_SHORT, 8 * size_of(label_.dtype)}},
                                           {TIFFTAG_COMPRESSION, {TIFF_SHORT, COMPRESSION_NONE}},
                                           {TIFFTAG_PHOTOMETRIC, {TIFF_SHORT, PHOTOMETRIC_MINISBLACK}},
                                           {TIFFTAG_STRIPOFFSETS, {TIFF_LONG, pixels_ + image * slice_bytes_}},
                                           {TIFFTAG_SAMPLESPERPIXEL, {TIFF_SHORT, 1}},
                                           {TIFFTAG_ROWSPERSTRIP, {TIFF_LONG, label_.shape()[1]}},
                                           {TIFFTAG_STRIPBYTECOUNTS, {TIFF_LONG, slice_bytes_}},
                                           {TIFFTAG_XRESOLUTION, {TIFF_RATIONAL, notes_start}},
                                           {TIFFTAG_YRESOLUTION, {TIFF_RATIONAL, notes_start + 8}},
                                           {TIFFTAG_RESOLUTIONUNIT, {TIFF_SHORT, RESUNIT_NONE}},
                                           {TIFFTAG_SAMPLEFORMAT,
                                            {TIFF_SHORT, kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                                                         : kind == 'i' ? SAMPLEFORMAT_INT
                                                                       : SAMPLEFORMAT_UINT}}};
    if (image == 0) {
      entries[TIFFTAG_IMAGEDESCRIPTION] = {TIFF_ASCII, notes_start + 16, software_ - notes_start - 16};
      entries[TIFFTAG_SOFTWARE] = {TIFF_ASCII, software_, notes_start + std::ssize(notes_) - software_};
    }
    std::string bytes;
    append<std::uint16_t>(bytes, entries.size());
    for (const auto& [tag, entry] : entries) {
      append(bytes, tag);
      append<std::uint16_t>(bytes, entry.type);
      append<std::uint32_t>(bytes, entry.count);
      append<std::uint32_t>(bytes, entry.value);
    }
    append<std::uint32_t>(bytes, has_directories() && image + 1 < images_ ? directory_offset(image + 1) : 0);
    return bytes;
  }

  const Label& label_;
  Index images_, slice_bytes_;
  std::string notes_;  ///< The values that do not fit in a directory: two resolutions, the description, the software.
  Index software_ = 0, pixels_ = 0;
};

}  // namespace

std::shared_ptr<Store> tiff_store(const StorePaths& paths, const Label& label) {
  const Layout layout(label, label.shape()[0]);
  auto store = std::make_shared<BlockStore>(paths.main, label, layout.header());
  store->add_trailer(layout.trailer());
  return store;
}

std::shared_ptr<Store> tiff_slices_store(const StorePaths& paths, const Label& label) {
  return std::make_shared<SlicesStore>(paths.main, label, ".tif", Layout(label, 1).header());
}

std::optional<std::array<double, 3>> imagej_voxel(const Path& tiff) {
  const auto [description, x_resolution, y_resolution] = read_tiff_notes(tiff);
  const auto line = description.find("\nunit=");
  if (line == std::string::npos || !(x_resolution > 0 && y_resolution > 0)) return {};
  const std::string name = description.substr(line + 6, description.find('\n', line + 6) - line - 6);
  const auto unit = millimetres_per(name == "\\u00B5m" ? "um" : name);
  if (!unit) return {};
  // ImageJ leaves out a spacing of 1.
  return std::array{*unit * number_after(description, "\nspacing=").value_or(1), *unit / y_resolution,
                    *unit / x_resolution};
}

}  // namespace voxray
