// A box of voxels in scratch memory, laid out for the rays that have one major axis.
#pragma once

#include "backend/common/span.hpp"
#include "backend/cpu/tiles.hpp"

namespace voxray::cpu {

/// Which of x, y and z run across a brick's planes, down its rows and along them.
inline std::array<int, 3> brick_axes(int major) { return {major, major == 2 ? 1 : 2, major == 0 ? 1 : 0}; }

/// Each plane is an image of Cells. A border of zeros takes the taps of samples up to a rounding error beyond their
/// reach, so that no sample tests its bounds. Members with three elements are in the order of `brick_axes`.
template <class T>
class Brick {
 public:
  static constexpr Index border = 2;
  /// The first elements belong to no voxel. Lanes with nothing to do read and write them.
  static constexpr Index spare = 64;

  static Index elements_for(const Shape& size) { return spare + (size[0] + 2 * border) * strides_for(size)[0]; }

  /// Leaves the memory as it is.
  Brick(const Box& voxels, int major, T* scratch) : box(voxels), axes(brick_axes(major)), cells(scratch) {
    for (int k = 0; k < 3; ++k) size[k] = box[2 - axes[k]].size();
    strides = strides_for(size);
    for (int k = 0; k < 3; ++k) {
      center[k] = box[2 - axes[k]].begin + size[k] / 2;
      middle += (border + size[k] / 2) * strides[k];
    }
  }

  void clear() const { std::fill_n(cells, elements_for(size), T{}); }

  void read(const Span<const T>& volume) const {
    clear();
    for_each_voxel(volume, [](T& own, T& above, T voxel) { own = above = voxel; });
  }

  void add_to(const Span<T>& volume) const {
    for_each_voxel(volume, [](T own, T above, T& voxel) { voxel += own + above; });
  }

  Box box;
  std::array<int, 3> axes;
  T* cells;
  Shape size{}, strides{}, center{};
  Index middle = spare;  ///< The offset of the cell at `center`.

 private:
  /// Planes are an odd number of cache lines apart, which spreads a ray over the cache's sets.
  static Shape strides_for(const Shape& size) {
    const Index row = 2 * (size[2] + 2 * border);
    return {16 * (ceil_div((size[1] + 2 * border) * row, 16) | 1), row, 2};
  }

  /// Calls `body(own, above, voxel)` with a voxel's places in its own cell and in the one above.
  template <class Element, class Body>
  void for_each_voxel(const Span<Element>& volume, const Body& body) const {
    Shape step{};  // Along x, y and z.
    for (int k = 0; k < 3; ++k) step[axes[k]] = strides[k];
    const auto [zs, ys, xs] = box;
    T* const first = cells + spare + border * (strides[0] + strides[1] + strides[2]);
    for (Index z = 0; z < zs.size(); ++z)
      for (Index y = 0; y < ys.size(); ++y) {
        T *own = first + z * step[2] + y * step[1], *above = own + 1 - strides[1];
        Element* row = &volume(zs.begin + z, ys.begin + y, xs.begin);
        for (Index x = 0; x < xs.size(); ++x) body(own[x * step[0]], above[x * step[0]], row[x]);
      }
  }
};

}  // namespace voxray::cpu
