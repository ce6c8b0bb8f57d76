#include "stream/watch.hpp"

#include <algorithm>
#include <utility>

#include "voxray/error.hpp"

namespace voxray {
namespace {

constexpr std::chrono::milliseconds interval{50};
constexpr double least_step = 0.01;

}  // namespace

Watch::Watch(const Monitor& monitor, std::string task, double total_work)
    : monitor_(monitor), task_(std::move(task)), total_(total_work) {}

void Watch::check() {
  if (failed_) std::rethrow_exception(failure_);
  if (std::this_thread::get_id() != owner_) return;
  const auto now = std::chrono::steady_clock::now();
  // A GPU's work counts when it is queued, so only `finish` may say that all is done.
  const double fraction = std::min(done_ / total_, 0.999);
  if (now - asked_ < interval && fraction - reported_ < least_step) return;
  asked_ = now;
  reported_ = fraction;
  guard([&] {
    if (monitor_.progress && !task_.empty()) monitor_.progress(task_, fraction);
    if (monitor_.cancelled && monitor_.cancelled()) throw Cancelled();
  });
}

void Watch::advance(double work) {
  done_ += work;
  check();
}

void Watch::fail(std::exception_ptr failure) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = std::move(failure);
  failed_ = true;
}

void Watch::wait(std::future<void>& future) {
  if (!future.valid()) return;
  while (future.wait_for(interval) == std::future_status::timeout) check();
  future.get();
}

void Watch::finish() {
  if (monitor_.progress && !task_.empty()) monitor_.progress(task_, 1);
}

}  // namespace voxray
