#pragma once

#include <typeinfo>

#include "backend/common/tally.hpp"
#include "voxray/array.hpp"

namespace voxray::cpu {

/// `Queue::map` and `Queue::reduce`. The work is cut up by its extent alone, so the thread count changes no bit.
void map(const Shape& extent, const std::type_info& type, const void* functor);
Tally reduce(const Shape& extent, const std::type_info& type, const void* functor);

}  // namespace voxray::cpu
