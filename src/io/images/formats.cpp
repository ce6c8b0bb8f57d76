#include "io/images/formats.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace voxray {
namespace {

static_assert(std::endian::native == std::endian::little);

struct NumpyType {
  DType dtype;
  char kind;
};

constexpr std::array<NumpyType, 9> numpy_types{{{DType::uint8, 'u'},
                                                {DType::uint16, 'u'},
                                                {DType::uint32, 'u'},
                                                {DType::int8, 'i'},
                                                {DType::int16, 'i'},
                                                {DType::int32, 'i'},
                                                {DType::float16, 'f'},
                                                {DType::float32, 'f'},
                                                {DType::float64, 'f'}}};

/// Calls `body` with an unsigned integer as large as an element.
template <class Body>
void with_word(DType dtype, const Body& body) {
  switch (size_of(dtype)) {
    case 1: return body(std::uint8_t{});
    case 2: return body(std::uint16_t{});
    case 4: return body(std::uint32_t{});
    default: return body(std::uint64_t{});
  }
}

template <class Word>
Word swapped(Word word) {
  if constexpr (sizeof word == 2) return __builtin_bswap16(word);
  if constexpr (sizeof word == 4) return __builtin_bswap32(word);
  if constexpr (sizeof word == 8) return __builtin_bswap64(word);
  return word;
}

}  // namespace

std::optional<double> number_after(std::string_view text, std::string_view key) {
  const auto at = text.find(key);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(std::min(text.find_first_not_of(' ', at + key.size()), text.size()));
  double number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc{}) return {};
  return number;
}

void Encoding::decode(void* numbers, Index count) const {
  if (big_endian)
    with_word(dtype, [&]<class Word>(Word) {
      auto* words = static_cast<Word*>(numbers);
      std::transform(words, words + count, words, [](Word word) { return swapped(word); });
    });
  if (wide_integer) {
    auto* words = static_cast<std::int64_t*>(numbers);
    std::transform(words, words + count, words,
                   [](std::int64_t word) { return std::bit_cast<std::int64_t>(static_cast<double>(word)); });
  }
}

std::optional<Encoding> encoding_of(char kind, Index bytes, bool big_endian) {
  if (bytes == 8 && (kind == 'i' || kind == 'u')) return Encoding{DType::float64, big_endian, true};
  for (const NumpyType& type : numpy_types)
    if (type.kind == kind && size_of(type.dtype) == bytes) return Encoding{type.dtype, big_endian};
  return {};
}

std::string numpy_code(DType dtype) {
  const auto* type = std::ranges::find(numpy_types, dtype, &NumpyType::dtype);
  require(type != numpy_types.end(), "no file format here holds {}", name_of(dtype));
  return fmt::format("{}{}{}", size_of(dtype) == 1 ? '|' : '<', type->kind, size_of(dtype));
}

DType dtype_named(std::string_view name) {
  for (int n = 0; n <= static_cast<int>(DType::float64); ++n)
    if (name_of(static_cast<DType>(n)) == name) return static_cast<DType>(n);
  fail("there is no type {}", name);
}

void check_shape(const Shape& shape, const Path& file) {
  if (is_within_limits(shape)) return;
  fail("{} claims a size of {}; the limits are 1 to {} images of up to {} pixels, {} each way", file.string(),
       describe(shape), most_images, most_pixels_per_image, most_pixels_across);
}

void check_packing(Index bytes, Index stored, const Path& file) {
  constexpr Index best_ratio = 1 << 15;  // Zstandard's, on a constant image; Deflate's is 1032.
  if (bytes / best_ratio > stored)
    fail("{} is damaged: it claims {} of pixels but holds only {}", file.string(), describe_bytes(bytes),
         describe_bytes(stored));
}

Index inflate(const void* packed, Index bytes, void* to, Index room) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decoder(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decoder) throw std::bad_alloc();
  std::size_t size = 0;
  const auto status = libdeflate_zlib_decompress(decoder.get(), packed, bytes, to, room, &size);
  return status == LIBDEFLATE_SUCCESS ? static_cast<Index>(size) : 0;
}

Shape stack_shape(std::vector<Index> extent, const Path& file) {
  while (extent.size() > 3 && extent.front() == 1) extent.erase(extent.begin());
  if (extent.size() == 2) extent.insert(extent.begin(), 1);
  if (extent.size() != 3)
    fail("{} holds an array of {} dimensions; images need two or three", file.string(), extent.size());
  const Shape shape{extent[0], extent[1], extent[2]};
  check_shape(shape, file);
  return shape;
}

void copy_elements(ArrayView to, ConstArrayView from) {
  with_word(to.dtype, [&]<class Word>(Word) {
    const Index n = to.shape[2], out_step = to.strides[2], in_step = from.strides[2];
    for (Index k = 0; k < to.shape[0]; ++k)
      for (Index j = 0; j < to.shape[1]; ++j) {
        Word* out = static_cast<Word*>(to.data) + k * to.strides[0] + j * to.strides[1];
        const Word* in = static_cast<const Word*>(from.data) + k * from.strides[0] + j * from.strides[1];
        if (out_step == 1 && in_step == 1)
          std::memcpy(out, in, n * sizeof(Word));
        else
          for (Index i = 0; i < n; ++i) out[i * out_step] = in[i * in_step];
      }
  });
}

void copy_grey(void* to, Index row_stride, ConstArrayView pixels, const Path& file) {
  const auto [rows, columns, samples] = pixels.shape;
  if (samples >= 3)
    with_word(pixels.dtype, [&]<class Word>(Word) {
      for (Index j = 0; j < rows; ++j)
        for (Index i = 0; i < columns; ++i) {
          const Word* rgb = static_cast<const Word*>(pixels.data) + j * pixels.strides[0] + i * pixels.strides[1];
          if (rgb[0] != rgb[1] || rgb[0] != rgb[2])
            fail("{} is a colour image, and voxray needs greyscale; convert it, or leave it out", file.string());
        }
    });
  const Shape shape{1, rows, columns};
  copy_elements({to, pixels.dtype, shape, {0, row_stride, 1}},
                {pixels.data, pixels.dtype, shape, {0, pixels.strides[0], pixels.strides[1]}});
}

}  // namespace voxray
