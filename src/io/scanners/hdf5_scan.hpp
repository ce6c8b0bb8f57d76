// Quantities with units in HDF5 files.
#pragma once

#include "io/images/hdf5.hpp"
#include "io/scanners/scanner.hpp"

namespace voxray {

/// In degrees, by the dataset's `units`. Without that attribute, angles that span from 3 to 7 are taken for radians,
/// and the origin says so. If `entries` are given, only those are read. Throws unless they are finite and turn.
StatedList<double> read_angles(const Hdf5File& file, const std::string& dataset, std::span<const Index> entries = {});

namespace scanners {

/// "tooth.h5: /exchange/data"
std::string origin_of(const Hdf5File& file, const std::string& dataset);

/// The first number of a dataset, if it is a positive length in a stated unit. Beamlines leave anything in the others.
std::optional<double> length_mm(const Hdf5File& file, const std::string& dataset);

/// States the angles as `read_angles` gives them, or else what is wrong with them.
void state_hdf5_angles(ScanDescription& scan, const Hdf5File& file, const std::string& dataset,
                       std::span<const Index> entries = {});
/// States the pitch, if `columns` names such a length. `rows` may be absent.
void state_hdf5_pixel(ScanDescription& scan, const Hdf5File& file, const std::string& rows, const std::string& columns);
/// States the energy, if the dataset has it in eV or keV.
void state_hdf5_energy(ScanDescription& scan, const Hdf5File& file, const std::string& dataset);

/// Throws unless the dataset is a stack of images within the limits.
Shape stack_shape(const Hdf5File& file, const std::string& dataset);

}  // namespace scanners
}  // namespace voxray
