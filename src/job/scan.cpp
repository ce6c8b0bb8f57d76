#include "job/scan.hpp"

#include "core/fail.hpp"
#include "io/images/hdf5.hpp"
#include "job/notation.hpp"
#include "job/settings_file.hpp"

namespace voxray::job {
namespace {

bool within(const Path& path, const Path& folder) {
  const Path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// The same place, as it is written in a record: relative to the scan if it lies there.
std::string lasting_name(const Path& path, const Scan& scan) {
  const Path whole = weakly_canonical(absolute(path).parent_path()) / path.filename(), folder = canonical(scan.folder);
  return within(whole, folder) ? whole.lexically_relative(folder) : whole;
}

Path folder_of(const Path& place) {
  if (is_directory(place)) return place;
  return place.has_parent_path() ? place.parent_path() : ".";
}

/// Reads the scan's own settings file if it has one, and gives the folder or file that holds the scan.
Path locate(const Path& input, Choices& choices, Context& context) {
  if (!exists(input)) fail("there is no file or folder {}", input.string());
  const Path file = settings_file_at(input);
  if (file.empty()) {
    if (const Path beside = settings_file_at(folder_of(input)); !beside.empty() && !choices.has("settings"))
      context.note(
          fmt::format("{} is not read when another file is named; name it or its folder to use it", beside.string()));
    return input;
  }
  read_settings(file, Layer::scan_file, choices);
  if (!choices.has("scan")) return folder_of(file);
  Path place = folder_of(file) / choices.text("scan");
  if (!exists(place)) fail("{} does not exist; if the scan has moved, change that line", choices.cite("scan"));
  return place;
}

/// The scanner's files are beside the projections, unless those are in an HDF5 file that describes itself.
std::optional<ScanDescription> read_metadata(const Scan& scan, const Path& place) {
  const Choices& choices = scan.choices;
  if (choices.has("dataset") || (choices.has("raw_shape") && !choices.has("projections"))) return {};
  const Paths named = find_files(scan.folder, choices.text("projections"));
  const auto part = choices.integer("part");
  if (named.empty()) return describe_scan(place, part);
  if (is_hdf5(named[0])) return named.size() == 1 ? describe_scan(named[0], part) : std::nullopt;
  // An HDF5 scan that merely lies beside these images is another scan, with other flats and darks.
  std::optional<ScanDescription> description = describe_scan(place, part);
  if (description && is_directory(place) && is_hdf5(description->metadata[0])) return {};
  return description;
}

void adopt(const ScanDescription& description, Choices& choices, Context& context) {
  for (const StatedSetting& stated : description.settings)
    choices.offer(setting_named(stated.name), {stated.value, stated.origin, Layer::scanner});
  const StatedSetting* mirror = description.find("mirror");
  if (description.handedness_confirmed && choices.is("mirror", mirror ? mirror->value : "false"))
    choices.offer(setting_named("handedness"), {"confirmed", description.scanner, Layer::scanner});
  for (const std::string& note : description.notes) context.note(note);
  for (const std::string& correction : description.not_applied)
    context.note("the scanner's files ask for a correction that is not applied: " + correction);
}

}  // namespace

Scan find_scan(const Path& input, Choices choices, Context& context) {
  Scan scan{.choices = std::move(choices)};
  scan.place = locate(input, scan.choices, context);
  scan.folder = folder_of(scan.place);
  scan.choices.settle("scan",
                      is_directory(scan.place) ? canonical(scan.place) : canonical(scan.folder) / scan.place.filename(),
                      "other paths start from here");
  for (const char* glob : {"projections", "flats_after"})
    if (scan.choices.layer(glob) == Layer::borrowed && find_files(scan.folder, scan.choices.text(glob)).empty())
      scan.choices.drop(glob);
  if (const auto views = parse_subset(scan.choices.text("views")); views && views->single)
    fail<BadSetting>("{} must be a subset A:B:STEP, such as 0:100 or ::2", scan.choices.cite("views"));
  // Whoever confirmed the handedness did so for the images as they then were.
  if (scan.choices.layer("mirror") > scan.choices.layer("handedness")) scan.choices.drop("handedness");
  context.configure(scan.choices);

  scan.description = read_metadata(scan, scan.place);
  if (scan.description) {
    adopt(*scan.description, scan.choices, context);
    scan.inputs = scan.description->metadata;
  } else {
    require(scan.choices.integer("part").value_or(0) == 0, "{} is given, but {} is not a scan in several parts",
            scan.choices.cite("part"), input.string());
  }
  return scan;
}

Path input_file(Scan& scan, std::string_view setting) {
  const Choice choice = *scan.choices.find(setting);
  Paths places{scan.folder / choice.text, choice.folder / choice.text};
  // What is typed at a prompt starts from there.
  if (choice.layer == Layer::flag) std::swap(places[0], places[1]);
  for (const Path& file : places) {
    if (!exists(file)) continue;
    scan.choices.settle(setting, lasting_name(file, scan), choice.origin);
    return scan.inputs.emplace_back(file);
  }
  fail("{}: there is no file {}{}", scan.choices.cite(setting), places[0].string(),
       setting == "angles" ? "; a range of angles is written 0:360 or 0..360" : "");
}

Paths input_files(Scan& scan, std::string_view setting) {
  const Choice choice = *scan.choices.find(setting);
  for (const Path& start : {scan.folder, choice.folder}) {
    const Path named = start / choice.text;
    Paths files = is_directory(named) ? find_images(named) : find_files(start, choice.text);
    if (files.empty()) continue;
    if (start != scan.folder || Path(choice.text).is_absolute())
      scan.choices.settle(setting, lasting_name(named, scan), choice.origin);
    return files;
  }
  fail("{} matches no file in {}", scan.choices.cite(setting), scan.folder.string());
}

ImageOptions image_options(const Choices& choices, std::string_view dataset) {
  ImageOptions options{.dataset = choices.text(dataset)};
  if (const auto shape = choices.per_axis<Index, 2>("raw_shape"))
    options.raw = RawLayout{(*shape)[0], (*shape)[1], choices.dtype("raw_dtype"), choices.is("raw_byte_order", "big"),
                            *choices.integer("raw_header")};
  return options;
}

}  // namespace voxray::job
