// What simulate and project share: the settings of a scan that is to be made, and writing it.
#pragma once

#include <functional>
#include <span>

#include "job/scan.hpp"

namespace voxray::job {

inline constexpr const char* chosen_by_voxray = "chosen by voxray";

/// Settles a number that nothing has given.
void suggest(Choices& choices, std::string_view name, const std::vector<double>& numbers);

/// The scan to be made. If `--settings` leads to one that exists, the new one gets its views and its detector.
Scan new_scan(const Job& job, std::string_view command, Context& context);

/// Takes the number of views from the settings, or else from their tables, or else is `usual`.
void settle_track(Scan& scan, Index usual, Context& context);

using Maker = std::function<void(Sink& views)>;

/// Makes the scan, in the job's output or else in memory. Its settings file leaves the `withheld` ones to be found.
JobResult deliver(const Job& job, const Scan& scan, DType dtype, const Maker& make, Context& context,
                  std::span<const std::string_view> withheld = {});

}  // namespace voxray::job
