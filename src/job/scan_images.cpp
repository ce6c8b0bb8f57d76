// Which files are a scan's projections, flats and darks.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/images/hdf5.hpp"
#include "io/images/unpacked.hpp"
#include "io/scanners/lists.hpp"
#include "job/discovery.hpp"
#include "job/notation.hpp"
#include "job/scan.hpp"
#include "stream/chunk_cache.hpp"

namespace voxray::job {
namespace {

/// A series is taken for the projections if it has this many times the files of the next largest.
constexpr std::size_t clear_majority = 4;

Images opened(Scan& scan, Paths files, std::string_view dataset) {
  scan.inputs.insert(scan.inputs.end(), files.begin(), files.end());
  std::string origin = describe_files(files, scan.folder);
  if (scan.choices.has(dataset)) origin += ": " + scan.choices.text(dataset);
  auto source = open_images(files, image_options(scan.choices, dataset));
  for (const Path& file : files)
    if (scan.choices.has(dataset) && is_hdf5(file))
      std::ranges::copy(Hdf5File(file).files_behind(scan.choices.text(dataset)), std::back_inserter(scan.inputs));
  return {std::move(source), std::move(origin), std::move(files)};
}

Images opened(Scan& scan, const StatedImages& stated) {
  for (const Paths* files : {&stated.files, &stated.behind}) std::ranges::copy(*files, std::back_inserter(scan.inputs));
  return {stated.open ? stated.open() : nullptr, stated.origin, stated.files};
}

void remove_files(Paths& files, const Paths& others) {
  const std::set<Path> taken(others.begin(), others.end());
  std::erase_if(files, [&](const Path& file) { return taken.contains(file); });
}

/// The files that a glob for references matches; those that were discovered, if there is no glob.
Paths reference_files(Scan& scan, std::string_view setting, const Paths& discovered) {
  if (scan.choices.is(setting, "none")) return {};
  return scan.choices.has(setting) ? input_files(scan, setting) : discovered;
}

std::vector<std::string> listed_names(Scan& scan) {
  const Path list = angle_file(scan);
  return list.empty() ? std::vector<std::string>() : read_angle_list(list).images;
}

/// The images that a list of angles names, which may leave out their folder.
Paths listed_files(const std::vector<std::string>& names, const Path& list, const Scan& scan, const Paths& known) {
  std::map<Path, Path> by_name;
  for (const Path& file : known) by_name[file.filename()] = file;
  Paths files;
  for (std::string name : names) {
    std::ranges::replace(name, '\\', '/');
    const Paths places{scan.folder / name, list.parent_path() / name, by_name[Path(name).filename()]};
    const auto found = std::ranges::find_if(places, [](const Path& file) { return is_regular_file(file); });
    if (found == places.end()) fail("{} names the image {}, which does not exist", list.string(), name);
    files.push_back(*found);
  }
  return files;
}

Paths largest_series(const std::vector<Paths>& series, const Scan& scan, Context& context) {
  if (series.empty())
    fail(
        "{} holds no scan.toml, no scanner's metadata and no images; name the scan's folder or file, or give "
        "--projections GLOB (and --raw-shape for raw files)",
        scan.folder.string());
  if (series.size() == 1) return series[0];
  const std::string first = describe_files(series[0], scan.folder), second = describe_files(series[1], scan.folder);
  const bool clear = series[0].size() >= clear_majority * series[1].size();
  if (!clear && !scan.choices.has("projections"))
    fail("{} holds several series of images, such as {} and {}; choose with --projections GLOB", scan.folder.string(),
         first, second);
  if (!clear) {
    context.warn(fmt::format("{} matches several series, which are joined: {} and {}", scan.choices.cite("projections"),
                             first, second));
    return {};
  }
  context.warn(fmt::format("the projections are {}; images with other names, such as {}, are left out", first, second));
  return series[0];
}

Paths projection_files(Scan& scan, const Discovery& found, const Paths& references, Context& context) {
  Paths files;
  if (scan.choices.has("projections"))
    files = input_files(scan, "projections");
  else if (scan.description)
    files = scan.description->projections.files;
  else if (!is_directory(scan.place))
    return {scan.place};
  for (const Paths& series : found.candidates) files.insert(files.end(), series.begin(), series.end());

  if (const auto names = listed_names(scan); !names.empty()) return listed_files(names, angle_file(scan), scan, files);
  if (files.size() > 1) remove_files(files, references);
  if (Paths series = largest_series(series_of(files), scan, context); !series.empty()) files = std::move(series);

  if (const auto gap = numbering_gap(files)) {
    const bool each_has_its_angle = !scan.choices.is("sinograms", "true") && scan.choices.has("angles") &&
                                    !parse_spread(scan.choices.text("angles"));
    if (!each_has_its_angle) fail("{}; put that right, or give --angles a file with the angle of each image", *gap);
    context.warn(*gap);
  }
  return files;
}

void open_projections(Scan& scan, const Discovery& found, const Paths& references, Context& context, Lacking lacking) {
  if (scan.description && !scan.choices.has("projections") && listed_names(scan).empty()) {
    scan.projections.origin = scan.description->projections.origin;
    try {
      scan.projections = opened(scan, scan.description->projections);
    } catch (const Error& error) {
      if (lacking == Lacking::fail) throw;
      context.warn(error.what());
    }
    return;
  }
  Paths files = projection_files(scan, found, references, context);
  const bool described = scan.description && files.size() == 1 && equivalent(files[0], scan.description->metadata[0]);
  scan.projections =
      described ? opened(scan, scan.description->projections) : opened(scan, std::move(files), "dataset");
}

void turn_sinograms(Scan& scan, Context& context) {
  std::shared_ptr<const Source>& source = scan.projections.source;
  if (source->shape()[0] == 1 && !scan.choices.given("sinograms") && !scan.description) {
    scan.choices.settle("sinograms", "true", "there is one image");
    context.note("there is one image, so it is taken for a sinogram: each of its rows is a view");
  }
  if (scan.choices.is("sinograms", "true")) source = views_of_sinograms(source);
}

Images references(Scan& scan, std::string_view setting, std::string_view dataset, Paths files,
                  StatedImages ScanDescription::* stated) {
  if (scan.choices.is(setting, "none") || !scan.projections.source) return {};
  if (files.empty() && setting != "flats_after" && scan.choices.has(dataset)) files = scan.projections.files;
  Images images;
  if (!files.empty())
    images = opened(scan, std::move(files), dataset);
  else if (scan.description)
    images = opened(scan, *scan.description.*stated);
  if (!images.source) return {};
  const Shape shape = images.source->shape(), wanted = scan.projections.source->shape();
  if (shape[1] != wanted[1] || shape[2] != wanted[2])
    fail("the {} ({}) have {} x {} pixels, but the projections have {} x {}", hyphenated(setting), images.origin,
         shape[1], shape[2], wanted[1], wanted[2]);
  return images;
}

/// Flats and a white level exclude one another. The one that was stated more directly is kept.
bool wants_flats(const Choices& choices) {
  const Layer flats = std::max({choices.layer("flats"), choices.layer("flats_dataset"), Layer::scanner});
  return choices.is("values", "counts") && !(choices.number("white_level") && choices.layer("white_level") > flats);
}

void open_references(Scan& scan, const Paths& flats, Paths darks, Context& context) {
  Choices& choices = scan.choices;
  if (wants_flats(choices)) scan.flats = references(scan, "flats", "flats_dataset", flats, &ScanDescription::flats);
  if (scan.flats.source) {
    if (choices.has("flats_after") || !(choices.has("flats") || choices.has("flats_dataset")))
      scan.flats_after = references(scan, "flats_after", "flats_dataset", reference_files(scan, "flats_after", {}),
                                    &ScanDescription::flats_after);
    if (choices.given("white_level") && choices.number("white_level"))
      context.warn(
          fmt::format("{} is not used, since there are flats; --flats none would", choices.cite("white_level")));
    choices.drop("white_level");
  } else if (scan.projections.source) {
    require(!choices.has("flats_after") || choices.is("flats_after", "none") || !wants_flats(choices),
            "{} needs flats from before the scan too; with one set, give it as --flats", choices.cite("flats_after"));
    const bool exist =
        !flats.empty() || choices.has("flats_dataset") || (scan.description && scan.description->flats.open);
    if (exist && !choices.is("flats", "none"))
      context.warn(fmt::format("the flats are not used, because of {}",
                               choices.cite(choices.is("values", "counts") ? "white_level" : "values")));
    // In a record they would stand level with the white level, and win.
    if (choices.has("flats") || choices.has("flats_dataset")) choices.settle("flats", "none", "not needed");
  }
  if (choices.is("values", "counts"))
    scan.darks = references(scan, "darks", "darks_dataset", std::move(darks), &ScanDescription::darks);
}

/// Chunks that span views are kept once decoded: in a cache, or on disk if that would still mean decoding them often.
void keep_chunks(Scan& scan, Context& context) {
  std::shared_ptr<const Source>& views = scan.projections.source;
  std::shared_ptr<const Source> unpacked;
  if (views && views->is_compressed() && views->chunk()[0] > 2 &&
      times_decoded(stack_of(*views), views->shape()[1], {.host = host_budget(context.execution)}) > 2) {
    const char* chosen = std::getenv("TMPDIR");
    unpacked = unpacked_in(chosen ? chosen : "/var/tmp", views);
    if (unpacked) views = nullptr;
  }
  cache_chunks({&views, &scan.flats.source, &scan.flats_after.source, &scan.darks.source}, context.execution);
  if (unpacked) views = unpacked;
}

}  // namespace

bool uses_logged_white_levels(const Scan& scan, const Choices& choices) {
  return scan.description && std::ssize(scan.description->white_levels.values) == scan.track.views &&
         choices.is("values", "counts") && !scan.flats.source &&
         !(choices.given("white_level") && choices.number("white_level"));
}

void open_scan(Scan& scan, Context& context, Lacking lacking) {
  const bool undescribed = !scan.description && !scan.choices.has("projections") && is_directory(scan.place);
  const Discovery found = undescribed ? discover(scan.folder, scan.choices.has("raw_shape")) : Discovery();
  Paths flats = reference_files(scan, "flats", found.flats), darks = reference_files(scan, "darks", found.darks);
  Paths references = reference_files(scan, "flats_after", {});
  remove_files(flats, references);
  for (const Paths* files : {&flats, &darks}) references.insert(references.end(), files->begin(), files->end());

  open_projections(scan, found, references, context, lacking);
  if (scan.projections.source) {
    turn_sinograms(scan, context);
    const Shape shape = scan.projections.source->shape();
    scan.track = {.views = shape[0], .shape = {shape[1], shape[2]}};
  } else {
    scan.track = {.views = scan.description->views, .shape = scan.description->shape.value_or(ImageShape{})};
  }
  open_references(scan, flats, std::move(darks), context);
  keep_chunks(scan, context);
  if (uses_logged_white_levels(scan, scan.choices))
    scan.choices.settle("white_level", "auto", "for each view, from " + scan.description->white_levels.origin);
  if (undescribed && scan.flats.source) context.note("the flats are " + scan.flats.origin);
  if (undescribed && scan.darks.source) context.note("the darks are " + scan.darks.origin);
  read_track(scan, context, lacking);
}

}  // namespace voxray::job
