#pragma once

#include <cmath>

/// Marks a function that runs on the host and on a GPU.
#ifdef __CUDACC__
#define VOXRAY_HD __host__ __device__
#else
#define VOXRAY_HD
#endif

namespace voxray {

/// A point or a direction, in (x, y, z) order.
struct Vec3 {
  double x = 0, y = 0, z = 0;

  VOXRAY_HD constexpr double operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  friend bool operator==(const Vec3&, const Vec3&) = default;
};

VOXRAY_HD constexpr Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
VOXRAY_HD constexpr Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
VOXRAY_HD constexpr Vec3 operator-(Vec3 a) { return {-a.x, -a.y, -a.z}; }
VOXRAY_HD constexpr Vec3 operator*(double s, Vec3 a) { return {s * a.x, s * a.y, s * a.z}; }
VOXRAY_HD constexpr Vec3 operator/(Vec3 a, double s) { return {a.x / s, a.y / s, a.z / s}; }
/// Component by component.
VOXRAY_HD constexpr Vec3 operator*(Vec3 a, Vec3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
VOXRAY_HD constexpr Vec3 operator/(Vec3 a, Vec3 b) { return {a.x / b.x, a.y / b.y, a.z / b.z}; }

VOXRAY_HD constexpr double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
VOXRAY_HD constexpr Vec3 cross(Vec3 a, Vec3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
VOXRAY_HD inline double norm(Vec3 a) { return std::sqrt(dot(a, a)); }
VOXRAY_HD inline Vec3 unit(Vec3 a) { return a / norm(a); }

}  // namespace voxray
