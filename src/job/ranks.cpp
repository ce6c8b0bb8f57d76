#include "job/ranks.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "core/machine.hpp"
#include "core/math.hpp"

namespace voxray::job {
namespace {

/// How many processes the launcher started: Open MPI's, MPICH's or Slurm's.
int launched() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"})
    if (const char* size = std::getenv(name)) return static_cast<int>(std::strtol(size, nullptr, 10));
  return 1;
}

}  // namespace

std::unique_ptr<Ranks> join_ranks() {
  const int size = launched();
  if (size <= 1) return std::make_unique<Ranks>();
  // Open MPI's own plugins look for its symbols in the global scope.
  void* module = dlopen(module_path("libvoxray-mpi.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr)
    fail(
        "voxray was started on {} ranks, but its MPI module did not load ({}); build voxray from source with Open MPI "
        "installed, or start one process",
        size, dlerror());
  std::unique_ptr<Ranks> ranks(reinterpret_cast<decltype(&voxray_join_mpi)>(dlsym(module, "voxray_join_mpi"))());
  if (ranks->size != size)
    fail(
        "voxray was started on {} ranks, but MPI joins {}; start it with the mpirun of the MPI that it was built with, "
        "or with srun --mpi=pmix",
        size, ranks->size);
  return ranks;
}

void take_share(const Ranks& ranks, Execution& execution) {
  if (ranks.local_size == 1) return;
  const std::vector<Device*> listed = open_devices(execution);
  Device& device = *listed[ranks.local_rank % listed.size()];
  execution.device = device.info().id;
  if (execution.memory == 0) execution.memory = host_memory().free / 10 * 8 / ranks.local_size;
  const Index sharing = ceil_div(ranks.local_size, std::ssize(listed));
  if (execution.device_memory == 0 && sharing > 1 && !device.place().is_host())
    execution.device_memory = device.free_memory() / 10 * 8 / sharing;
}

}  // namespace voxray::job
