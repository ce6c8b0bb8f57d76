#include <png.h>

#include <utility>

#include "core/fail.hpp"
#include "io/images/formats.hpp"
#include "io/images/png_rows.hpp"

namespace voxray {
namespace {

/// A PNG file with its header read, set to give 8 or 16-bit samples as they are stored.
class PngReader {
 public:
  explicit PngReader(const File& file) : file_(file) {
    png_set_read_fn(state_.png, this, [](png_structp png, png_bytep to, std::size_t bytes) {
      auto& self = *static_cast<PngReader*>(png_get_io_ptr(png));
      self.file_.read(std::exchange(self.offset_, self.offset_ + bytes), bytes, to);
    });
    png_set_compression_buffer_size(state_.png, 1 << 16);
    png_read_info(state_.png, state_.info);
    check_shape(shape(), file.path());
    check_packing(shape()[1] * png_get_rowbytes(state_.png, state_.info), file.size(), file.path());
    plain_ = png_get_color_type(state_.png, state_.info) == PNG_COLOR_TYPE_GRAY &&
             png_get_bit_depth(state_.png, state_.info) >= 8 &&
             png_get_interlace_type(state_.png, state_.info) == PNG_INTERLACE_NONE;
    if (png_get_color_type(state_.png, state_.info) == PNG_COLOR_TYPE_PALETTE) png_set_palette_to_rgb(state_.png);
    png_set_packing(state_.png);
    png_set_swap(state_.png);
    passes_ = png_set_interlace_handling(state_.png);
    png_read_update_info(state_.png, state_.info);
  }

  Shape shape() const {
    return {1, png_get_image_height(state_.png, state_.info), png_get_image_width(state_.png, state_.info)};
  }
  DType dtype() const { return png_get_bit_depth(state_.png, state_.info) == 16 ? DType::uint16 : DType::uint8; }

  void read(Range rows, void* to) {
    const auto [one, height, width] = shape();
    // libpng has stopped after the length and the name of the first chunk of pixels. It is slower, but need not inflate
    // the rows below the band, and says what is wrong with a damaged file.
    constexpr Index chunk_head = 8;
    if (plain_ && 3 * rows.end > height &&
        read_png_rows(file_, offset_ - chunk_head, height, rows.begin, {to, dtype(), {1, rows.size(), width}}))
      return;
    const Index samples = png_get_channels(state_.png, state_.info);
    const Array colours({samples > 1 ? rows.size() : 0, width, samples}, dtype());
    auto* band = static_cast<png_bytep>(samples > 1 ? colours.data : to);
    const Index row_bytes = width * samples * size_of(dtype());
    for (int pass = 1; pass <= passes_; ++pass)
      for (Index row = 0; row < (pass == passes_ ? rows.end : height); ++row) {
        const bool wanted = row >= rows.begin && row < rows.end;
        png_read_row(state_.png, wanted ? band + (row - rows.begin) * row_bytes : nullptr, nullptr);
      }
    if (samples > 1) copy_grey(to, width, colours, file_.path());
  }

 private:
  struct State {
    png_structp png;
    png_infop info = png_create_info_struct(png);
    ~State() { png_destroy_read_struct(&png, &info, nullptr); }
  };

  // libpng wants no return from here, and is safe to unwind through.
  static void on_error(png_structp png, png_const_charp message) {
    fail("{} is a damaged PNG file: {}", static_cast<PngReader*>(png_get_error_ptr(png))->file_.path().string(),
         message);
  }

  const File& file_;
  Index offset_ = 0;
  State state_{png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {})};
  int passes_ = 1;
  bool plain_ = false;
};

class PngImage final : public StoredImages {
 public:
  PngImage(Path path, const PngReader& header) : StoredImages(header.shape(), header.dtype()), path_(std::move(path)) {}

  bool is_compressed() const override { return true; }

  void read(Index /*image*/, Range rows, void* to) const override {
    const File file(path_);
    PngReader reader(file);
    if (reader.shape() != shape_ || reader.dtype() != dtype_)
      fail("{} has changed since it was opened", path_.string());
    reader.read(rows, to);
  }

 private:
  Path path_;
};

}  // namespace

std::shared_ptr<Source> open_png(const File& file) { return std::make_shared<PngImage>(file.path(), PngReader(file)); }

}  // namespace voxray
