#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/volumes/store.hpp"

namespace voxray {

// Version 1.0. NumPy allows no other keys in the dictionary, so the mark is a Python comment after it.
std::shared_ptr<Store> numpy_store(const StorePaths& paths, const Label& label) {
  const auto [nz, ny, nx] = label.shape();
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}, {}, {}), }} # {}",
                                 numpy_code(label.dtype), nz, ny, nx, label.mark());
  constexpr Index lead = 10;
  text.resize(round_up(lead + std::ssize(text) + 1, 64) - lead, ' ');
  text.back() = '\n';
  std::string header("\x93NUMPY\x01\x00", 8);
  append<std::uint16_t>(header, text.size());
  return std::make_shared<BlockStore>(paths.main, label, header + text);
}

}  // namespace voxray
