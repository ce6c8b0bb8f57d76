// The facts that several commands report.
#pragma once

#include "job/scan.hpp"
#include "stream/pipeline.hpp"

namespace voxray::job {

/// The scan's size and geometry under the Python API's names, and every setting with its origin. JSON only.
void report_scan(const Scan& scan, Facts& facts);

/// A line for one setting, with its origin.
void report_setting(const Choices& choices, std::string_view name, Facts& facts);

void report_grid(const Scan& scan, const Grid& grid, Facts& facts);
void report_devices(const Execution& execution, Facts& facts);
void report_file(const std::string& name, const Path& file, Facts& facts);
void report_repairs(Index repaired, Context& context);
void report_plan(const Plan& plan, Facts& facts);
void report_timings(const Timings& timings, Facts& facts);

/// What `voxray devices` prints.
Report device_report();

/// "mm" or "pixel"
std::string length_unit(const Scan& scan);

}  // namespace voxray::job
