#pragma once

#include "backend/common/functor_list.hpp"

namespace voxray {

inline constexpr FunctorList<> vector_maps;
inline constexpr FunctorList<> vector_reductions;

}  // namespace voxray
