// What lasts through one job: its monitor, its clock and its report.
#pragma once

#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "job/choices.hpp"
#include "job/facts.hpp"

namespace voxray::job {

class Context {
 public:
  explicit Context(Monitor monitor);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Takes the devices and the caps on memory from the settings.
  void configure(const Choices& choices);
  /// Starts the GPUs on a thread, since that takes as long as reading a small scan.
  void start_devices();

  /// Each message is passed on once, however often it comes.
  void note(std::string_view message);
  void warn(std::string_view message);
  /// A note that is not kept for the report.
  void tell(std::string_view message) const;

  /// Books the time since the last call to this step of the job.
  void lap(std::string step);

  /// Adds the time that each step took, and the peak of memory, to the facts.
  void report_costs();
  /// The facts, with the notes and warnings.
  Report report();

  Execution execution;
  Facts facts;

 private:
  using Clock = std::chrono::steady_clock;

  Monitor caller_;
  std::vector<std::string> notes_, warnings_;
  Clock::time_point lap_start_ = Clock::now();
  std::vector<std::pair<std::string, double>> laps_;
  std::jthread starter_;
};

}  // namespace voxray::job
