// TIFF through libtiff, except that uncompressed pages are read straight from the file.
#include <tiffio.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/images/formats.hpp"

namespace voxray {
namespace {

struct Page {
  Index directory = 0;  ///< Where in the file the page is described.
  Index rows = 0, columns = 0, bits = 0, samples = 0;
  Encoding encoding;
  bool tiled = false;
  Index piece_rows = 0, piece_columns = 0;  ///< Of a strip or a tile.
  Index planes = 1;                         ///< More if each sample has strips of its own.
  std::optional<Index> block;               ///< Where the pixels start, if they lie uncompressed in one run.

  Index piece_row_bytes() const { return ceil_div(piece_columns * samples * bits, 8); }
  Index pieces_across() const { return ceil_div(columns, piece_columns); }
  Index pieces_down() const { return ceil_div(rows, piece_rows); }
  bool is_packed() const { return bits != 8 * size_of(encoding.dtype); }
};

/// Samples that are narrower than their type follow one another bit by bit, the highest first.
template <class T>
void unpack(const std::uint8_t* packed, Index bits, Index count, T* to) {
  std::uint32_t held = 0;
  for (Index i = 0, have = 0; i < count; ++i) {
    for (; have < bits; have += 8) held = held << 8 | *packed++;
    have -= bits;
    to[i] = held >> have & ((1U << bits) - 1);
  }
}

class TiffReader {
 public:
  explicit TiffReader(const Path& path) : path_(path) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    // No memory map, which would turn a read error into a crash, and no cutting of large strips.
    tiff_.reset(TIFFOpenExt(path.c_str(), "rmc", options.get()));
    check(tiff_ != nullptr);
  }

  TiffNotes notes() const {
    const char* description = field<const char*>(TIFFTAG_IMAGEDESCRIPTION);
    return {description ? description : "", field<float>(TIFFTAG_XRESOLUTION), field<float>(TIFFTAG_YRESOLUTION)};
  }

  bool is_at_last_page() const { return TIFFLastDirectory(tiff_.get()) != 0; }

  /// Every page but thumbnails and masks.
  std::vector<Page> pages(const File& file) {
    std::vector<Page> pages;
    for (bool last = false; !last;) {
      last = is_at_last_page();
      if (!is_at_extra_page() || (last && pages.empty())) pages.push_back(page(file));
      if (!last) check(TIFFReadDirectory(tiff_.get()));
    }
    return pages;
  }

  /// The first page, if there are `count`, and the last is like it and lies where they would all be one plain block.
  /// Stepping over a directory takes a small part of the time that reading it does.
  std::optional<Page> block_of(Index count, const File& file) {
    if (count > most_images || is_at_extra_page()) return {};
    const Page first = page(file);
    if (!first.block || !TIFFSetDirectory(tiff_.get(), count - 1) || !is_at_last_page() || is_at_extra_page())
      return {};
    const Page last = page(file);
    const bool alike = last.rows == first.rows && last.columns == first.columns && last.encoding == first.encoding;
    return alike && last.block == *first.block + (count - 1) * first.rows * first.piece_row_bytes()
               ? std::optional(first)
               : std::nullopt;
  }

  void read(const Page& page, Index plane, Range rows, void* to) {
    if (TIFFCurrentDirOffset(tiff_.get()) != page.directory) check(TIFFSetSubDirectory(tiff_.get(), page.directory));
    const ArrayView band{to, page.encoding.dtype, {1, rows.size(), page.columns}};
    for (Index down = rows.begin / page.piece_rows; down * page.piece_rows < rows.end; ++down)
      for (Index across = 0; across < page.pieces_across(); ++across) {
        const Index top = down * page.piece_rows, left = across * page.piece_columns;
        const Range part{std::max(top, rows.begin), std::min(top + page.piece_rows, rows.end)};
        read_piece(page, (plane * page.pieces_down() + down) * page.pieces_across() + across, part.begin - top,
                   band.part(1, {part.begin - rows.begin, part.end - rows.begin})
                       .part(2, {left, std::min(left + page.piece_columns, page.columns)}));
      }
    Encoding{.wide_integer = page.encoding.wide_integer}.decode(to, count(band.shape));  // libtiff has swapped bytes.
  }

 private:
  static int on_error(TIFF* /*tiff*/, void* reader, const char* /*module*/, const char* format, va_list arguments) {
    auto& problem = static_cast<TiffReader*>(reader)->problem_;
    std::vsnprintf(problem.data(), problem.size(), format, arguments);
    return 1;
  }

  void check(bool fine) const {
    if (!fine) fail("{} is a damaged or truncated TIFF file: {}", path_.string(), problem_.data());
  }

  template <class T>
  T field(ttag_t tag) const {
    T value{};
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  /// A thumbnail or a mask, which may be of a kind that `page` refuses.
  bool is_at_extra_page() const {
    return (field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
  }

  Encoding encoding(Index bits) const {
    const auto format = field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const char kind = format <= SAMPLEFORMAT_VOID ? "uuifu"[format] : 'c';
    const Index bytes = bits % 8 == 0 || (kind == 'u' && bits < 16) ? ceil_div(bits, 8) : 0;
    const auto encoding = encoding_of(kind, bytes, TIFFIsBigEndian(tiff_.get()));
    if (!encoding)
      fail("{} has {}-bit samples of TIFF format {}; save it as uint16 or float32", path_.string(), bits, format);
    return *encoding;
  }

  Page page(const File& file) const {
    Page page{.directory = static_cast<Index>(TIFFCurrentDirOffset(tiff_.get())),
              .rows = field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
              .columns = field<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
              .bits = field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE),
              .samples = field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL),
              .encoding = encoding(page.bits),
              .tiled = TIFFIsTiled(tiff_.get()) != 0};
    check_shape({page.samples, page.rows, page.columns}, path_);
    if (field<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1)
      fail("{} holds a volume in one page (ImageDepth); save it with a page for each image", path_.string());
    if (field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE) std::swap(page.planes, page.samples);
    // tifffile may store a stack of three or four images as the colour planes of one.
    const bool stack_as_planes = page.planes > 1 && notes().description.starts_with(R"({"shape":)");
    if (page.samples > 4 || (page.planes > 1 && !stack_as_planes) ||
        field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) > PHOTOMETRIC_PALETTE)
      fail("{} is a colour image, and voxray needs greyscale; convert it, or leave it out", path_.string());
    page.piece_columns = page.tiled ? field<std::uint32_t>(TIFFTAG_TILEWIDTH) : page.columns;
    page.piece_rows = page.tiled ? field<std::uint32_t>(TIFFTAG_TILELENGTH)
                                 : std::min<Index>(field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), page.rows);
    check_shape({1, page.piece_rows, page.piece_columns}, path_);
    locate_pixels(page, file);
    return page;
  }

  /// Checks that the file holds every strip or tile, and finds whether they are one plain block.
  void locate_pixels(Page& page, const File& file) const {
    const auto compression = field<std::uint16_t>(TIFFTAG_COMPRESSION);
    if (!TIFFIsCODECConfigured(compression))
      fail("{} uses TIFF compression {}, which this libtiff lacks; save it uncompressed", path_.string(), compression);
    const Index piece_bytes = page.piece_rows * page.piece_row_bytes();
    const Index pieces = page.planes * page.pieces_down() * page.pieces_across();
    const auto bounded = [](std::uint64_t bytes) {
      return static_cast<Index>(std::min(bytes, std::uint64_t{1} << 60));
    };
    const Index first = bounded(TIFFGetStrileOffset(tiff_.get(), 0));
    bool plain = compression == COMPRESSION_NONE && !page.tiled && !page.is_packed() &&
                 page.samples * page.planes == 1 && field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB;
    for (Index piece = 0; piece < pieces; ++piece) {
      const Index offset = bounded(TIFFGetStrileOffset(tiff_.get(), piece));
      const Index stored = bounded(TIFFGetStrileByteCount(tiff_.get(), piece));
      if (offset == 0 || stored == 0) fail("{} is damaged: some of its pixels were never written", path_.string());
      const Index top = piece % page.pieces_down() * page.piece_rows;
      const Index bytes =
          page.tiled ? piece_bytes : std::min(page.piece_rows, page.rows - top) * page.piece_row_bytes();
      file.expect_size(offset + (compression == COMPRESSION_NONE ? bytes : stored));
      check_packing(bytes, stored, path_);
      plain = plain && offset == first + piece * piece_bytes;
    }
    if (plain) page.block = first;
  }

  /// Fills `to` from a strip or a tile, after `skip` of its rows.
  void read_piece(const Page& page, Index piece, Index skip, ArrayView to) {
    const auto [one, rows, columns] = to.shape;
    const Index bytes = (page.tiled ? page.piece_rows : skip + rows) * page.piece_row_bytes();
    const auto decode = [&](void* into) {
      check((page.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff_.get(), piece, into, bytes) == bytes);
    };
    if (!page.tiled && skip == 0 && page.samples == 1 && !page.is_packed()) return decode(to.data);

    const Array stored({1, 1, bytes}, DType::uint8);
    decode(stored.data);
    const std::uint8_t* first = stored.as<std::uint8_t>() + skip * page.piece_row_bytes();
    const Shape shape{rows, page.piece_columns, page.samples};
    const Array unpacked(page.is_packed() ? shape : Shape{}, to.dtype);
    for (Index row = 0, n = shape[1] * shape[2]; row < unpacked.shape[0]; ++row) {
      const std::uint8_t* packed = first + row * page.piece_row_bytes();
      if (to.dtype == DType::uint8)
        unpack(packed, page.bits, n, unpacked.as<std::uint8_t>() + row * n);
      else
        unpack(packed, page.bits, n, unpacked.as<std::uint16_t>() + row * n);
    }
    const ConstArrayView pixels{page.is_packed() ? unpacked.data : first, to.dtype, shape};
    copy_grey(to.data, to.strides[1], pixels.part(1, {0, columns}), path_);
  }

  const Path& path_;
  std::array<char, 200> problem_{"its pixels end early"};
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

class TiffPages final : public StoredImages {
 public:
  TiffPages(Path path, std::vector<Page> pages)
      : StoredImages({std::ssize(pages) * pages[0].planes, pages[0].rows, pages[0].columns}, pages[0].encoding.dtype),
        path_(std::move(path)),
        pages_(std::move(pages)) {
    check_shape(shape_, path_);
    for (const Page& page : pages_)
      if (page.rows != shape_[1] || page.columns != shape_[2] || page.encoding.dtype != dtype_ ||
          page.planes != pages_[0].planes)
        fail("page {} of {} has {} x {} pixels of {}, but the first has {} x {} of {}; all must be alike",
             &page - pages_.data() + 1, path_.string(), page.rows, page.columns, name_of(page.encoding.dtype),
             shape_[1], shape_[2], name_of(dtype_));
  }

  bool is_compressed() const override { return !pages_[0].block; }

  void read(Index image, Range rows, void* to) const override {
    read_images(image, rows, {to, dtype_, {1, rows.size(), shape_[2]}});
  }

  void read_images(Index first, Range rows, ArrayView to) const override {
    std::optional<TiffReader> reader;
    std::optional<File> file;
    for (Index i = 0, planes = pages_[0].planes; i < to.shape[0]; ++i) {
      const Page& page = pages_[(first + i) / planes];
      void* image = to.part(0, {i, i + 1}).data;
      if (page.block) {
        (file ? *file : file.emplace(path_))
            .read(*page.block + rows.begin * row_bytes(), rows.size() * row_bytes(), image);
        page.encoding.decode(image, rows.size() * page.columns);
      } else {
        (reader ? *reader : reader.emplace(path_)).read(page, (first + i) % planes, rows, image);
      }
    }
  }

 private:
  Path path_;
  std::vector<Page> pages_;
};

/// What ImageJ or tifffile says of a stack that it wrote in one piece.
struct Stated {
  Index images = 1;
  bool may_lack_pages = false;  ///< Only the first image need have a directory.

  explicit Stated(std::string_view description) {
    const bool imagej = description.starts_with("ImageJ=");
    may_lack_pages = imagej || description.find(R"("truncated": true)") != std::string_view::npos;
    const auto number = number_after(description, imagej ? "\nimages=" : R"("shape": [)");
    if (number > 1) images = static_cast<Index>(std::min(*number, 1e18));
  }
};

}  // namespace

TiffNotes read_tiff_notes(const Path& file) { return TiffReader(file).notes(); }

std::shared_ptr<Source> open_tiff(const File& file) {
  TiffReader reader(file.path());
  const Stated stated(reader.notes().description);
  const auto as_block = [&](const Page& first) {
    return open_block(file, *first.block, {stated.images, first.rows, first.columns}, first.encoding);
  };
  if (stated.images > 1 && !reader.is_at_last_page())
    if (const auto first = TiffReader(file.path()).block_of(stated.images, file)) return as_block(*first);
  std::vector<Page> pages = reader.pages(file);
  if (!stated.may_lack_pages || stated.images <= std::ssize(pages))
    return std::make_shared<TiffPages>(file.path(), std::move(pages));
  if (pages.size() > 1 || !pages[0].block)
    fail("{} is cut short: it claims {} images but has {}", file.path().string(), stated.images, pages.size());
  return as_block(pages[0]);
}

}  // namespace voxray
