// Runs the target that VOXRAY_FUZZ_TARGET names.
#include <cstdint>

#include "../targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const voxray::testing::Target target(std::getenv("VOXRAY_FUZZ_TARGET"));
  target.accepts(std::string(data, data + size));
  return 0;
}
