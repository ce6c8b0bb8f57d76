// The closed list of element-wise work that a back end compiles. Only the back ends include this.
#pragma once

#include "backend/common/adjoint_functors.hpp"
#include "backend/common/convert.hpp"
#include "backend/common/correction_functors.hpp"
#include "backend/common/fbp_functors.hpp"
#include "backend/common/functor_list.hpp"
#include "backend/common/plain_projection.hpp"
#include "backend/common/vector_functors.hpp"

namespace voxray {

using Maps = decltype(FunctorList<Convert<float>, Convert<double>, Fill>{} + plain_maps + fbp_maps + correction_maps +
                      vector_maps + adjoint_maps);
using Reductions = decltype(vector_reductions);

}  // namespace voxray
