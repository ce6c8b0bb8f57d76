// PNG pictures for people to look at. Arrays lie on the host and may be of any type and strides. Each file appears
// whole or not at all, and replaces one of the same name.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "io/volumes/volume.hpp"

namespace voxray {

/// The three planes through a grid's middle voxel (index n / 2), each as a stack of one image: [y][x], [z][x], [z][y].
using Planes = std::array<ConstArrayView, 3>;

/// Labelled, in one robust grey window and true proportions. The planes span `info.grid`, at any resolution.
void write_preview(const Path& file, const Planes& planes, const VolumeInfo& info);

/// Gathers the planes of a preview from a volume's slabs as they pass. Its memory is bounded, whatever the volume.
class Preview {
 public:
  explicit Preview(const VolumeInfo& info);

  /// Many threads may call these at once, each with other slices.
  void add(Index first, ConstArrayView slices);
  /// Reads what it needs of some slices of the whole volume, such as those that another run or process made.
  void add(const Source& volume, Range slices);

  void write(const Path& file) const;

 private:
  VolumeInfo info_;
  std::array<Array, 3> planes_;
};

/// Every image of a stack in one grey window, each over its label, with a frame round the best.
void write_contact_sheet(const Path& file, ConstArrayView images, std::span<const std::string> labels,
                         std::optional<Index> best, const std::string& title);

/// The residual after iteration 1, 2, ... on a logarithmic scale.
void write_residual_plot(const Path& file, std::span<const double> residuals, const std::string& title);

}  // namespace voxray
