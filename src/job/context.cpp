#include "job/context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "backend/devices.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"

namespace voxray::job {
namespace {

void say_once(std::string_view message, std::vector<std::string>& said,
              const std::function<void(std::string_view)>& listener) {
  if (std::ranges::count(said, message) > 0) return;
  said.emplace_back(message);
  if (listener) listener(message);
}

}  // namespace

Context::Context(Monitor monitor) : execution{.monitor = monitor}, caller_(std::move(monitor)) {
  execution.monitor.note = [this](std::string_view message) { note(message); };
  execution.monitor.warn = [this](std::string_view message) { warn(message); };
}

void Context::configure(const Choices& choices) {
  execution.device = choices.text("device");
  execution.memory = choices.integer("memory").value_or(0);
  execution.device_memory = choices.integer("device_memory").value_or(0);
}

void Context::start_devices() {
  // They stay started, and a thread costs a small job much of its time.
  static std::atomic_flag started;
  if (execution.device == "cpu" || started.test_and_set()) return;
  starter_ = std::jthread([quiet = Execution{.device = execution.device}] {
    try {
      for (Device* device : open_devices(quiet)) device->queue();
    } catch (const Error&) {
      return;  // The job meets the same error when it opens the devices itself.
    }
  });
}

void Context::note(std::string_view message) { say_once(message, notes_, caller_.note); }

void Context::warn(std::string_view message) { say_once(message, warnings_, caller_.warn); }

void Context::tell(std::string_view message) const {
  if (caller_.note) caller_.note(message);
}

void Context::lap(std::string step) {
  const Clock::time_point now = Clock::now();
  laps_.emplace_back(std::move(step), std::chrono::duration<double>(now - std::exchange(lap_start_, now)).count());
}

void Context::report_costs() {
  double total = 0;
  std::vector<std::string> steps;
  for (const auto& [step, seconds] : laps_) {
    total += seconds;
    facts.set("seconds/" + step, seconds);
    steps.push_back(fmt::format("{} {:.2f}", step, seconds));
  }
  facts.set("seconds/total", total);
  facts.line("time", fmt::format("{:.2f} s: {}", total, fmt::join(steps, ", ")));
  facts.set("peak_memory", peak_memory());
  facts.line("peak memory", describe_bytes(peak_memory()));
}

Report Context::report() {
  facts.set("notes", notes_);
  facts.set("warnings", warnings_);
  return facts.report();
}

}  // namespace voxray::job
