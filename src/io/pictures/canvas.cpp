#include "io/pictures/canvas.hpp"

#include <libdeflate.h>
#include <unistd.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "backend/common/convert.hpp"
#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "io/images/file.hpp"
#include "io/images/mark.hpp"
#include "io/pictures/font.hpp"

namespace voxray {
namespace {

constexpr Index dot_size = 2;  // The font's, in pixels.

/// The old pixels that a new one covers along an axis, from `first` on, and the share of it that each has.
struct Cover {
  Index first;
  std::vector<float> shares;
};

std::vector<Cover> covers_of(Index size, Index old_size) {
  std::vector<Cover> covers;
  const double ratio = static_cast<double>(old_size) / size;
  for (Index index = 0; index < size; ++index) {
    const double begin = index * ratio, end = begin + ratio;
    Cover& cover = covers.emplace_back(Cover{static_cast<Index>(begin)});
    for (Index old = cover.first; old < end && old < old_size; ++old)
      cover.shares.push_back((std::min(end, old + 1.0) - std::max<double>(begin, old)) / ratio);
  }
  return covers;
}

std::string big_endian(std::uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16), static_cast<char>(number >> 8),
          static_cast<char>(number)};
}

/// From its name of four letters, followed by its data.
std::string png_chunk(const std::string& body) {
  return big_endian(body.size() - 4) + body + big_endian(libdeflate_crc32(0, body.data(), body.size()));
}

/// Red, green and blue for each `Colour`.
std::string palette() {
  std::string bytes;
  for (int grey = 0; grey < greys; ++grey) bytes.append(3, static_cast<char>(std::lround(grey * 255.0 / (greys - 1))));
  for (const std::uint32_t rgb : {0x1C1E24, 0xE1E4E8, 0x484C56, 0xFFB02E}) bytes += big_endian(rgb).substr(1);
  return bytes;
}

std::string deflated(std::span<const Colour> plain) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> encoder(libdeflate_alloc_compressor(1),
                                                                                         libdeflate_free_compressor);
  if (!encoder) throw std::bad_alloc();
  const Array room({1, 1, static_cast<Index>(libdeflate_zlib_compress_bound(encoder.get(), plain.size()))},
                   DType::uint8);
  return {static_cast<const char*>(room.data),
          libdeflate_zlib_compress(encoder.get(), plain.data(), plain.size(), room.data, room.bytes())};
}

}  // namespace

Index text_width(std::string_view text) { return std::ssize(text) * glyph_width * dot_size; }

Array resized(ConstArrayView image, Index rows, Index columns) {
  const std::vector<Cover> down = covers_of(rows, image.shape[1]), across = covers_of(columns, image.shape[2]);
  const Array lines({1, image.shape[1], columns});
  parallel_for(image.shape[1], [&](Index j) {
    float* out = lines.as<float>() + j * columns;
    for (const Cover& cover : across) {
      float mean = 0;
      for (Index i = cover.first; const float share : cover.shares) mean += share * load<float>(image, 0, j, i++);
      *out++ = mean;
    }
  });
  Array result({1, rows, columns});
  parallel_for(rows, [&](Index row) {
    float* out = result.as<float>() + row * columns;
    std::fill_n(out, columns, 0);
    for (const float* line = lines.as<float>() + down[row].first * columns; const float share : down[row].shares) {
      for (Index i = 0; i < columns; ++i) out[i] += share * line[i];
      line += columns;
    }
  });
  return result;
}

Window grey_window(std::span<const Array> images) {
  std::vector<float> values;
  for (const Array& image : images)
    for (Index i = 0, n = count(image.shape), step = n > 1 << 15 ? 7 : 1; i < n; i += step)
      if (const float value = image.as<float>()[i]; std::isfinite(value)) values.push_back(value);
  if (values.empty()) return {};
  // So near to an end, a heap finds a quantile faster than a partition does.
  const auto ends = [&](auto order) {
    std::vector<float> first(1 + std::lround(0.002 * static_cast<double>(values.size() - 1)));
    std::ranges::partial_sort_copy(values, first, order);
    return first;
  };
  const std::vector<float> lowest = ends(std::less{}), highest = ends(std::greater{});
  const Window most{lowest.back(), highest.back()}, all{lowest.front(), highest.front()};
  if (most.high > most.low) return most;
  return all.high > all.low ? all : Window{all.low, all.low + std::max(1.0, std::abs(all.low))};
}

Canvas::Canvas(Index width, Index height) : width_(width), height_(height), rows_(height * (1 + width), background) {
  for (Index y = 0; y < height; ++y) row(y)[-1] = 0;
}

void Canvas::fill(Index x, Index y, Index width, Index height, Colour colour) {
  for (Index j = std::max<Index>(y, 0); j < std::min(y + height, height_); ++j)
    for (Index i = std::max<Index>(x, 0); i < std::min(x + width, width_); ++i) row(j)[i] = colour;
}

void Canvas::line(double from_x, double from_y, double to_x, double to_y, Colour colour) {
  const Index steps = std::lround(std::hypot(to_x - from_x, to_y - from_y)) + 1;
  for (Index step = 0; step <= steps; ++step) {
    const double along = static_cast<double>(step) / steps;
    fill(std::lround(std::lerp(from_x, to_x, along)) - 1, std::lround(std::lerp(from_y, to_y, along)) - 1, 2, 2,
         colour);
  }
}

void Canvas::text(Index x, Index y, std::string_view text, Colour colour) {
  for (const char character : text) {
    for (int j = 0; j < glyph_height; ++j)
      for (int i = 0; i < glyph_width; ++i)
        if (glyph_has_dot(character, i, j)) fill(x + i * dot_size, y + j * dot_size, dot_size, dot_size, colour);
    x += glyph_width * dot_size;
  }
}

void Canvas::image(Index x, Index y, const Array& image, Window window, Index zoom) {
  const Index size = image.shape[2];
  const Range columns{std::max<Index>(-x, 0), std::min(size * zoom, width_ - x)};
  if (columns.empty()) return;
  // Halves, so that no difference overflows a float.
  const auto colour_of =
      [half_low = static_cast<float>(window.low / 2),
       scale = static_cast<float>(std::min<double>(2 * greys / (window.high - window.low), FLT_MAX))](float value) {
        const float grey = std::min(std::max(0.F, (value / 2 - half_low) * scale), greys - 1.F);
        return static_cast<Colour>(static_cast<int>(std::abs(value) <= FLT_MAX ? grey : accent));
      };
  parallel_for(image.shape[1], [&](Index j) {
    const float* values = image.as<float>() + j * size;
    std::vector<Colour> line(size * zoom);
    std::transform(values, values + size, line.begin(), colour_of);
    for (Index i = size - 1; i >= 0 && zoom > 1; --i) std::fill_n(&line[i * zoom], zoom, Colour{line[i]});
    for (Index at = std::max<Index>(y + j * zoom, 0); at < std::min(y + (j + 1) * zoom, height_); ++at)
      std::copy_n(&line[columns.begin], columns.size(), row(at) + (x + columns.begin));
  });
}

// libpng would take longer over a contact sheet than a GPU takes over its slices.
void Canvas::save(const Path& file) const {
  using namespace std::string_literals;
  const std::string eight_bit_palette = "\x08\x03\0\0\0"s;
  const std::string bytes = "\x89PNG\r\n\x1a\n" +
                            png_chunk("IHDR" + big_endian(width_) + big_endian(height_) + eight_bit_palette) +
                            png_chunk("tEXtComment\0"s.append(mark_start) + R"(picture"})") +
                            png_chunk("PLTE" + palette()) + png_chunk("IDAT" + deflated(rows_)) + png_chunk("IEND");

  const Path unfinished = Path(file) += fmt::format(".{}.partial", gettid());
  try {
    write_file(unfinished, bytes);
    move_file(unfinished, file);
  } catch (const Error&) {
    unlink(unfinished.c_str());
    throw;
  }
}

}  // namespace voxray
