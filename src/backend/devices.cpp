#include "backend/devices.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "backend/cuda/module.hpp"
#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"

namespace voxray {
namespace {

/// Asks the PCI bus, which knows of a GPU even when no driver does.
bool nvidia_gpu_is_present() {
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"); visible && (*visible == '\0' || *visible == '-'))
    return false;
  std::error_code absent;
  for (const auto& card : std::filesystem::directory_iterator("/sys/bus/pci/devices", absent)) {
    std::string vendor, kind;
    std::ifstream(card.path() / "vendor") >> vendor;
    std::ifstream(card.path() / "class") >> kind;
    if (vendor == "0x10de" && kind.starts_with("0x03")) return true;
  }
  return std::filesystem::exists("/dev/nvidiactl", absent) || std::filesystem::exists("/dev/dxg", absent);
}

cuda::Survey load_cuda() {
  cuda::Survey survey;
  if (!nvidia_gpu_is_present()) return survey;
  const std::string path = module_path(cuda::library_name);
  if (!std::filesystem::exists(path)) {
    survey.problem = "this build of voxray has no CUDA back end; build it again with nvcc on the PATH";
  } else if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    reinterpret_cast<decltype(&voxray_survey_gpus)>(dlsym(library, "voxray_survey_gpus"))(survey);
  } else {
    survey.problem = fmt::format("the CUDA back end did not load ({}); it needs cuFFT", dlerror());
  }
  std::ranges::stable_sort(survey.gpus, std::greater{}, &cuda::Gpu::strength);
  return survey;
}

std::atomic<pid_t> surveyed_by = 0;

const cuda::Survey& survey() {
  // Never destroyed: CUDA may be gone by then.
  static const auto* const found = [] {
    const auto* survey = new cuda::Survey(load_cuda());
    surveyed_by = getpid();
    return survey;
  }();
  static const cuda::Survey forked{{}, "CUDA was started before this process was forked; use the \"spawn\" method"};
  return surveyed_by == getpid() || found->gpus.empty() ? *found : forked;
}

[[noreturn]] void fail_for_lack_of(std::string_view name) {
  std::string known;
  for (const DeviceInfo& device : devices().devices) known += (known.empty() ? "" : ", ") + device.id;
  const bool blame = name.starts_with("cuda") && !survey().problem.empty();
  fail<InvalidArgument>("device: there is no usable \"{}\"{}; choose auto, or from {}", name,
                        blame ? ": " + survey().problem : "", known);
}

Device& device_named(const std::string& name) {
  if (name == "cpu") return cpu_device();
  for (const auto& gpu : survey().gpus)
    if (name == "cuda" || name == describe(gpu->place())) return *gpu;
  fail_for_lack_of(name);
}

}  // namespace

Device& device_at(Place place) { return device_named(place.is_host() ? "cpu" : describe(place)); }

std::vector<Device*> with_room(std::vector<Device*> devices) {
  if (devices.size() < 2) return devices;
  std::map<const Device*, Index> free;
  Index most = 0;
  for (const Device* device : devices) {
    try {
      most = std::max(most, free[device] = device->free_memory());
    } catch (const Error&) {
      free[device] = 0;  // If all fail, the job meets the reason again.
    }
  }
  std::erase_if(devices, [&](const Device* device) { return free[device] < most / 4; });
  return devices;
}

std::vector<Device*> open_devices(const Execution& execution) {
  std::vector<Device*> chosen;
  if (execution.device == "auto") {
    for (const auto& gpu : survey().gpus) chosen.push_back(gpu.get());
    if (!chosen.empty()) return with_room(std::move(chosen));
    if (!survey().problem.empty() && execution.monitor.warn)
      execution.monitor.warn("a GPU is present but cannot be used, so the CPU does the work: " + survey().problem);
    return {&cpu_device()};
  }
  std::string names = execution.device;
  std::ranges::replace(names, ',', ' ');
  std::istringstream list(names);
  for (std::string name; list >> name;) chosen.push_back(&device_named(name));
  if (chosen.empty()) fail_for_lack_of(execution.device);
  return chosen;
}

std::vector<Device*> open_devices(const Execution& execution, std::span<const Place> places) {
  Place gpu;
  for (const Place place : places) {
    if (place.is_host()) continue;
    require(gpu.is_host() || gpu == place, "the arrays lie on two devices, {} and {}; move them to one", describe(gpu),
            describe(place));
    gpu = place;
  }
  if (gpu.is_host()) return open_devices(execution);
  Device* holder = &device_at(gpu);
  require(execution.device == "auto" || execution.device == "cuda" ||
              std::ranges::count(open_devices(execution), holder) > 0,
          "device is \"{}\", but an array lies on {}; move the array or leave the device out", execution.device,
          describe(gpu));
  return {holder};
}

void wait_for_caller(const Execution& execution, std::span<const Place> places) {
  const auto gpu = std::ranges::find_if_not(places, &Place::is_host);
  if (execution.stream && gpu != places.end()) device_at(*gpu).queue(execution.stream)->finish();
}

DeviceList devices() {
  DeviceList list{.gpu_problem = survey().problem};
  for (const auto& gpu : survey().gpus) list.devices.push_back(gpu->info());
  list.devices.push_back(cpu_device().info());
  return list;
}

void release_memory() {
  cpu_device().release();
  if (surveyed_by == 0) return;
  for (const auto& gpu : survey().gpus) gpu->release();
}

}  // namespace voxray
