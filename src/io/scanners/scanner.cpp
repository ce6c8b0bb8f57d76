#include "io/scanners/scanner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "io/scanners/reader.hpp"

namespace voxray {
namespace {

using namespace scanners;

Parts parts_in_file(const Path& file) {
  for (const auto read : {read_nikon, read_bruker, read_phoenix, read_tescan, read_rx_solutions})
    if (Parts parts = read(file); !parts.empty()) return parts;
  if (is_image(file) || !is_hdf5(file) || is_own_output(file)) return {};
  const Hdf5File opened(file);
  Parts parts = read_dxchange(opened);
  return parts.empty() ? read_nexus(opened) : parts;
}

/// Guesses may differ: a vendor's program saves a second file once it has found the axis.
void require_same_geometry(const ScanDescription& a, const ScanDescription& b) {
  const auto same = [&](std::string_view what, double in_a, double in_b) {
    require_agreement(in_a, fmt::format("{} ({})", a.metadata[0].filename().string(), what), in_b,
                      b.metadata[0].filename().string());
  };
  same("views", a.views, b.views);
  if (a.shape && b.shape) {
    same("rows", (*a.shape)[0], (*b.shape)[0]);
    same("columns", (*a.shape)[1], (*b.shape)[1]);
  }
  if (const auto &in_a = a.angles_deg.values, &in_b = b.angles_deg.values; !in_a.empty() && !in_b.empty())
    same("the range of angles", in_a.back() - in_a.front(), in_b.back() - in_b.front());
  for (const StatedSetting& setting : a.settings) {
    const StatedSetting* other = b.find(setting.name);
    if (!other || setting.guess || setting.name == "white_level" || setting.value == other->value) continue;
    const auto in_a = fields_of(setting.value, ','), in_b = fields_of(other->value, ',');
    require_agreement(*number_in(in_a.front()), setting.origin, *number_in(in_b.front()), other->origin);
    require_agreement(*number_in(in_a.back()), setting.origin, *number_in(in_b.back()), other->origin);
  }
}

/// Keeps the description that found the images, or else the one that says more.
void merge(ScanDescription& kept, ScanDescription other) {
  require_same_geometry(kept, other);
  const auto worth = [](const ScanDescription& scan) {
    return std::pair(scan.projections.files.size(), scan.settings.size());
  };
  if (worth(other) > worth(kept)) std::swap(kept, other);
  for (const Path& file : other.metadata)
    if (std::ranges::find(kept.metadata, file) == kept.metadata.end()) kept.metadata.push_back(file);
}

Parts parts_in_folder(const Path& folder) {
  Parts parts;
  for (const Path& file : find_all_but_images(folder)) {
    for (Part& part : parts_in_file(file)) {
      if (const auto known = std::ranges::find(parts, part.name, &Part::name); known != parts.end())
        merge(known->scan, std::move(part.scan));
      else
        parts.push_back(std::move(part));
    }
  }
  return parts;
}

ScanDescription choose(Parts parts, const Path& path, std::optional<Index> part) {
  std::vector<std::string> names, numbered;
  for (const Part& each : parts) {
    numbered.push_back(fmt::format("{} is {}", names.size(), each.name));
    names.push_back(each.name);
  }
  require(part.value_or(0) >= 0 && part.value_or(0) < std::ssize(parts), "{} has no part {}: {}", path.string(),
          part.value_or(0), fmt::join(numbered, ", "));
  // To name a part's own file is to choose it.
  if (const auto named = std::ranges::find(names, path.stem().string());
      !part && named != names.end() && parts[named - names.begin()].scan.metadata[0].filename() == path.filename())
    part = named - names.begin();
  ScanDescription scan = std::move(parts[part.value_or(0)].scan);
  if (parts.size() == 1) return scan;
  scan.parts = std::move(names);
  if (part)
    scan.notes.push_back(fmt::format("this is part {} of the parts 0 to {}", *part, parts.size() - 1));
  else
    refuse_projections(scan, fmt::format("{} is in {} parts; choose one with --part N, where {}", path.string(),
                                         parts.size(), fmt::join(numbered, ", ")));
  return scan;
}

void check_size_on_opening(ScanDescription& scan) {
  if (!scan.shape) return;
  scan.projections.open = [open = scan.projections.open, shape = *scan.shape, views = scan.views,
                           file = scan.metadata[0].string(), images = scan.projections.origin] {
    std::shared_ptr<Source> source = open();
    if (const Shape found = source->shape(); found != Shape{views, shape[0], shape[1]})
      fail("{} states {} projections of {} rows and {} columns, and {} gives {} of {} x {}", file, views, shape[0],
           shape[1], images, found[0], found[1], found[2]);
    return source;
  };
}

}  // namespace

const StatedSetting* ScanDescription::find(std::string_view name) const {
  const auto found = std::ranges::find(settings, name, &StatedSetting::name);
  return found == settings.end() ? nullptr : &*found;
}

std::optional<ScanDescription> describe_scan(const std::filesystem::path& path, std::optional<Index> part) {
  std::error_code error;
  const bool is_folder = std::filesystem::is_directory(path, error);
  if (!is_folder && !std::filesystem::is_regular_file(path, error)) return {};
  Parts parts = is_folder ? parts_in_folder(path) : parts_in_file(path.has_parent_path() ? path : "." / path);
  if (parts.empty()) return {};
  ScanDescription scan = choose(std::move(parts), path, part);
  check_size_on_opening(scan);
  return scan;
}

}  // namespace voxray
