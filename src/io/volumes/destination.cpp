#include "io/volumes/destination.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "io/images/mark.hpp"

namespace voxray {
namespace {

namespace fs = std::filesystem;

/// In the order of Format.
constexpr std::array store_makers{tiff_store,  tiff_slices_store, hdf5_store, zarr_store,      metaimage_store,
                                  nifti_store, numpy_store,       raw_store,  raw_slices_store};

/// True of a broken link too.
bool is_there(const Path& path) {
  std::error_code unknown;
  return fs::exists(fs::symlink_status(path, unknown));
}

bool is_number(const std::string& name) {
  return !name.empty() && name.find_first_not_of("0123456789") == std::string::npos;
}

/// Whether this is a level of a pyramid, or a part of one, with nothing added to it.
bool is_zarr_level(const Path& path) {
  return is_number(path.filename()) &&
         (!fs::is_directory(fs::symlink_status(path)) || std::ranges::all_of(entries_in(path), [](const Path& entry) {
           return entry.filename().native().starts_with('.') || is_zarr_level(entry);
         }));
}

std::optional<std::pair<dev_t, ino_t>> identity_of(const Path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

Destination::Destination(const OutputSpec& spec)
    : format_(format_of(spec.path)),
      path_(without_slash(spec.path)),
      partial_(Path(path_) += ".partial"),
      prefix_(spec.prefix),
      inputs_(spec.inputs) {
  const bool lacks_half = format_ == Format::metaimage || format_ == Format::nifti;
  require(spec.dtype != DType::bfloat16 && (spec.dtype != DType::float16 || !lacks_half),
          "{} files cannot hold {}; choose another dtype or another format", extension_of(path_), name_of(spec.dtype));
  require(!prefix_.empty() && !is_number(prefix_.substr(prefix_.size() - 1)) &&
              std::ranges::all_of(prefix_,
                                  [](unsigned char c) { return c < 128 && (std::isalnum(c) || c == '_' || c == '-'); }),
          "the prefix of slices must be letters, digits, _ or -, and not end in a digit, got '{}'", prefix_);
  // A folder that exists may be a mount point or a link, with another file system beside it.
  if (std::error_code unknown; is_folder() && fs::is_directory(path_, unknown) && !is_there(partial_))
    partial_ = path_ / ".voxray.partial";
}

StorePaths Destination::staged() const { return {partial_ / "output", partial_ / "companion", path_.filename()}; }

std::shared_ptr<Store> Destination::make_store(const Label& label) const {
  return store_makers.at(static_cast<std::size_t>(format_))(staged(), label);
}

Path Destination::companion() const {
  return format_ == Format::raw         ? raw_companion(path_)
         : format_ == Format::metaimage ? metaimage_companion(path_)
                                        : Path();
}

std::optional<Label> Destination::existing() const try {
  const Paths files = holds_slices() ? own_slices(path_, prefix_) : Paths{path_};
  if (files.empty() || !is_there(files[0])) return {};
  std::optional<Label> label = read_label(files[0]);
  if (label) open_volume(path_);
  return label;
} catch (const Error&) {
  return {};
}

Paths Destination::replaced() const {
  Paths paths;
  if (holds_slices()) {
    paths = own_slices(path_, prefix_);
    if (!mark_of(path_ / raw_slices_header).empty()) paths.push_back(path_ / raw_slices_header);
  } else if (!is_folder()) {
    paths = {path_, companion()};
  } else if (!mark_of(path_).empty()) {
    paths = entries_in(path_);
    std::erase_if(paths, [](const Path& path) { return !is_zarr_level(path) || !is_there(path / ".zarray"); });
    paths.insert(paths.end(), {path_ / ".zgroup", path_ / ".zattrs"});
  }
  std::erase_if(paths, [](const Path& path) { return !is_there(path); });
  return paths;
}

void Destination::check_inputs(const Paths& doomed) const {
  if (doomed.empty()) return;
  std::set<std::pair<dev_t, ino_t>> inputs;
  for (const Path& input : inputs_)
    if (const auto identity = identity_of(input)) inputs.insert(*identity);
  const auto check_one = [&](const Path& path) {
    if (const auto identity = identity_of(path); identity && inputs.contains(*identity))
      fail("{} is an input, and is never written to; choose another output", path.string());
  };
  check_one(path_);
  std::ranges::for_each(doomed, check_one);
}

/// Other files may stay in the folder, but not under a name that the output could take.
void Destination::check_folder(const Paths& doomed) const {
  const std::set<Path> going(doomed.begin(), doomed.end());
  for (const Path& entry : entries_in(path_)) {
    const std::string name = entry.filename().string(), stem = entry.stem().string();
    const bool clashes = holds_slices() ? stem.starts_with(prefix_) && is_number(stem.substr(prefix_.size())) &&
                                              entry.extension() == (format_ == Format::raw_slices ? ".raw" : ".tif")
                                        : is_number(name) || name.starts_with(".z") || name == "zarr.json";
    if ((clashes || name == raw_slices_header) && !going.contains(entry)) refuse_foreign(entry);
  }
}

void Destination::check(bool may_replace) const {
  if (is_there(path_) && !(is_folder() ? fs::is_directory(path_) : fs::is_regular_file(path_)))
    fail("{} exists and is not a {}; choose another output", path_.string(), is_folder() ? "folder" : "regular file");
  const Paths doomed = replaced();
  check_inputs(doomed);
  if (!is_folder() && is_foreign(path_)) refuse_foreign(path_);
  // NAME.mhd.raw has no mark until its header follows, but is a name that only voxray gives.
  if (format_ == Format::raw && is_foreign(companion())) refuse_foreign(companion());
  if (!may_replace) {
    if (!doomed.empty())
      fail("{} exists already; give --overwrite to replace it", (is_folder() ? path_ : doomed[0]).string());
    const auto is_hidden = [](const Path& entry) { return entry.filename().native().starts_with('.'); };
    if (!std::ranges::all_of(entries_in(path_), is_hidden))
      fail("{} exists and is not empty; give --overwrite to write there, which keeps the other files", path_.string());
  }
  if (is_folder()) check_folder(doomed);
}

void Destination::move_into_place() const {
  const StorePaths from = staged();
  if (!is_folder() || !is_there(path_)) {
    if (!companion().empty()) move_file(from.companion, companion());
    return move_file(from.main, path_);
  }
  const Path old = partial_ / "replaced";
  fs::remove_all(old);
  make_folder(old);
  for (const Path& path : replaced()) move_file(path, old / path.filename());
  // The marks go first, so that a later run knows these files for voxray's even if this one is killed.
  Paths entries = entries_in(from.main);
  std::ranges::stable_partition(entries, [](const Path& entry) { return entry.filename() == raw_slices_header; });
  for (const Path& entry : entries) move_file(entry, path_ / entry.filename());
}

}  // namespace voxray
