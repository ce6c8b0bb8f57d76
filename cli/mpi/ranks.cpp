// Ranks over MPI, whose default handler ends the job on any error of its own.
#include "job/ranks.hpp"

#include <mpi.h>

#include <chrono>
#include <numeric>
#include <thread>

namespace voxray::job {
namespace {

class MpiRanks final : public Ranks {
 public:
  MpiRanks() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_size(machine, &local_size);
    MPI_Comm_free(&machine);
  }

  ~MpiRanks() override {
    meet();
    MPI_Finalize();
  }

  std::vector<std::string> exchange(const std::string& text) override {
    meet();
    const int length = static_cast<int>(text.size());
    std::vector<int> lengths(size), starts(size + 1);
    MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::partial_sum(lengths.begin(), lengths.end(), starts.begin() + 1);
    std::string all(starts.back(), '\0');
    MPI_Allgatherv(text.data(), length, MPI_CHAR, all.data(), lengths.data(), starts.data(), MPI_CHAR, MPI_COMM_WORLD);
    std::vector<std::string> texts(size);
    for (int other = 0; other < size; ++other) texts[other] = all.substr(starts[other], lengths[other]);
    return texts;
  }

  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  /// A barrier that sleeps. MPI's own spins, on a core that a rank still at work could use.
  static void meet() {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
};

}  // namespace
}  // namespace voxray::job

voxray::job::Ranks* voxray_join_mpi() { return new voxray::job::MpiRanks(); }
