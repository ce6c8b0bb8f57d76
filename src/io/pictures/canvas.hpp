// Drawing, with x to the right and y down from the top left pixel. Whatever falls off the canvas is left out.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "io/volumes/volume.hpp"

namespace voxray {

/// A place in the palette, whose first entries are greys. A byte for each pixel compresses three times as fast as RGB.
using Colour = std::uint8_t;

inline constexpr Colour greys = 252, background = 252, ink = 253, faint = 254, accent = 255;

/// In pixels: round a picture and between its parts, and from one line of text to the next.
inline constexpr Index margin = 16, line_height = 24;

Index text_width(std::string_view text);

/// A stack of one image as float32 of another size: each new pixel is the mean of the area that it covers.
Array resized(ConstArrayView image, Index rows, Index columns);

/// The range of the finite values in some float32 images, without the extreme ones.
Window grey_window(std::span<const Array> images);

class Canvas {
 public:
  Canvas(Index width, Index height);

  void fill(Index x, Index y, Index width, Index height, Colour colour);
  void line(double from_x, double from_y, double to_x, double to_y, Colour colour);
  void text(Index x, Index y, std::string_view text, Colour colour = ink);
  /// Of float32. Values that are not finite show in the accent colour. Each value fills a square of `zoom` pixels.
  void image(Index x, Index y, const Array& image, Window window, Index zoom = 1);

  void save(const Path& file) const;

 private:
  Colour* row(Index y) { return &rows_[y * (1 + width_) + 1]; }

  Index width_, height_;
  std::vector<Colour> rows_;  ///< As in a PNG: each starts with a zero, for no filter.
};

}  // namespace voxray
