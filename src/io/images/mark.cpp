#include "io/images/mark.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/words.hpp"
#include "io/images/file.hpp"

namespace voxray {
namespace {

std::string mark_in(std::string_view head) {
  const auto start = head.find(mark_start), end = head.find('}', start);
  return end == std::string_view::npos ? "" : std::string(head.substr(start, end + 1 - start));
}

/// Raw files have no room for a mark, so a header beside them names them.
std::string mark_of_raw(const Path& file) {
  if (std::string mark = mark_in(head_of(Path(file).replace_extension(".vgi"))); !mark.empty()) return mark;
  const std::string mark = mark_in(head_of(file.parent_path() / raw_slices_header));
  return slice_prefix(file, mark) ? mark : "";
}

}  // namespace

std::string mark_of(const Path& path) {
  if (extension_of(path) == ".zarr") return mark_in(head_of(path / ".zattrs"));
  if (extension_of(path) != ".raw") return mark_in(head_of(path));
  return extension_of(path.stem()) == ".mhd" ? mark_of(path.parent_path() / path.stem()) : mark_of_raw(path);
}

bool can_mark_raw(const Path& name) {
  const std::string ending = extension_of(name);
  return ending == ".vgi" || ending == ".mhd" || name == raw_slices_header;
}

bool is_foreign(const Path& file) {
  std::error_code unknown;
  return exists(symlink_status(file, unknown)) && file_size(file, unknown) != 0 && mark_of(file).empty();
}

void refuse_foreign(const Path& file) {
  fail(
      "{} is in the way: it exists, and --overwrite never replaces an input or a file that voxray did not write; "
      "choose another output",
      file.string());
}

std::optional<std::string> slice_prefix(const Path& file, std::string_view mark) {
  const std::string stem = file.stem().string();
  std::string prefix = stem.substr(0, stem.find_last_not_of("0123456789") + 1);
  if (prefix == stem || !contains(mark, fmt::format(R"("prefix":"{}")", prefix))) return {};
  return prefix;
}

bool is_own_output(const Path& file) {
  const std::string name = file.filename().string();
  if (std::ranges::any_of(std::array{".voxray.toml", ".voxray.json", ".preview.png", ".partial"},
                          [&](const char* ending) { return name.ends_with(ending); }))
    return true;
  const std::string mark = mark_of(file);
  return !mark.empty() && !mark.substr(mark_start.size()).starts_with("projections");
}

}  // namespace voxray
