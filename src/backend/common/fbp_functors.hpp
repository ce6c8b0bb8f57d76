#pragma once

#include "backend/common/functor_list.hpp"

namespace voxray {

inline constexpr FunctorList<> fbp_maps;
inline constexpr FunctorList<> fbp_reductions;

}  // namespace voxray
