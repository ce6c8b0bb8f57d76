#pragma once

#include <stdexcept>

namespace voxray {

/// The base of everything that voxray throws. The message says what was expected, what came, and what to do.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An argument or a setting that cannot be right.
struct InvalidArgument : Error {
  using Error::Error;
};

/// Host or device memory, or the cap on it, is too small for the smallest piece of the job.
struct OutOfMemory : Error {
  using Error::Error;
};

/// The caller asked for the job to stop.
struct Cancelled : Error {
  Cancelled() : Error("cancelled") {}
};

}  // namespace voxray
