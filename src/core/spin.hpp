// Waiting without sleeping. Waking a thread takes some 50 microseconds, and threads that sleep on one lock wake one
// after another, which would take longer than the steps of a small job do.
#pragma once

#include <chrono>
#include <mutex>

namespace voxray {

/// Returns whether `ready()` came true within about the time of a few wake-ups.
template <class Ready>
bool spin_until(const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(400);
  while (!ready())
    if (std::chrono::steady_clock::now() > deadline) return false;
  return true;
}

/// Locks a mutex that is only ever held for a moment.
inline std::unique_lock<std::mutex> lock_soon(std::mutex& mutex) {
  if (!spin_until([&] { return mutex.try_lock(); })) mutex.lock();
  return {mutex, std::adopt_lock};
}

}  // namespace voxray
