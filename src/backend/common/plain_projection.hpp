#pragma once

#include "backend/common/functor_list.hpp"

namespace voxray {

inline constexpr FunctorList<> plain_maps;

}  // namespace voxray
