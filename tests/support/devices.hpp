#pragma once

#include <gtest/gtest.h>

#include <string>

#include "backend/devices.hpp"

namespace voxray::testing {

inline bool has_gpu() { return devices().devices.size() > 1; }

/// A test that runs on each back end, and skips visibly where there is no GPU:
///
///     using Fbp = OnEachDevice;
///     VOXRAY_ON_EACH_DEVICE(Fbp);
///     TEST_P(Fbp, FindsTheBead) { ... execution() ... }
class OnEachDevice : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() != "cpu" && !has_gpu()) GTEST_SKIP() << "no GPU";
  }

  static Execution execution() { return {.device = GetParam()}; }
  static Device& device() { return *open_devices(execution()).front(); }
};

#define VOXRAY_ON_EACH_DEVICE(Suite)                                    \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("cpu", "cuda:0"), \
                           [](const auto& info) { return info.param == "cpu" ? "cpu" : "cuda"; })

}  // namespace voxray::testing
