#include "core/parallel.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "core/machine.hpp"
#include "core/spin.hpp"

namespace voxray {
namespace {

struct Loop {
  Index tasks;
  const std::function<void(Index, int)>& body;
  alignas(64) std::atomic<Index> next = 0;  // Alone in its cache line, which every task moves to another core.
  alignas(64) std::atomic_flag failed;
  std::exception_ptr failure;
  int joined = 0;  // This and `helping` change only under the pool's mutex.
  std::atomic<int> helping = 0;

  bool wants_help() const { return next < tasks && joined + 1 < tasks; }

  void work(int worker) {
    try {
      for (Index task = next++; task < tasks; task = next++) body(task, worker);
    } catch (...) {
      next = tasks;
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  }
};

class Pool {
 public:
  void run(Loop& loop) {
    auto lock = lock_soon(mutex_);
    if (!std::exchange(started_, true)) start();
    loops_.push_back(&loop);
    ++posts_;
    lock.unlock();
    posted_.notify_one();
    loop.work(0);
    spin_until([&] { return loop.helping == 0; });
    lock = lock_soon(mutex_);
    std::erase(loops_, &loop);
    left_.wait(lock, [&] { return loop.helping == 0; });
  }

 private:
  void start() {
    try {
      for (int i = 1; i < thread_count(); ++i) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      return;  // At the system's limit on threads, fewer do the work.
    }
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      const auto found = std::ranges::find_if(loops_, &Loop::wants_help);
      if (found == loops_.end()) {
        // The next loop often follows at once.
        const auto is_new = [this, seen = posts_.load()] { return posts_ != seen; };
        lock.unlock();
        spin_until(is_new);
        lock = lock_soon(mutex_);
        posted_.wait(lock, is_new);
        continue;
      }
      Loop& loop = **found;
      const int worker = ++loop.joined;
      ++loop.helping;
      lock.unlock();
      // Each helper wakes two more, so that a short loop does not pay for waking them all.
      posted_.notify_one();
      posted_.notify_one();
      loop.work(worker);
      lock = lock_soon(mutex_);
      if (--loop.helping == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, left_;
  std::vector<Loop*> loops_;
  std::atomic<unsigned> posts_ = 0;
  bool started_ = false;
};

/// Never destroyed, as its threads never end. A forked child has none of them, and so starts afresh.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { new (pool) Pool; });
  return new Pool;
}();

}  // namespace

int thread_count() {
  static const int count = [] {
    constexpr long most = 1024;
    const char* setting = std::getenv("OMP_NUM_THREADS");
    const long asked = setting ? std::strtol(setting, nullptr, 10) : 0;
    return asked > 0 ? static_cast<int>(std::min(asked, most)) : usable_cores();
  }();
  return count;
}

void parallel_for_workers(Index tasks, const std::function<void(Index, int)>& body) {
  Loop loop{tasks, body};
  if (tasks > 1 && thread_count() > 1)
    pool->run(loop);
  else
    loop.work(0);
  if (loop.failure) std::rethrow_exception(loop.failure);
}

}  // namespace voxray
