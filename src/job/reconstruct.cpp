#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/images/file.hpp"
#include "job/angle_range.hpp"
#include "job/destination.hpp"
#include "job/grey.hpp"
#include "job/methods.hpp"
#include "job/notation.hpp"
#include "job/settings_file.hpp"
#include "job/summary.hpp"

namespace voxray::job {
namespace {

void check_settings(const Choices& choices, Context& context) {
  for (const Setting& setting : all_settings())
    if (setting.group == "Solvers and projection" && choices.layer(setting.name) == Layer::flag &&
        choices.is("method", "fbp"))
      context.warn(fmt::format("{} has no effect on fbp; --method chooses a solver", choices.cite(setting.name)));
  if (choices.has("window") && !is_integer(choices.dtype("dtype")))
    context.warn(fmt::format("{} has no effect on {}; --dtype chooses an integer type", choices.cite("window"),
                             choices.text("dtype")));
}

/// One process's part in a reconstruction. The first rank finds what is unknown, and owns the output.
class Reconstruction {
 public:
  Reconstruction(const Job& job, Ranks& ranks)
      : path_(job.output),
        ranks_(ranks),
        context_(job.monitor),
        scan_(find_scan(job.input, choices_of(job.settings, "reconstruct"), context_)) {
    take_share(ranks, context_.execution);
    context_.start_devices();
    check_settings(scan_.choices, context_);
    if (ranks.rank == 0 && !path_.empty()) checked_spec(path_, scan_.choices);
    open_scan(scan_, context_);
    if (!is_fbp()) find_solver_files(scan_);
    if (is_fbp() && ranks.size == 1 && !scan_.choices.is("resume", "true")) start_reading(scan_, context_);
    context_.lap("opening");
  }

  JobResult in_memory() {
    const DType dtype = working_dtype(scan_.choices);
    require(scan_.choices.dtype("dtype") == dtype && scan_.choices.is("slice_order", "ascending"),
            "a volume in memory is float32 or float64, in ascending order; {} and {} need an output",
            scan_.choices.cite("dtype"), scan_.choices.cite("slice_order"));
    get_ready();
    const Shape shape = grid_of(scan_.choices).shape();
    holding(count(shape) * size_of(dtype), "without an output, the volume", {});
    const Array volume(shape, dtype);
    compute({{0, shape[0]}}, *array_sink(volume));
    report_repairs(corrected_.repaired(), context_);
    return result(volume);
  }

  JobResult lead() {
    const SideFiles sides(path_);
    get_ready();
    const OutputSpec spec = full_spec();
    const std::unique_ptr<Output> output = start_output(spec, sides, scan_.choices);
    const std::vector<Range> missing = output->missing();
    send_orders(missing);
    if (output->was_finished()) {
      context_.note(fmt::format("{} is whole already", path_.string()));
      ranks_.exchange("");
      output->commit();
      return result({});
    }
    const Index left =
        std::transform_reduce(missing.begin(), missing.end(), Index{0}, std::plus{}, std::mem_fn(&Range::size));
    if (const Index all = spec.info.grid.shape()[0]; left < all)
      context_.note(fmt::format("resuming: {} of {} slices are done", all - left, all));
    try {
      Watcher watcher(*output, spec.info);
      if (left > 0) compute(missing, watcher);
      gather(watcher);
      finish(*output, watcher, missing, sides, spec);
    } catch (const Cancelled&) {
      if (output->keep())
        context_.note("the slices that are done are kept; run the same command with --resume to finish");
      throw;
    } catch (...) {
      // To remove the files would make the other ranks fail, and their messages would hide this one.
      if (ranks_.size > 1) output->keep();
      throw;
    }
    return result({});
  }

  void help() {
    if (is_fbp()) corrected_ = line_integrals(scan_, scan_.choices, context_);
    const std::vector<Range> missing = receive_orders();
    std::vector<double> findings{HUGE_VAL, -HUGE_VAL};
    if (is_fbp() && !missing.empty()) {
      const OutputSpec spec = full_spec();
      const std::unique_ptr<Sink> output = attach_output(spec);
      Watcher watcher(*output, spec.info);
      compute(missing, watcher);
      findings = {watcher.range().low, watcher.range().high};
      for (const Index repaired : corrected_.repaired_by_row()) findings.push_back(repaired);
    }
    ranks_.exchange(findings[0] > findings[1] ? "" : numbers_text(findings));
  }

 private:
  bool is_fbp() const { return scan_.choices.is("method", "fbp"); }

  void get_ready() {
    corrected_ = prepare(scan_, context_);
    context_.lap("preparing");
    Facts& facts = context_.facts;
    facts.heading(path_.empty() ? "Reconstructed" : "Reconstructed " + path_.string());
    facts.line("projections",
               fmt::format("{}, {} beam", describe(corrected_.line_integrals.shape()), scan_.choices.text("beam")));
    for (const char* name : {"axis_column", "axis_roll", "direction"})
      if (scan_.track.vectors.empty()) report_setting(scan_.choices, name, facts);
    report_grid(scan_, grid_of(scan_.choices), facts);
    report_devices(context_.execution, facts);
    facts.set("ranks", Index{ranks_.size});
    if (ranks_.size > 1) facts.line("ranks", std::to_string(ranks_.size));
    if (ranks_.size > 1 && !is_fbp()) context_.warn("solvers run in one process, so the other ranks stay idle");
  }

  OutputSpec full_spec() const {
    OutputSpec spec = output_spec(path_, scan_.choices);
    spec.info = volume_info(scan_, grid_of(scan_.choices));
    spec.fingerprint = fingerprint_of(scan_);
    spec.inputs = scan_.inputs;
    return spec;
  }

  /// A line with the runs of missing slices, then one for each setting.
  void send_orders(const std::vector<Range>& missing) {
    std::string orders;
    for (const Range run : missing) orders += fmt::format("{} {} ", run.begin, run.end);
    for (const Setting* setting : settings_in_use(scan_.choices))
      orders += fmt::format("\n{} {}", setting->name, scan_.choices.text(setting->name));
    ranks_.exchange(orders);
  }

  std::vector<Range> receive_orders() {
    std::istringstream orders(ranks_.exchange("")[0]);
    std::string line;
    std::getline(orders, line);
    std::istringstream runs(line);
    std::vector<Range> missing;
    for (Range run; runs >> run.begin >> run.end;) missing.push_back(run);
    for (std::string name; orders >> name && std::getline(orders, line);)
      scan_.choices.settle(name, line.substr(1), "rank 0");
    spread_angles(scan_);
    return missing;
  }

  void compute(const std::vector<Range>& missing, Sink& volume) {
    if (is_fbp())
      backproject_missing(scan_, corrected_.line_integrals, missing, volume, ranks_, context_);
    else
      residuals_ = solve_into(scan_, corrected_.line_integrals, volume, context_);
    context_.lap("reconstructing");
  }

  /// Waits for the other ranks. Each that has written anything sends its grey range, then its repairs in each row.
  void gather(Watcher& watcher) {
    std::vector<Index> repaired = corrected_.repaired_by_row();
    for (const std::string& text : ranks_.exchange("")) {
      const auto findings = parse_numbers(text);
      if (!findings) continue;
      watcher.include({(*findings)[0], (*findings)[1]});
      for (std::size_t row = 0; row < repaired.size(); ++row)
        repaired[row] = std::max<Index>(repaired[row], findings->at(row + 2));
    }
    report_repairs(std::reduce(repaired.begin(), repaired.end()), context_);
  }

  void report_grey(Window range, std::optional<Window> window, DType dtype) {
    Facts& facts = context_.facts;
    facts.set("range", std::array{range.low, range.high});
    facts.line("grey range", fmt::format("{:.5g} to {:.5g} per {}", range.low, range.high, length_unit(scan_)));
    if (!window) return;
    const Mapping mapping = mapping_of(*window, dtype);
    facts.set("window", std::array{window->low, window->high});
    facts.set("scale", mapping.scale);
    facts.set("offset", mapping.offset);
    facts.line("window", fmt::format("{:.5g} to {:.5g}: value = stored * {:.7g} {:+.7g}", window->low, window->high,
                                     mapping.scale, mapping.offset));
  }

  void finish(Output& output, Watcher& watcher, const std::vector<Range>& missing, const SideFiles& sides,
              const OutputSpec& spec) {
    const Monitor& monitor = context_.execution.monitor;
    std::optional<Window> window = spec.window;
    {
      const std::shared_ptr<Source> volume = output.written();
      for (const Range run : missing) watcher.catch_up(*volume, run, false, monitor);
      watcher.catch_up(*volume, {0, volume->shape()[0]}, true, monitor);
      if (output.needs_window())
        output.set_window(window.emplace(settle_window(*volume, watcher.range(), scan_.choices, monitor)));
    }
    report_grey(watcher.range(), window, spec.dtype);
    write_file(output.stage(sides.record()), sides.record_text(scan_.choices, spec.fingerprint, "reconstruct"));
    watcher.preview().write(output.stage(sides.preview()));
    if (!residuals_.empty())
      write_residual_plot(output.stage(sides.residuals()), residuals_, scan_.choices.text("method"));
    output.commit(monitor);
    context_.lap("finishing");
    report_file("output", path_, context_.facts);
    report_file("preview", sides.preview(), context_.facts);
    report_file("record", sides.record(), context_.facts);
    if (!residuals_.empty()) report_file("residual_plot", sides.residuals(), context_.facts);
  }

  JobResult result(Array volume) {
    report_scan(scan_, context_.facts);
    context_.report_costs();
    return {context_.report(), std::move(volume), geometry_of(scan_.choices, scan_.track), grid_of(scan_.choices)};
  }

  Path path_;
  Ranks& ranks_;
  Context context_;
  Scan scan_;
  CorrectedScan corrected_;
  std::vector<double> residuals_;
};

}  // namespace

JobResult reconstruct(const Job& job, Ranks& ranks) {
  Reconstruction work(job, ranks);
  if (ranks.rank == 0) return job.output.empty() ? work.in_memory() : work.lead();
  work.help();
  return {};
}

JobResult reconstruct(const Job& job) {
  Ranks alone;
  return reconstruct(job, alone);
}

}  // namespace voxray::job
