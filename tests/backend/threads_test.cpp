#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "backend/common/vector_functors.hpp"
#include "backend/devices.hpp"
#include "backend/operation.hpp"
#include "core/machine.hpp"
#include "core/parallel.hpp"
#include "support/arrays.hpp"

namespace voxray::testing {
namespace {

TEST(ParallelFor, RunsEveryTaskOnceEvenWhenNested) {
  std::vector<std::atomic<int>> visits(40 * 50);
  parallel_for(40, [&](Index outer) { parallel_for(50, [&](Index inner) { ++visits[outer * 50 + inner]; }); });
  for (const auto& visit : visits) ASSERT_EQ(visit.load(), 1);
}

TEST(ParallelFor, NeverSharesAWorkerBetweenRunningTasks) {
  std::vector<std::atomic_flag> busy(thread_count());
  parallel_for_workers(200, [&](Index /*task*/, int worker) {
    EXPECT_FALSE(busy.at(worker).test_and_set());
    usleep(20);
    busy[worker].clear();
  });
}

TEST(ParallelFor, PassesAnExceptionToTheCaller) {
  const auto loop = [] {
    parallel_for(100, [](Index task) {
      if (task == 37) throw Error("task 37");
    });
  };
  EXPECT_THAT(loop, throws_with("task 37"));
}

/// A hash of the bits of every kernel's result.
std::string fingerprint() {
  std::string bits;
  for (const Case& given : typical_cases())
    for (const Operation& operation : {voxel_driven, joseph, joseph_adjoint, interpolated}) {
      const Array result =
          operation.run(cpu_device(), make_scene(given.geometry, given.grid), noise(operation.input_shape(given), 1));
      bits.append(static_cast<const char*>(result.data), result.bytes());
    }
  const Array values = noise({7, 301, 299}, 2);
  const Tally tally = cpu_device().queue()->reduce(values.shape, Moments<float>{values});
  bits.append(reinterpret_cast<const char*>(&tally), sizeof tally);
  return std::to_string(std::hash<std::string>{}(bits));
}

TEST(CpuDevice, WorksInAForkedChild) {
  const std::string parent = fingerprint();
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT((alarm(60), _exit(fingerprint() != parent)), ::testing::ExitedWithCode(0), "");
}

// This style of death test runs the program again, so the child has another number of threads.
TEST(CpuDevice, GivesTheSameBitsOnAnyNumberOfThreads) {
  const std::string here = fingerprint();
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("OMP_NUM_THREADS", thread_count() == 5 ? "1" : "5", 1);
  EXPECT_EXIT((std::fputs(here.c_str(), stderr), _exit(0)), ::testing::ExitedWithCode(0), here);
}

/// A made-up /proc and /sys.
class Machine : public ::testing::Test {
 protected:
  Machine() { write("proc/meminfo", "MemTotal: 8000 kB\nMemFree: 10 kB\nMemAvailable: 6000 kB\n"); }
  ~Machine() override { std::filesystem::remove_all(root); }

  void write(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }

  const std::filesystem::path root = ::testing::TempDir() + "voxray-machine-" + std::to_string(getpid());
};

TEST_F(Machine, HasAllItsMemoryWithoutLimits) {
  write("proc/self/cgroup", "0::/job\n");
  write("sys/fs/cgroup/job/memory.max", "max\n");
  write("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  EXPECT_EQ(host_memory(root).total, 8000 * 1024);
  EXPECT_EQ(host_memory(root).free, 6000 * 1024);
  EXPECT_GE(usable_cores(root), usable_cores());
}

TEST_F(Machine, ObeysAnAncestorInVersion2) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.current", "4000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 1000\ninactive_file 2500\nactive_file 500\n");
  write("sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  EXPECT_EQ(host_memory(root).total, 5000);
  EXPECT_EQ(host_memory(root).free, 4000);
  EXPECT_EQ(usable_cores(root), 1);
}

TEST_F(Machine, ObeysAContainerInVersion1) {
  write("proc/self/cgroup", "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
  write("sys/fs/cgroup/memory/memory.stat", "total_inactive_file 1000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(host_memory(root).free, 3000);
  EXPECT_EQ(usable_cores(root), 1);
}

}  // namespace
}  // namespace voxray::testing
