#pragma once

#include <string>
#include <typeinfo>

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

  template <class... Others>
  constexpr FunctorList<Functors..., Others...> operator+(FunctorList<Others...> /*others*/) const {
    return {};
  }
};

}  // namespace voxray
