// Finding and opening devices. A device is opened once, and lasts as long as the process.
#pragma once

#include <span>
#include <vector>

#include "backend/backend.hpp"

namespace voxray {

Device& cpu_device();

/// The device whose own memory is at `place`.
Device& device_at(Place place);

/// Of several devices, those that start and that others have not filled: slabs are cut to fit the fullest.
std::vector<Device*> with_room(std::vector<Device*> devices);

/// The devices that `execution` names, repeats included. "auto" is every usable GPU with room, strongest first, or else
/// the CPU, with a warning if a GPU is present but unusable.
std::vector<Device*> open_devices(const Execution& execution);

/// The devices for work on arrays at these places: the GPU that holds any of them, or else `open_devices`. Throws
/// InvalidArgument if they lie on two GPUs, or on one that `execution` does not allow.
std::vector<Device*> open_devices(const Execution& execution, std::span<const Place> places);

/// For work that uses queues of its own: waits for the caller's stream, if arrays at these places are on a GPU.
void wait_for_caller(const Execution& execution, std::span<const Place> places);

}  // namespace voxray
