#pragma once

#include <algorithm>

#include "io/images/file.hpp"
#include "io/volumes/output.hpp"
#include "support/arrays.hpp"
#include "support/folder.hpp"

namespace voxray::testing {

/// Runs for each format, with a small volume of noise.
class OnEachFormat : public ::testing::TestWithParam<std::string> {
 protected:
  Folder folder;
  OutputSpec spec{
      .path = folder.path / GetParam(), .info = {Grid({9, 7, 5}, {0.3, 0.2, 0.1}, {1, -2, 3})}, .fingerprint = "scan"};
  Array volume = noise({9, 7, 5}, 1);

  void write_missing(Output& output) const {
    for (const Range run : output.missing()) output.write(run.begin, volume.part(0, run));
  }

  void write_whole() const {
    check_output(spec);
    const auto output = create_output(spec);
    write_missing(*output);
    output->commit();
  }

  Array read_back() const { return read_stack(*open_volume(spec.path).slices); }

  bool leaves_nothing_partial() const {
    return std::ranges::none_of(std::filesystem::recursive_directory_iterator(folder.path),
                                [](const auto& entry) { return entry.path().native().ends_with(".partial"); });
  }
};

#define VOXRAY_ON_EACH_FORMAT(Suite) \
  INSTANTIATE_TEST_SUITE_P(          \
      , Suite,                       \
      ::testing::Values("v.tif", "v/", "v.h5", "v.zarr", "v.mhd", "v.mha", "v.nii", "v.npy", "v.raw", "v.raw/"))

}  // namespace voxray::testing
