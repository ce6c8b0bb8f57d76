// What "right" means for a reconstruction of an analytic phantom.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "voxray/phantom.hpp"

namespace voxray::testing {

/// `views` angles from `start_deg` up to, and without, `stop_deg`.
std::vector<double> spread(double start_deg, double stop_deg, Index views);

/// An elliptic cylinder along z, of 0.02 / mm, that reaches `radius` mm from the axis, and an off-centre bead in it
/// near z = 0. FDK is exact on the cylinder at any cone angle. The bead's radius is an eighth of `radius`.
Phantom cylinder_with_bead(double radius);

/// The mean of the voxels whose centres are within `radius` mm of `point`.
double mean_near(ConstArrayView volume, const Grid& grid, Vec3 point, double radius);

/// The largest error, as a fraction of the first ellipsoid's attenuation, in the means of patches of up to 5 x 5 x 3
/// voxels that lie inside that ellipsoid and three voxels clear of every surface.
double interior_error(ConstArrayView volume, const Grid& grid, const Phantom& phantom);

/// How far the centre of mass of the last ellipsoid is from where it should be, in voxels.
double bead_error(ConstArrayView volume, const Grid& grid, const Phantom& phantom);

/// The interior is within 1% and the bead within a quarter of a voxel.
::testing::AssertionResult is_right(ConstArrayView volume, const Grid& grid, const Phantom& phantom);

}  // namespace voxray::testing
