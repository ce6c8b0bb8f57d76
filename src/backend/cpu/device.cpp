#include <stdexcept>

#include "backend/devices.hpp"

namespace voxray {

Device& cpu_device() { throw std::logic_error("no CPU back end"); }

}  // namespace voxray
