#include "io/pictures/canvas.hpp"

#include <png.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>

#include "backend/common/convert.hpp"
#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/statistics.hpp"
#include "io/images/file.hpp"
#include "io/images/mark.hpp"
#include "io/pictures/font.hpp"

namespace voxray {
namespace {

constexpr Index dot_size = 2;  // The font's, in pixels.

/// Calls `body(old, share)` for the old pixels that the new pixel `index` covers, where each new one spans `ratio`.
template <class Body>
void for_each_covered(Index index, double ratio, Index old_size, const Body& body) {
  const double begin = index * ratio, end = begin + ratio;
  for (auto old = static_cast<Index>(begin); old < end && old < old_size; ++old)
    body(old, (std::min(end, old + 1.0) - std::max<double>(begin, old)) / ratio);
}

/// A tEXt chunk: its length, its name and text, and their CRC.
std::string comment_chunk(const std::string& comment) {
  const std::string body = std::string("tEXtComment") + '\0' + comment;
  std::string chunk = "...." + body + "....";
  auto* bytes = reinterpret_cast<png_bytep>(chunk.data());
  png_save_uint_32(bytes, body.size() - 4);
  png_save_uint_32(bytes + 4 + body.size(), crc32(0, bytes + 4, body.size()));
  return chunk;
}

}  // namespace

Index text_width(std::string_view text) { return std::ssize(text) * glyph_width * dot_size; }

Array resized(ConstArrayView image, Index rows, Index columns) {
  Array result({1, rows, columns});
  const Index old_rows = image.shape[1], old_columns = image.shape[2];
  parallel_for(rows, [&, out = result.as<float>()](Index row) {
    std::vector<double> line(old_columns);
    for_each_covered(row, static_cast<double>(old_rows) / rows, old_rows, [&](Index j, double share) {
      for (Index i = 0; i < old_columns; ++i) line[i] += share * load<double>(image, 0, j, i);
    });
    for (Index column = 0; column < columns; ++column) {
      double mean = 0;
      for_each_covered(column, static_cast<double>(old_columns) / columns, old_columns,
                       [&](Index i, double share) { mean += share * line[i]; });
      out[row * columns + column] = mean;
    }
  });
  return result;
}

Window grey_window(std::span<const Array> images) {
  std::vector<float> values;
  for (const Array& image : images)
    for (Index i = 0, n = count(image.shape); i < n; i += 7)
      if (const float value = image.as<float>()[i]; std::isfinite(value)) values.push_back(value);
  if (values.empty()) return {};
  const Window most{quantile(values, 0.002), quantile(values, 0.998)},
      all{std::ranges::min(values), std::ranges::max(values)};
  if (most.high > most.low) return most;
  return all.high > all.low ? all : Window{all.low, all.low + std::max(1.0, std::abs(all.low))};
}

Canvas::Canvas(Index width, Index height) : width_(width), height_(height), pixels_(width * height, background) {}

void Canvas::fill(Index x, Index y, Index width, Index height, Colour colour) {
  for (Index j = std::max<Index>(y, 0); j < std::min(y + height, height_); ++j)
    for (Index i = std::max<Index>(x, 0); i < std::min(x + width, width_); ++i) pixels_[j * width_ + i] = colour;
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

void Canvas::image(Index x, Index y, const Array& image, Window window) {
  const float* value = image.as<float>();
  for (Index j = 0; j < image.shape[1]; ++j)
    for (Index i = 0; i < image.shape[2]; ++i, ++value) {
      Colour colour = accent;
      if (std::isfinite(*value)) {
        const auto grey =
            static_cast<std::uint8_t>(std::clamp(256 * (*value - window.low) / (window.high - window.low), 0.0, 255.0));
        colour = {grey, grey, grey};
      }
      fill(x + i, y + j, 1, 1, colour);
    }
}

void Canvas::save(const Path& file) const {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width_),
                  .height = static_cast<png_uint_32>(height_),
                  .format = PNG_FORMAT_RGB,
                  .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr))
    fail("cannot write {}: {}", file.string(), static_cast<const char*>(image.message));
  bytes.resize(size);
  constexpr std::size_t after_header = 33;
  bytes.insert(after_header, comment_chunk(std::string(mark_start) + R"(picture"})"));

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
