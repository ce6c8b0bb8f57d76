#pragma once

#include <span>
#include <string>

#include "voxray/job.hpp"

namespace voxray::cli {

/// What the command line asks for.
struct Request {
  std::string command;
  JobResult (*run)(const Job&) = nullptr;  ///< Null for `devices`, and when there is only `text` to print.
  Job job;
  bool json = false, quiet = false;
  std::string text;  ///< The help or the version.
};

/// Throws BadSetting for bad usage.
Request parse_arguments(std::span<char* const> arguments);

}  // namespace voxray::cli
