#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace voxray::cli {

/// Standard error: messages, under a progress bar on a terminal and among occasional lines of progress in a log.
class Terminal {
 public:
  Terminal();

  void progress(std::string_view task, double fraction);
  void say(std::string_view prefix, std::string_view message);
  /// Takes the bar away.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  bool interactive_, bar_shown_ = false;
  std::string task_;
  double first_fraction_ = 0, fraction_ = 0;
  Clock::time_point started_, shown_;
};

}  // namespace voxray::cli
