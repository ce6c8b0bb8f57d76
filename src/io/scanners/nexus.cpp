// NeXus, with or without the NXtomo definition: one stack of frames, which `image_key` sorts.
#include <algorithm>

#include "core/fail.hpp"
#include "io/scanners/hdf5_scan.hpp"
#include "io/scanners/reader.hpp"

namespace voxray::scanners {
namespace {

/// The paths of an entry and of its detector that has the keys.
struct Entry {
  std::string path, detector, keys;
};

std::optional<std::string> first_dataset(const Hdf5File& file, const std::vector<std::string>& paths) {
  const auto found = std::ranges::find_if(paths, [&](const std::string& path) { return file.is_dataset(path); });
  return found == paths.end() ? std::nullopt : std::optional(*found);
}

std::optional<Entry> entry_at(const Hdf5File& file, const std::string& path) {
  std::optional<Entry> without_frames;
  for (const std::string& name : file.children(path + "/instrument")) {
    const std::string detector = fmt::format("{}/instrument/{}", path, name);
    Entry entry{path, detector, detector + "/image_key"};
    if (!file.is_dataset(entry.keys)) continue;
    // Monitors that are read out with each frame have keys too, and frames of one pixel.
    const std::vector<Index> extent = file.extent(detector + "/data");
    if (extent.size() == 3 && extent[2] > 1) return entry;
    if (!without_frames) without_frames = entry;
  }
  if (without_frames || !file.is_dataset(path + "/data/image_key")) return without_frames;
  return Entry{path, path + "/instrument/detector", path + "/data/image_key"};
}

/// A subentry, such as Diamond's tomo_entry, stands for the entry that holds it.
std::vector<Entry> entries_of(const Hdf5File& file) {
  std::vector<Entry> entries;
  for (const std::string& name : file.children("/")) {
    const std::size_t before = entries.size();
    for (const std::string& child : file.children("/" + name))
      if (auto entry = entry_at(file, fmt::format("/{}/{}", name, child))) entries.push_back(*entry);
    if (entries.size() > before) continue;
    if (auto entry = entry_at(file, "/" + name)) entries.push_back(*entry);
  }
  return entries;
}

/// Without NXtomo's name for them, they lie with the data under the name of the motor.
std::optional<std::string> angles_of(const Hdf5File& file, const Entry& entry) {
  std::vector<std::string> paths{entry.path + "/sample/rotation_angle", entry.path + "/data/rotation_angle"};
  const std::string plot = entry.path + entry.detector.substr(entry.detector.rfind('/'));
  for (const std::string_view word : {"theta", "angle", "rot", "omega"})
    for (const std::string& group : {plot, entry.path + "/data"})
      for (const std::string& name : file.children(group))
        if (contains(lower_case(name), word)) paths.push_back(fmt::format("{}/{}", group, name));
  return first_dataset(file, paths);
}

struct Frames {
  std::vector<Index> projections, flats, flats_after, darks;
  Index count = 0;
};

Frames sort_frames(const Hdf5File& file, const Entry& entry) {
  // ESRF's second set of keys gives -1 to the alignment views, which `image_key` counts as projections.
  const std::string dataset = first_dataset(file, {entry.keys + "_control", entry.keys}).value_or(entry.keys);
  const std::vector<double> keys = file.numbers(dataset).value_or(std::vector<double>{});
  Frames frames{.count = std::ssize(keys)};
  const Index views = std::ranges::count(keys, 0);
  if (views == 0) fail("{} must mark the projections with 0, and marks none", origin_of(file, dataset));
  for (Index i = 0; i < frames.count; ++i) {
    if (keys[i] == 0)
      frames.projections.push_back(i);
    else if (keys[i] == 1)
      (2 * std::ssize(frames.projections) > views ? frames.flats_after : frames.flats).push_back(i);
    else if (keys[i] == 2)
      frames.darks.push_back(i);
    else if (keys[i] != 3 && keys[i] != -1)
      fail("{} must be 0 (projection), 1 (flat), 2 (dark) or 3 (invalid), and has {} at {}", origin_of(file, dataset),
           keys[i], i);
  }
  if (frames.flats.empty()) std::swap(frames.flats, frames.flats_after);
  return frames;
}

StatedImages frames_at(const Hdf5File& file, const std::string& data, const std::vector<Index>& frames) {
  if (frames.empty()) return {};
  return {{file.path()},
          fmt::format("{}, {} frames from {} on", origin_of(file, data), frames.size(), frames[0]),
          [=] { return select_images(file.images(data), frames); },
          file.files_behind(data)};
}

void state_instrument(ScanDescription& scan, const Hdf5File& file, const Entry& entry) {
  // The sample's pixel size, where there is one, allows for the optics.
  for (const std::string& group : {entry.path + "/sample", entry.detector})
    state_hdf5_pixel(scan, file, group + "/y_pixel_size", group + "/x_pixel_size");
  for (const char* dataset :
       {"/instrument/beam/incident_energy", "/beam/incident_energy", "/instrument/monochromator/energy"})
    state_hdf5_energy(scan, file, entry.path + dataset);
  if (const std::string distance = entry.detector + "/distance"; length_mm(file, distance))
    state(scan, "propagation_distance", *length_mm(file, distance), origin_of(file, distance));
}

ScanDescription describe_entry(const Hdf5File& file, const Entry& entry) {
  const Frames frames = sort_frames(file, entry);
  // A broken link to the frames leaves the metadata readable; opening them names it.
  const std::string data =
      first_dataset(file, {entry.detector + "/data", entry.path + "/data/data"}).value_or(entry.detector + "/data");
  ScanDescription scan{.scanner = "NeXus",
                       .metadata = {file.path()},
                       .views = std::ssize(frames.projections),
                       .projections = frames_at(file, data, frames.projections),
                       .flats = frames_at(file, data, frames.flats),
                       .flats_after = frames_at(file, data, frames.flats_after),
                       .darks = frames_at(file, data, frames.darks)};
  if (file.is_dataset(data)) {
    const Shape shape = stack_shape(file, data);
    if (shape[0] != frames.count)
      fail("{} has {} entries for the {} frames of {}", origin_of(file, data), shape[0], frames.count, entry.keys);
    scan.shape = {shape[1], shape[2]};
  } else {
    scan.projections.files.clear();
    scan.flats = scan.flats_after = scan.darks = {};
    refuse_projections(scan, fmt::format("the frames at {} are missing{}", origin_of(file, data),
                                         file.link_target(data) ? ": it links to " + *file.link_target(data) : ""));
  }
  if (const std::optional<std::string> dataset = angles_of(file, entry)) {
    // Some beamlines log no angle for flats and darks.
    const bool each_frame = std::ssize(file.numbers(*dataset).value_or(std::vector<double>{})) == frames.count;
    state_hdf5_angles(scan, file, *dataset, each_frame ? frames.projections : std::vector<Index>{});
  }
  state_instrument(scan, file, entry);
  return scan;
}

}  // namespace

Parts read_nexus(const Hdf5File& file) {
  Parts parts;
  for (const Entry& entry : entries_of(file))
    parts.push_back({origin_of(file, entry.path), describe_entry(file, entry)});
  return parts;
}

}  // namespace voxray::scanners
