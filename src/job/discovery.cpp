#include "job/discovery.hpp"

#include <algorithm>

#include "io/images/file.hpp"
#include "job/notation.hpp"

namespace voxray::job {
namespace {

using Words = std::initializer_list<std::string_view>;

/// A name must begin with the word and go on with no other letter: "flat_01" and "Flats" do, "flatworm" does not.
bool is_named(const Path& path, Words words) {
  const std::string name = lower_case(path.filename().string());
  const std::string word = name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  return std::ranges::count(words, word) > 0;
}

bool is_flat(const Path& path) {
  return is_named(path, {"flat", "flats", "flatfield", "flatfields", "white", "whites", "openbeam", "ob"});
}

bool is_dark(const Path& path) { return is_named(path, {"dark", "darks", "darkfield", "darkfields"}); }

Paths files_in(const Path& folder, bool raw) {
  if (Paths images = raw ? Paths() : find_images(folder); !images.empty()) return images;
  for (const char* glob :
       raw ? std::array{"*.raw", "*.bin", "*.img", "*.dat"} : std::array{"*.npy", "*.h5", "*.hdf5", "*.hdf"})
    if (Paths files = find_files(folder, glob); !files.empty()) return files;
  return {};
}

void append(Paths& to, const Paths& more) { to.insert(to.end(), more.begin(), more.end()); }

Paths subfolders_of(const Path& folder) {
  return entries_in(folder, [](const std::filesystem::directory_entry& entry) {
    if (std::error_code unknown; !entry.is_directory(unknown)) return false;
    const std::string name = entry.path().filename().string();
    return !name.starts_with('.') && name != "__MACOSX" && !is_own_output(entry.path());
  });
}

}  // namespace

Discovery discover(const Path& folder, bool raw) {
  Discovery found;
  const auto sort_out = [&](const Path& place) {
    const bool below = place != folder;
    const Paths files = files_in(place, raw);
    for (Paths& series : series_of(files)) {
      if (is_flat(series[0]) || (below && is_flat(place)))
        append(found.flats, series);
      else if (is_dark(series[0]) || (below && is_dark(place)))
        append(found.darks, series);
      else
        found.candidates.push_back(std::move(series));
    }
  };
  sort_out(folder);
  const bool only_pictures = found.candidates.empty() || found.candidates[0].size() == 1;
  const bool nothing = found.candidates.empty();
  for (const Path& below : subfolders_of(folder)) {
    const bool likely = is_named(below, {"proj", "projs", "projections", "radios", "tomo", "images"});
    if (is_flat(below) || is_dark(below) || nothing || (only_pictures && likely)) sort_out(below);
  }
  std::ranges::stable_sort(found.candidates, std::greater{}, &Paths::size);
  return found;
}

std::string describe_files(const Paths& files, const Path& folder) {
  const std::string first = files.front().lexically_proximate(folder).string();
  return files.size() == 1 ? first : first + " to " + files.back().filename().string();
}

}  // namespace voxray::job
