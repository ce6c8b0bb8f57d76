#include "arguments.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "core/fail.hpp"
#include "job/settings.hpp"

namespace voxray::cli {
namespace {

struct Command {
  const char* name;
  JobResult (*run)(const Job&);
  const char* input;   ///< Null if it takes none.
  const char* output;  ///< Likewise.
  const char* summary;
  const char* lesson;
  /// Groups of settings that it takes but has little use for, so that its help leaves them out.
  std::string_view unlisted;
};

constexpr const char* scan_lesson =
    "SCAN is a scanner's folder or metadata file, a folder of images, a scan.toml, an HDF5 file, a multi-page TIFF,\n"
    "or the NAME.voxray.toml of an earlier run. Each setting is also a key of scan.toml: --axis-column is "
    "axis_column.\n"
    "Flags override scan.toml, which overrides the scanner's files. Lengths are in mm, and angles in degrees.\n";

constexpr Command commands[] = {
    {"info", job::info, "SCAN", nullptr, "Show what was found, where each value came from, and the memory plan",
     "It reads no pixels, and takes all the settings of reconstruct.\n\n"
     "  voxray info scan/\n"
     "  voxray info scan/ --bin 2 --memory 8GB --json\n",
     "Solvers and projection, Output"},
    {"preview", job::preview, "SCAN", "look.png", "Draw three orthogonal slices, in seconds",
     "Doubled edges mean a wrong axis-column; rings about the middle go with --rings on.\n\n"
     "  voxray preview scan/ -o look.png\n",
     "Solvers and projection, Output"},
    {"reconstruct", job::reconstruct, "SCAN", "OUT", "Make the volume, in 1/mm",
     "OUT's ending picks the format: .tif (one stack), / (a TIFF for each slice), .h5, .zarr, .mhd, .nii, .npy, .raw "
     "or\n"
     ".raw/. Beside it go NAME.preview.png, and NAME.voxray.toml, which repeats the run when named as SCAN.\n\n"
     "  voxray reconstruct scan/ -o volume.tif\n"
     "  voxray reconstruct images/ -o volume.tif --angles 0:360 --pixel 0.2 \\\n"
     "         --source-to-axis 100 --source-to-detector 700\n"
     "  voxray reconstruct scan.h5 -o volume.zarr --rings on --dtype uint16 --window 0.2%:99.8%\n"
     "  voxray reconstruct scan/ -o volume.tif --views ::10 --method tv\n"
     "  mpirun -n 4 --bind-to none voxray reconstruct scan/ -o volume.h5\n",
     ""},
    {"align", job::align, "SCAN", nullptr, "Find the axis column, its roll and the sense of rotation from the data",
     "Values in files are only starting guesses here; a flag holds its value fixed.\n\n"
     "  voxray align scan/\n"
     "  voxray align scan/ --axis-tilt auto --json\n",
     "Grid, Method, Solvers and projection, Output"},
    {"sweep", job::sweep, "SCAN", "sweep.tif", "Make one slice for each value of a setting, and name the sharpest",
     "The parameter is z, a number of the geometry, the corrections or the filter, or one of UFO's seventeen. Beside\n"
     "the stack go a contact sheet and the scores. --slices N picks the slice; the middle one by default.\n\n"
     "  voxray sweep scan/ --parameter axis-column --range 85:92:0.25 -o sweep.tif\n",
     "Solvers and projection"},
    {"project", job::project, "VOLUME", "SCAN", "Make the line integrals of a volume",
     "SCAN is a folder, or a stack that ends in .tif, .h5 or .npy. By default the detector sees the whole volume.\n\n"
     "  voxray project volume.tif -o views/ --source-to-axis 100 --source-to-detector 700 --views 720\n"
     "  voxray project volume.tif -o views/ --settings volume.voxray.toml     (the geometry of the real scan)\n",
     ""},
    {"simulate", job::simulate, nullptr, "SCAN", "Write a test scan: exact line integrals of ellipsoids",
     "By default it is a cone-beam scan of 360 views of 256 x 256 pixels, as 16-bit counts with a scan.toml.\n\n"
     "  voxray simulate -o scan/\n"
     "  voxray simulate -o scan/ --shape 200,300 --views 500 --noise --misalign 4.5,0.8\n"
     "  voxray simulate -o scan/ --beam parallel --axis-tilt 30\n",
     ""},
    {"devices", nullptr, nullptr, nullptr, "List the GPUs and the CPU that voxray can use", "", ""}};

std::string overview() {
  std::string text = "voxray turns X-ray projections into volumes.\n\nUsage: voxray COMMAND [SETTINGS]\n\n";
  for (const Command& command : commands) text += fmt::format("  {:<13}{}\n", command.name, command.summary);
  return text +
         "\nA first run:\n"
         "  voxray simulate -o scan/\n"
         "  voxray info scan/\n"
         "  voxray reconstruct scan/ -o volume.tif       then look at volume.preview.png\n\n" +
         scan_lesson +
         "\n`voxray COMMAND --help` lists a command's settings. Exit status: 0 done, 1 failed, 2 bad usage.\n";
}

std::string usage_of(const Command& command) {
  return fmt::format("voxray {}{}{}{}", command.name, command.input ? fmt::format(" {}", command.input) : "",
                     command.output ? fmt::format(" -o {}", command.output) : "", command.run ? " [SETTINGS]" : "");
}

/// Two columns, the second wrapped to fit.
std::string help_entry(const std::string& flag, std::string_view help) {
  constexpr std::size_t indent = 34, width = 82;
  std::string text = fmt::format("  {:<{}}", flag, indent - 2);
  if (text.size() > indent || !text.ends_with(' ')) text += "\n" + std::string(indent, ' ');
  while (help.size() > width) {
    const std::size_t space = help.rfind(' ', width);
    text += fmt::format("{}\n{:{}}", help.substr(0, space), "", indent);
    help.remove_prefix(space + 1);
  }
  return fmt::format("{}{}\n", text, help);
}

std::string help_of(const Command& command) {
  const bool reads_scan = command.input && command.input == std::string_view("SCAN");
  std::string text = fmt::format("{}.\n\nUsage: {}\n\n{}{}{}\n", command.summary, usage_of(command),
                                 reads_scan ? scan_lesson : "", reads_scan ? "\n" : "", command.lesson);
  text += help_entry("--json", "Print one JSON object in place of the summary");
  if (command.run == nullptr) return text;
  text += help_entry("--quiet", "Print only warnings and errors");
  std::string group;
  for (const job::SettingInfo& setting : job::settings_of(command.name)) {
    if (command.unlisted.find(setting.group) != std::string_view::npos) continue;
    if (std::exchange(group, setting.group) != setting.group) text += fmt::format("\n{}\n", group);
    const bool shown = !setting.fallback.empty() && !setting.placeholder.empty();
    text += help_entry(fmt::format("--{} {}", job::hyphenated(setting.name), setting.placeholder),
                       shown ? fmt::format("{} [{}]", setting.help, setting.fallback) : setting.help);
  }
  return text;
}

void add_settings(CLI::App& app, const Command& command, Settings& settings) {
  for (const job::SettingInfo& setting : job::settings_of(command.name)) {
    const std::string flag = job::hyphenated(setting.name);
    const auto take = [&settings, name = setting.name](const std::string& value) {
      settings.emplace_back(name, value);
    };
    if (setting.placeholder.empty())
      app.add_flag_function(fmt::format("--{0},!--no-{0}", flag),
                            [take](std::int64_t on) { take(on > 0 ? "true" : "false"); });
    else
      app.add_option_function<std::string>("--" + flag + (flag == setting.name ? "" : ",--" + setting.name), take)
          ->take_last();
  }
}

/// Names the first word that the command has no place for.
void refuse_extras(const std::vector<std::string>& extras, const Command& command) {
  for (const std::string& word : extras) {
    if (!word.starts_with("--") || word == "--") continue;
    const std::string name = word.substr(2, word.find('=') - 2);
    if (name != "output") job::setting_named(name);
    fail<BadSetting>("--{} does not apply to {}; `voxray {} --help` lists what does", name, command.name, command.name);
  }
  if (!extras.empty())
    fail<BadSetting>("\"{}\" was not expected (a glob needs quotes round it); usage: {}", extras[0], usage_of(command));
}

/// Lets `--mirror true` stand for `--mirror=true`, as scan.toml leads people to expect.
void join_switch_values(std::vector<std::string>& words) {
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    const job::Setting* setting = words[i].starts_with("--") ? job::find_setting(words[i].substr(2)) : nullptr;
    if (setting == nullptr || !setting->placeholder.empty() || (words[i + 1] != "true" && words[i + 1] != "false"))
      continue;
    words[i].append("=").append(words[i + 1]);
    words.erase(words.begin() + i + 1);
  }
}

Request parse_command(const Command& command, std::vector<std::string> words) {
  Request request{.command = command.name, .run = command.run};
  std::string input, output;
  CLI::App app;
  app.allow_extras();
  app.add_flag("--json", request.json);
  app.add_flag("-q,--quiet", request.quiet);
  if (command.input) app.add_option("input", input);
  if (command.output) app.add_option("-o,--output", output);
  if (command.run) add_settings(app, command, request.job.settings);
  join_switch_values(words);
  std::ranges::reverse(words);  // CLI11 takes them from the back.
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return {.text = help_of(command)};
  } catch (const CLI::ParseError& error) {
    fail<BadSetting>("{}; `voxray {} --help` lists the settings", error.what(), command.name);
  }
  refuse_extras(app.remaining(), command);
  if (command.input && input.empty()) fail<BadSetting>("{} is missing; usage: {}", command.input, usage_of(command));
  if (command.output && output.empty()) fail<BadSetting>("the output (-o) is missing; usage: {}", usage_of(command));
  request.job.input = input;
  request.job.output = output;
  return request;
}

}  // namespace

Request parse_arguments(std::span<char* const> arguments) {
  if (arguments.empty()) fail<BadSetting>("a command is missing\n\n{}", overview());
  const std::string_view first = arguments[0];
  const bool help = first == "--help" || first == "-h" || first == "help";
  if (first == "--version") return {.text = "voxray " VOXRAY_VERSION "\n"};
  if (help && arguments.size() == 1) return {.text = overview()};
  const std::string_view name = arguments[help ? 1 : 0];
  const auto* command = std::ranges::find(commands, name, &Command::name);
  if (command == std::end(commands)) fail<BadSetting>("there is no command \"{}\"\n\n{}", name, overview());
  if (help) return {.text = help_of(*command)};
  return parse_command(*command, {arguments.begin() + 1, arguments.end()});
}

}  // namespace voxray::cli
