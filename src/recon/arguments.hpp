// Checks on what callers pass. Each throws InvalidArgument, naming the argument.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "voxray/array.hpp"
#include "voxray/geometry.hpp"
#include "voxray/grid.hpp"

namespace voxray {

void require_projections(std::string_view name, ConstArrayView array, const Geometry& geometry);
void require_volume(std::string_view name, ConstArrayView array, const Grid& grid);

/// `output` must have an element of its own at every index, and share none with `input`.
void require_apart(ConstArrayView output, std::string_view input_name, ConstArrayView input);

/// The type that work for this output is done in.
inline DType working_type(DType output) { return output == DType::float64 ? output : DType::float32; }

/// What to tell the user when the angles look like radians.
std::optional<std::string> radians_complaint(const Geometry& geometry);

}  // namespace voxray
