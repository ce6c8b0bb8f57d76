#include "terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace voxray::cli {
namespace {

using namespace std::chrono_literals;

std::string duration_text(double seconds) {
  const long whole = std::lround(std::ceil(seconds));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

/// A closed pipe must not end the job, so failure is ignored.
void put(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

Terminal::Terminal() : interactive_(isatty(STDERR_FILENO) != 0) {}

void Terminal::progress(std::string_view task, double fraction) {
  const Clock::time_point now = Clock::now();
  fraction = std::clamp(fraction, 0.0, 1.0);
  if (task != task_ || fraction < fraction_) {
    task_ = task;
    first_fraction_ = fraction;
    started_ = now;
    shown_ = interactive_ ? Clock::time_point() : now;
  } else if (fraction_ == 1) {
    return;
  }
  fraction_ = fraction;
  if (fraction < 1 && now - shown_ < (interactive_ ? 100ms : 10s)) return;
  shown_ = now;

  const double elapsed = std::chrono::duration<double>(now - started_).count(), done = fraction - first_fraction_;
  const std::string left =
      done > 0 && fraction < 1 ? fmt::format(", {} left", duration_text(elapsed * (1 - fraction) / done)) : "";
  const auto percent = static_cast<int>(100 * fraction);
  if (!interactive_) return put(fmt::format("{}: {}%{}\n", task, percent, left));
  constexpr int width = 25;
  put(fmt::format("\r{} [{:<{}}] {:3}%{}\033[K", task, std::string(percent * width / 100, '#'), width, percent, left));
  bar_shown_ = true;
}

void Terminal::say(std::string_view prefix, std::string_view message) {
  clear();
  put(fmt::format("{}{}\n", prefix, message));
}

void Terminal::clear() {
  if (bar_shown_) put("\r\033[K");
  bar_shown_ = false;
}

}  // namespace voxray::cli
