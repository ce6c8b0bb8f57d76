#include "job/destination.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "core/fail.hpp"
#include "io/images/file.hpp"
#include "io/images/mark.hpp"
#include "job/notation.hpp"
#include "job/settings_file.hpp"

namespace voxray::job {
namespace {

std::string digest_line(const std::string& fingerprint) {
  return toml_comment(fmt::format("fingerprint: {:016x}", std::hash<std::string>{}(fingerprint)));
}

/// A program can set a file's time of modification back, but not the time of its last change of state.
std::string stamp_of(const Path& file) {
  struct stat state{};
  if (stat(file.c_str(), &state) != 0) fail_on_file("read", file, errno);
  return fmt::format("{} {} {}.{} {}.{}\n", file.filename().string(), state.st_size, state.st_mtim.tv_sec,
                     state.st_mtim.tv_nsec, state.st_ctim.tv_sec, state.st_ctim.tv_nsec);
}

}  // namespace

void require_replaceable(const Path& file, bool ours, bool overwrite) {
  if (!exists(file)) return;
  if (!ours) refuse_foreign(file);
  if (!overwrite) fail("{} exists; choose another output, or give --overwrite", file.string());
}

OutputSpec output_spec(const Path& output, const Choices& choices) {
  OutputSpec spec{.path = output,
                  .dtype = choices.dtype("dtype"),
                  .reversed = choices.is("slice_order", "descending"),
                  .overwrite = choices.is("overwrite", "true"),
                  .resume = choices.is("resume", "true")};
  if (const auto window = parse_limits(choices.text("window")); window && !window->percent && is_integer(spec.dtype))
    spec.window = Window{*window->low, *window->high};
  return spec;
}

OutputSpec checked_spec(const Path& output, const Choices& choices) try {
  OutputSpec spec = output_spec(output, choices);
  check_output(spec);
  return spec;
} catch (const InvalidArgument& error) {
  throw BadSetting(error.what());
}

std::string fingerprint_of(const Scan& scan) {
  std::string text;
  for (const Setting* setting : settings_in_use(scan.choices)) {
    // An estimate's last digits depend on the device that made it.
    if (const auto level = scan.choices.number("white_level"); level && setting->name == "white_level")
      text += fmt::format("white_level {:.6g}\n", *level);
    else
      text += fmt::format("{} {}\n", setting->name, scan.choices.text(setting->name));
  }
  for (const Path& file : scan.inputs) text += stamp_of(file);
  return text;
}

SideFiles::SideFiles(const Path& output) : output_(output) {
  const Path whole = output.has_filename() ? output : absolute(output).lexically_normal().parent_path();
  // A dot in the name of a folder of slices starts no ending.
  const bool has_ending = output.has_filename() || extension_of(whole) == ".zarr" || extension_of(whole) == ".raw";
  const Paths stems =
      has_ending ? Paths{Path(whole).replace_extension(), whole} : Paths{whole, whole.string() + ".slices"};
  for (const auto suits : {&SideFiles::is_ours, &SideFiles::is_vacant}) {
    for (const Path& stem : stems) {
      stem_ = stem;
      if ((this->*suits)()) return;
    }
  }
  fail("{} or a picture beside it belongs to something else than {}; choose another output", record().string(),
       output.string());
}

std::string SideFiles::output_line() const {
  const Path name =
      output_.has_filename() ? output_.filename() : absolute(output_).lexically_normal().parent_path().filename() / "";
  return toml_comment(fmt::format("output: {}", name.string()));
}

bool SideFiles::is_ours() const {
  const std::string head = head_of(record());
  return head.starts_with(record_start) && contains(head, output_line()) && !has_foreign_picture();
}

// A run that was killed as it finished may have left a picture without its record.
bool SideFiles::is_vacant() const { return !exists(record()) && !exists(scores()) && !has_foreign_picture(); }

bool SideFiles::has_foreign_picture() const { return is_foreign(preview()) || is_foreign(residuals()); }

void SideFiles::require_free(const Choices& choices, const std::string& fingerprint) const {
  if (contains(head_of(record()), digest_line(fingerprint))) return;
  require_replaceable(record(), true, choices.is("overwrite", "true"));
  if (!choices.is("resume", "true")) require_replaceable(preview(), true, choices.is("overwrite", "true"));
}

std::string SideFiles::record_text(const Choices& choices, const std::string& fingerprint,
                                   std::string_view command) const {
  return fmt::format(
      "{} {}. Name this file as the scan of `voxray {}` to repeat the run,\n"
      "# or give it to --settings to apply it to another scan.\n{}{}{}",
      record_start, VOXRAY_VERSION, command, output_line(), digest_line(fingerprint), settings_text(choices));
}

std::unique_ptr<Output> start_output(const OutputSpec& spec, const SideFiles& sides, const Choices& choices) {
  require_no_input(spec.path, spec.inputs);
  // To start afresh discards an unfinished output, so every refusal comes first. In resuming, it is the output that
  // can say that the job has changed.
  if (!spec.resume) sides.require_free(choices, spec.fingerprint);
  std::unique_ptr<Output> output = create_output(spec);
  if (spec.resume && !output->was_finished()) sides.require_free(choices, spec.fingerprint);
  return output;
}

void require_no_input(const Path& output, const Paths& inputs) {
  if (!exists(output)) return;
  for (const Path& input : inputs)
    if (equivalent(output, is_directory(output) ? absolute(input).parent_path() : input))
      fail("{} is or holds an input ({}), and is never written to; choose another output", output.string(),
           input.filename().string());
}

}  // namespace voxray::job
