#pragma once

#include "backend/common/functor_list.hpp"

namespace voxray {

inline constexpr FunctorList<> correction_maps;
inline constexpr FunctorList<> correction_reductions;

}  // namespace voxray
