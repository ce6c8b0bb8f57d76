#pragma once

#include "backend/backend.hpp"
#include "backend/common/plain_projection.hpp"

namespace voxray {

/// A scene's poses on a device.
class DeviceRays {
 public:
  DeviceRays(Queue& queue, const Scene& scene)
      : poses_(upload_bytes(queue, std::span(scene.poses))), optics_(scene.optics), voxel_(scene.voxel) {}

  /// Those of the views from `first` on.
  plain::Rays from(Index first) const { return {static_cast<const Pose*>(poses_.data) + first, optics_, voxel_}; }

 private:
  Array poses_;
  Optics optics_;
  Vec3 voxel_;
};

}  // namespace voxray
