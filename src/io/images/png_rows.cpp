#include "io/images/png_rows.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "io/images/formats.hpp"

namespace voxray {
namespace {

using Byte = std::uint8_t;

std::uint32_t big_endian_at(const Byte* bytes) {
  return std::uint32_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/// Moves the data of the leading IDAT chunks together, and gives them; nothing if one is cut short or damaged.
std::span<const Byte> joined_chunks(std::span<Byte> chunks) {
  constexpr std::size_t word = 4;  // A chunk is a length, a name, its data and a checksum.
  std::size_t size = 0;
  for (std::span rest = chunks; rest.size() >= 3 * word && std::memcmp(&rest[word], "IDAT", word) == 0;) {
    const std::size_t length = big_endian_at(rest.data());
    if (length > rest.size() - 3 * word ||
        libdeflate_crc32(0, &rest[word], word + length) != big_endian_at(&rest[2 * word + length]))
      return {};
    std::memmove(&chunks[size], &rest[2 * word], length);
    size += length;
    rest = rest.subspan(3 * word + length);
  }
  return chunks.first(size);
}

/// Whichever of the three is nearest to left + above - corner; the earlier in a tie.
int paeth(int left, int above, int corner) {
  const int from_left = std::abs(above - corner), from_above = std::abs(left - corner),
            from_corner = std::abs(left + above - 2 * corner);
  // With masks, since noise would make branches unpredictable.
  const auto pick = [](bool second, int a, int b) { return a ^ ((a ^ b) & -static_cast<int>(second)); };
  return pick(from_corner < std::min(from_left, from_above), pick(from_above < from_left, left, above), corner);
}

/// Adds to each byte what was predicted from the same byte of its neighbours.
template <int pixel_bytes, class Predict>
void add_predictions(std::span<Byte> row, const Byte* above, const Predict& predict) {
  std::array<int, pixel_bytes> left{}, corner{};
  for (std::size_t i = 0; i < row.size(); i += pixel_bytes)
    for (int n = 0; n < pixel_bytes; ++n) {
      const int up = above[i + n];
      left[n] = (row[i + n] + predict(left[n], up, corner[n])) & 0xFF;
      corner[n] = up;
      row[i + n] = left[n];
    }
}

template <int pixel_bytes>
bool unfilter(Byte filter, std::span<Byte> row, const Byte* above) {
  const auto add = [&](auto predict) { add_predictions<pixel_bytes>(row, above, predict); };
  switch (filter) {
    case 0: break;
    case 1: add([](int left, int, int) { return left; }); break;
    case 2: std::transform(row.begin(), row.end(), above, row.begin(), std::plus<Byte>{}); break;
    case 3: add([](int left, int up, int) { return (left + up) / 2; }); break;
    case 4: add([](int left, int up, int corner) { return paeth(left, up, corner); }); break;
    default: return false;
  }
  return true;
}

}  // namespace

bool read_png_rows(const File& file, Index offset, Index height, Index first_row, ArrayView to) {
  const Array chunks({1, 1, std::max<Index>(file.size() - offset, 0)}, DType::uint8);
  file.read(offset, chunks.bytes(), chunks.data);
  const std::span<const Byte> packed = joined_chunks({chunks.as<Byte>(), static_cast<std::size_t>(chunks.bytes())});

  // Each row follows the number of its filter. A row of zeros lies above the first.
  const Index row_bytes = to.shape[2] * size_of(to.dtype), stride = 1 + row_bytes;
  const Array lines({1, 1 + height, stride}, DType::uint8);
  Byte* line = std::fill_n(lines.as<Byte>(), stride, 0);
  if (inflate(packed.data(), std::ssize(packed), line, height * stride) != height * stride) return false;

  const auto undo = to.dtype == DType::uint8 ? unfilter<1> : unfilter<2>;
  for (Index row = 0; row < first_row + to.shape[1]; ++row, line += stride) {
    if (!undo(line[0], {line + 1, line + stride}, line + 1 - stride)) return false;
    if (row >= first_row) std::memcpy(static_cast<Byte*>(to.data) + (row - first_row) * row_bytes, line + 1, row_bytes);
  }
  Encoding{to.dtype, true}.decode(to.data, count(to.shape));
  return true;
}

}  // namespace voxray
