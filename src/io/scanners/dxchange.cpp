// Data Exchange: /exchange/data, data_white, data_dark and theta.
#include <algorithm>

#include "io/scanners/hdf5_scan.hpp"
#include "io/scanners/reader.hpp"

namespace voxray::scanners {
namespace {

bool holds_sinograms(const Hdf5File& file, const std::string& dataset) {
  return file.text(dataset, "axes").value_or("").starts_with("y:");
}

StatedImages images_at(const Hdf5File& file, const std::string& dataset) {
  return {{file.path()},
          origin_of(file, dataset),
          [file, dataset] {
            const std::shared_ptr<Source> images = file.images(dataset);
            return holds_sinograms(file, dataset) ? views_of_sinograms(images) : images;
          },
          file.files_behind(dataset)};
}

/// Beamlines that took no such images leave an empty dataset, or none.
StatedImages references_at(const Hdf5File& file, const std::string& dataset) {
  const bool present = file.is_dataset(dataset) ? std::ranges::count(file.extent(dataset), 0) == 0
                                                : file.link_target(dataset).has_value();
  return present ? images_at(file, dataset) : StatedImages{};
}

}  // namespace

Parts read_dxchange(const Hdf5File& file) {
  const Path& path = file.path();
  const std::string data = "/exchange/data", theta = "/exchange/theta", instrument = "/measurement/instrument/";
  if (!file.is_dataset(data)) return {};
  Shape shape = stack_shape(file, data);
  if (holds_sinograms(file, data)) std::swap(shape[0], shape[1]);
  ScanDescription scan{.scanner = "DXchange",
                       .metadata = {path},
                       .views = shape[0],
                       .shape = ImageShape{shape[1], shape[2]},
                       .projections = images_at(file, data),
                       .flats = references_at(file, "/exchange/data_white"),
                       .darks = references_at(file, "/exchange/data_dark")};
  if (file.is_dataset(theta)) state_hdf5_angles(scan, file, theta);

  // These allow for the optics; `pixel_size_x` is the camera's own.
  const std::string resolution = instrument + "detection_system/objective/resolution";
  state_hdf5_pixel(scan, file, instrument + "detector/actual_pixel_size_y",
                   instrument + "detector/actual_pixel_size_x");
  state_hdf5_pixel(scan, file, resolution, resolution);
  state_hdf5_energy(scan, file, instrument + "monochromator/energy");
  return {{path.filename().string(), std::move(scan)}};
}

}  // namespace voxray::scanners
