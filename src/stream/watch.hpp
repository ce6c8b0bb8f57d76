#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <mutex>
#include <string>
#include <thread>

#include "voxray/execution.hpp"

namespace voxray {

/// What the threads of one job share: how far it is, and whether it has failed. Any thread may use it, but only the
/// one that made it calls the monitor.
class Watch {
 public:
  /// An empty `task` reports no progress.
  Watch(const Monitor& monitor, std::string task, double total_work = 1);

  /// Throws if the job has failed or been cancelled. It is cheap enough for every loop.
  void check();
  void advance(double work);
  /// Makes `check` throw this, unless an earlier failure stands.
  void fail(std::exception_ptr failure);
  /// Gets the result of `future`, if there is one, and checks meanwhile.
  void wait(std::future<void>& future);
  /// Reports that all is done.
  void finish();

  /// Calls `body`, and lets the other threads know at once if it throws.
  template <class Body>
  void guard(const Body& body) {
    try {
      body();
    } catch (...) {
      fail(std::current_exception());
      throw;
    }
  }

 private:
  const Monitor& monitor_;
  std::string task_;
  double total_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point asked_;
  double reported_ = -1;
  std::atomic<double> done_ = 0;
  std::mutex mutex_;
  std::exception_ptr failure_;  ///< Set once, before `failed_`.
  std::atomic<bool> failed_ = false;
};

}  // namespace voxray
