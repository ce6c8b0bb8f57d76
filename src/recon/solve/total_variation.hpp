#pragma once

#include "recon/solve/methods.hpp"

namespace voxray {

std::unique_ptr<Solver> start_total_variation(Problem& problem, const SolveOptions& options, Noise noise);

}  // namespace voxray
