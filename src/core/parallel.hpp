// The library's one pool of threads. Unlike OpenMP's, it works in a forked child, and callers share it rather than
// each starting a team of their own.
#pragma once

#include <functional>

#include "voxray/array.hpp"

namespace voxray {

/// The cores that this process may use, or OMP_NUM_THREADS. It never changes.
int thread_count();

/// Like `parallel_for`, with `body(task, worker)`. Tasks of one call that run at the same time have different workers,
/// all below `thread_count()` and below `tasks`, so a worker can own scratch memory.
void parallel_for_workers(Index tasks, const std::function<void(Index, int)>& body);

/// Calls `body(task)` for every task from 0 up to `tasks`, on this thread and on every idle one of the pool. The first
/// exception ends the loop and reaches the caller. Calls may nest and may come from several threads at once. A task
/// must not wait for another, since they may run one after the other.
template <class Body>
void parallel_for(Index tasks, const Body& body) {
  parallel_for_workers(tasks, [&body](Index task, int /*worker*/) { body(task); });
}

}  // namespace voxray
