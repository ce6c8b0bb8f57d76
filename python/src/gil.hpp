// While the interpreter exits, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack,
// which aborts the process in any C++ destructor. These guards put the thread to sleep instead, as 3.14 does.
#pragma once

#include <Python.h>
#include <unistd.h>

namespace voxray::python {

template <class Take>
auto take_gil(const Take& take) noexcept {
  try {
    return take();
  } catch (...) {
    while (true) pause();
  }
}

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = take_gil(PyGILState_Ensure);
};

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    take_gil([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace voxray::python
