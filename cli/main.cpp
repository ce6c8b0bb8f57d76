#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "arguments.hpp"
#include "core/fail.hpp"
#include "job/ranks.hpp"
#include "job/summary.hpp"
#include "terminal.hpp"

namespace voxray::cli {
namespace {

std::atomic<int> caught_signal = 0;

/// The first Ctrl-C asks the job to stop in good order, and the second ends it at once.
void handle_signals() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // These come back as errors of the write that caused them.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

Monitor monitor_for(Terminal& terminal, bool leader, bool quiet) {
  Monitor monitor{.cancelled = [] { return caught_signal != 0; }};
  if (leader) monitor.warn = [&terminal](std::string_view message) { terminal.say("warning: ", message); };
  if (!leader || quiet) return monitor;
  monitor.note = [&terminal](std::string_view message) { terminal.say("", message); };
  monitor.progress = [&terminal](std::string_view task, double fraction) { terminal.progress(task, fraction); };
  return monitor;
}

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) fail("cannot write to standard output");
}

void run(std::span<char* const> arguments, std::unique_ptr<job::Ranks>& ranks, Terminal& terminal) {
  Request request = parse_arguments(arguments);
  if (!request.text.empty()) return print(request.text);
  ranks = job::join_ranks();
  handle_signals();
  const bool leader = ranks->rank == 0;
  request.job.monitor = monitor_for(terminal, leader, request.quiet);
  Report report;
  if (request.command == "reconstruct")
    report = job::reconstruct(request.job, *ranks).report;
  else if (leader)
    report = request.run ? request.run(request.job).report : job::device_report();
  terminal.clear();
  if (leader && (request.json || !request.quiet)) print(request.json ? report.json + "\n" : report.text);
  ranks.reset();
}

int run_and_report(std::span<char* const> arguments) {
  Terminal terminal;
  std::unique_ptr<job::Ranks> ranks;
  const auto failed = [&](std::string_view message, int status) {
    terminal.say(ranks && ranks->size > 1 ? fmt::format("error on rank {}: ", ranks->rank) : "error: ", message);
    if (ranks) ranks->abort(status);
    return status;
  };
  try {
    run(arguments, ranks, terminal);
    return 0;
  } catch (const Cancelled&) {
    return failed("interrupted", 128 + caught_signal);
  } catch (const BadSetting& error) {
    return failed(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return failed("out of memory; --memory sets a cap that the job keeps to", 1);
  } catch (const std::exception& error) {
    return failed(error.what(), 1);
  }
}

}  // namespace
}  // namespace voxray::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only a failure to report a failure escapes.
int main(int count, char** words) {
  // Every file is closed by then. Unloading CUDA and unpinning memory in good order would only take time.
  std::_Exit(voxray::cli::run_and_report({words + 1, words + count}));
}
