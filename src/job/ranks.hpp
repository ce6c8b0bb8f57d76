// The processes that share one reconstruction. MPI is behind this, in a module of its own that loads at run time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "voxray/job.hpp"

namespace voxray::job {

/// One process alone, unless a class derived from it knows better. Destroying it waits for the others.
class Ranks {
 public:
  virtual ~Ranks() = default;

  /// Every rank's text, in order. All ranks must call it.
  virtual std::vector<std::string> exchange(const std::string& text) { return {text}; }
  /// Ends every rank.
  virtual void abort(int /*status*/) {}

  int rank = 0, size = 1;
  int local_rank = 0, local_size = 1;  ///< Among those on this machine.
};

/// Joins the other ranks if mpirun or srun started several. Throws if it did, and the module is missing.
std::unique_ptr<Ranks> join_ranks();

/// Gives this rank its own GPU, and its share of the memory that is free on its machine.
void take_share(const Ranks& ranks, Execution& execution);

/// All ranks call it with the same job. The first one's result is the job's.
JobResult reconstruct(const Job& job, Ranks& ranks);

}  // namespace voxray::job

extern "C" voxray::job::Ranks* voxray_join_mpi();
