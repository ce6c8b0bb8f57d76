// The closed list of element-wise work that a back end compiles. Only the back ends include this.
#pragma once

#include <string>
#include <typeinfo>

#include "backend/common/convert.hpp"
#include "voxray/error.hpp"

namespace voxray {

template <class... Functors>
struct FunctorList {
  /// Calls `body` with the functor as its own type.
  template <class Body>
  static void dispatch(const std::type_info& type, const void* functor, const Body& body) {
    if (!((type == typeid(Functors) && (body(*static_cast<const Functors*>(functor)), true)) || ...))
      throw Error(std::string("internal error: functors.hpp does not list ") + type.name());
  }
};

// clang-format off
using Maps = FunctorList<
    Convert<float>, Convert<double>,
    Fill>;

using Reductions = FunctorList<
    >;
// clang-format on

}  // namespace voxray
