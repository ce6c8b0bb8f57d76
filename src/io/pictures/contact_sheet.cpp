#include <algorithm>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "io/pictures/canvas.hpp"
#include "io/pictures/pictures.hpp"

namespace voxray {

void write_contact_sheet(const Path& file, ConstArrayView images, std::span<const std::string> labels,
                         std::optional<Index> best, const std::string& title) {
  const auto [n, rows, columns] = images.shape;
  require(n > 0 && std::ssize(labels) == n, "a contact sheet needs a label for each of its {} images, got {}", n,
          labels.size());
  const auto across = static_cast<Index>(std::ceil(std::sqrt(n)));
  const double scale = std::clamp(2400.0 / across, 64.0, 400.0) / std::max(rows, columns);
  const Index height = std::max<Index>(1, std::lround(rows * scale)),
              width = std::max<Index>(1, std::lround(columns * scale));

  std::vector<Array> tiles(n);
  parallel_for(n, [&](Index i) { tiles[i] = resized(images.part(0, {i, i + 1}), height, width); });
  Index step_x = width + margin;
  for (const std::string& label : labels) step_x = std::max(step_x, text_width(label) + margin);

  const Window window = grey_window(tiles);
  const Index top = margin + line_height + margin / 2, step_y = height + margin + line_height;
  Canvas canvas(margin + std::max(across * step_x, text_width(title) + margin), top + ceil_div(n, across) * step_y);
  canvas.text(margin, margin, title);
  for (Index i = 0; i < n; ++i) {
    const Index x = margin + i % across * step_x, y = top + i / across * step_y, frame = 4;
    if (i == best) canvas.fill(x - frame, y - frame, width + 2 * frame, height + 2 * frame, accent);
    canvas.image(x, y, tiles[i], window);
    canvas.text(x, y + height + margin / 2, labels[i], i == best ? accent : ink);
  }
  canvas.save(file);
}

}  // namespace voxray
