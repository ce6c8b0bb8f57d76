#include "io/volumes/volume.hpp"

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/images/hdf5.hpp"
#include "io/volumes/store.hpp"
#include "io/volumes/values.hpp"

namespace voxray {
namespace {

std::optional<std::array<double, 3>> hdf5_voxel(const Path& path, const std::string& dataset) {
  const Hdf5File file(path);
  for (const std::string& name : dataset.empty() ? file.datasets() : std::vector{dataset})
    if (const auto um = file.numbers(name, "element_size_um"); um && um->size() == 3)
      return std::array{(*um)[0] / 1e3, (*um)[1] / 1e3, (*um)[2] / 1e3};
  return {};
}

Paths slices_in(const Path& folder) {
  Paths files = own_slices(folder);
  if (files.empty()) files = find_images(folder);
  if (files.empty()) fail("{} holds no TIFF or PNG slices, and is no Zarr volume that voxray wrote", folder.string());
  if (const auto series = series_of(files); series.size() > 1)
    fail("{} holds images of several series, such as {} and {}; keep only the volume's there", folder.string(),
         series[0][0].filename().string(), series[1][0].filename().string());
  if (const auto gap = numbering_gap(files)) throw Error(*gap);
  return files;
}

StoredVolume open_files(const Paths& files, const std::optional<Label>& label, ImageOptions options) {
  const Path& first = files[0];
  const std::string ending = extension_of(first);
  if (ending == ".mhd" || ending == ".mha") return open_metaimage(first);
  if (ending == ".nii") return open_nifti(first);
  if (ending == ".zarr" && label) return {zarr_store({first}, *label)};
  if (ending == ".raw" && label) options.raw = {label->shape()[1], label->shape()[2], label->dtype};
  StoredVolume volume{open_stack(files, options)};
  if (label || options.raw) return volume;
  if (ending == ".tif" || ending == ".tiff") volume.voxel = imagej_voxel(first);
  if (is_hdf5(first)) volume.voxel = hdf5_voxel(first, options.dataset);
  return volume;
}

}  // namespace

Path without_slash(const Path& path) { return path.has_filename() ? path : path.parent_path(); }

Format format_of(const Path& output) {
  static const std::map<std::string, Format> formats{
      {".tif", Format::tiff},  {".tiff", Format::tiff},     {".h5", Format::hdf5},       {".hdf5", Format::hdf5},
      {".zarr", Format::zarr}, {".mhd", Format::metaimage}, {".mha", Format::metaimage}, {".nii", Format::nifti},
      {".npy", Format::numpy}, {".raw", Format::raw}};
  const std::string ending = extension_of(without_slash(output));
  if (output.native().ends_with('/') && ending != ".zarr")
    return ending == ".raw" ? Format::raw_slices : Format::tiff_slices;
  const auto found = formats.find(ending);
  require(found != formats.end(),
          "the output '{}' must end in .tif, .h5, .zarr, .mhd, .nii, .raw or .npy, or in / for a folder of slices",
          output.string());
  return found->second;
}

Volume open_volume(const Path& path, const ImageOptions& options) {
  const Path name = without_slash(path);
  std::error_code unknown;
  const bool folder = std::filesystem::is_directory(name, unknown) && !read_label(name);
  const Paths files = folder ? slices_in(name) : Paths{name};
  std::optional<Label> label = read_label(files[0]);
  StoredVolume stored = open_files(files, label, options);
  const Shape shape = stored.numbers->shape();
  if (label && label->shape() == shape && label->dtype == stored.numbers->dtype())
    return {values_of(stored.numbers, label->mapping, label->reversed), label->info};

  // One of a folder's slices may be read alone; anything else that contradicts its label has lost a part.
  if (label && !folder && !label->prefix.empty())
    stored = {stored.numbers, label->info.lengths_in_pixels ? std::nullopt : std::optional(label->voxel()),
              label->mapping};
  else if (label && !stored.voxel)
    fail("{} should hold {} voxels but has {}; some of it is missing", path.string(), describe(label->shape()),
         describe(shape));
  try {
    return {values_of(stored.numbers, stored.mapping, false),
            {.grid = stored.voxel ? Grid(shape, *stored.voxel) : Grid(shape, 1.0), .lengths_in_pixels = !stored.voxel}};
  } catch (const InvalidArgument& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

}  // namespace voxray
