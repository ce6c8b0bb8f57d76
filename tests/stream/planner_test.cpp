#include "stream/planner.hpp"

#include <random>

#include "stream/scans.hpp"
#include "support/arrays.hpp"

namespace voxray::testing {
namespace {

constexpr Index mb = 1'000'000, gb = 1000 * mb;

Scene cone_scene(Index n, Index views, double tilt_deg = 0) {
  return make_scene(cone_of(n, views, tilt_deg), Grid(n, 1.0));
}

Stack files(const Shape& shape, DType dtype = DType::float32) { return {.shape = shape, .dtype = dtype}; }
Stack array(const Shape& shape, Place place = {}) { return {.shape = shape, .in_memory = true, .array = place}; }

Workload disk_to_disk(const Scene& scene) {
  return {.input = files({scene.views(), scene.rows, scene.columns}, DType::uint16), .output = files(scene.volume)};
}

Budget gpu(Index memory, Index host) { return {{{Place{0}, memory}}, host, 16}; }

TEST(Planner, LeavesArraysOnTheGpuWhole) {
  const Scene scene = cone_scene(1024, 1024);
  const Stack there = array(scene.volume, {0});
  const Plan back = cut_backprojection({.input = there, .output = there}, scene, gpu(70 * gb, 100 * gb));
  EXPECT_EQ(back.slabs, 1);
  EXPECT_EQ(back.block, 256);
  EXPECT_EQ(back.device_bytes, back.scratch);
  EXPECT_EQ(back.host_bytes, 0);
  EXPECT_EQ(cut_projection({.input = there, .output = there}, scene, gpu(70 * gb, 100 * gb)).block, 1024);
}

TEST(Planner, CountsDoubleSumsAndTheirBurst) {
  const Scene scene = cone_scene(1024, 1024);
  Workload work{.input = array(scene.volume, {0}), .reals = {DType::float32, DType::float64}};
  for (const auto& [output, bytes_per_voxel] : {std::pair{DType::float32, 12}, {DType::float64, 4}}) {
    work.output = work.input;
    work.output.dtype = output;
    const Plan plan = cut_backprojection(work, scene, gpu(2 * gb, 100 * gb));
    EXPECT_EQ(plan.device_bytes, plan.scratch + plan.slab * 1024 * 1024 * bytes_per_voxel);
    EXPECT_LE(plan.device_bytes, 2 * gb);
  }
}

TEST(Planner, CutsThinnerSlabsWhereChunksSpanTheViews) {
  const Geometry geometry = Geometry::parallel({.angles_deg = std::vector<double>(1024), .shape = {1024, 1024}});
  const Scene scene = make_scene(geometry, Grid({1024, 64, 64}, 1.0));
  Workload work = disk_to_disk(scene);
  const Budget budget{{{Place{}, gb}}, gb, 16};
  const Plan by_view = cut_backprojection(work, scene, budget);
  work.input.together = 1024;
  EXPECT_LT(cut_backprojection(work, scene, budget).rows, by_view.rows);
}

TEST(Planner, CutsALargeHostJobSoThatItsDownloadOverlaps) {
  const Stack here = array({1024, 1024, 1024});
  const Plan plan = cut_backprojection({.input = here, .output = here}, cone_scene(1024, 1024), gpu(70 * gb, 100 * gb));
  EXPECT_GE(plan.slabs, 4);
  EXPECT_EQ(plan.held_rows, (Range{0, 1024}));
  EXPECT_EQ(plan.slab % 64, 0);
  EXPECT_EQ(plan.buffers, 2);
  EXPECT_GE(plan.block, 64);
}

TEST(Planner, KeepsASmallJobToFewSteps) {
  const Workload work{.input = array({360, 256, 256}), .output = array({256, 256, 256})};
  const Plan plan = cut_backprojection(work, cone_scene(256, 360), gpu(70 * gb, 100 * gb));
  EXPECT_LE(plan.slabs * ((360 + plan.block - 1) / plan.block), 12);
}

TEST(Planner, FitsAHugeJobOnADesktop) {
  for (const double tilt_deg : {0, 30}) {
    const Scene scene = cone_scene(4096, 1000, tilt_deg);
    const Plan plan = cut_backprojection(disk_to_disk(scene), scene, gpu(8 * gb, 16 * gb));
    EXPECT_LE(plan.device_bytes, 8 * gb);
    EXPECT_LE(plan.host_bytes, 16 * gb);
    EXPECT_GE(plan.slab, 32);
    EXPECT_FALSE(plan.read_once);
    EXPECT_EQ(plan.rows < 1000, tilt_deg == 0);
  }
}

TEST(Planner, KeepsKernelsEfficientUnderACap) {
  const Scene scene = cone_scene(2048, 2048);
  const Plan plan = cut_backprojection(disk_to_disk(scene), scene, gpu(8 * gb, 100 * gb));
  EXPECT_TRUE(plan.read_once);
  EXPECT_EQ(plan.slab % 64, 0);
  EXPECT_EQ(plan.buffers, 2);
  EXPECT_GE(plan.block, 64);
}

TEST(Planner, LeavesASlabForEveryDeviceAndProcess) {
  const Scene scene = cone_scene(32, 20);
  Workload work = disk_to_disk(scene);
  work.processes = 3;
  EXPECT_GE(cut_backprojection(work, scene, {{{Place{0}, gb}, {Place{}, gb}}, gb, 4}).slabs, 6);
}

TEST(Planner, KeepsTheCpusRunsShort) {
  const Stack here = array({1024, 1024, 1024});
  const Plan plan =
      cut_backprojection({.input = here, .output = here}, cone_scene(1024, 1024), {{{Place{}, 20 * gb}}, 20 * gb, 4});
  EXPECT_LT(plan.slab * plan.block * 1024 * 1024, Index{8} << 30);
}

TEST(Planner, SaysWhatTheSmallestPieceNeeds) {
  const Scene scene = cone_scene(4096, 4096);
  EXPECT_THAT([&] { cut_backprojection(disk_to_disk(scene), scene, gpu(10 * mb, gb)); },
              throws_with<OutOfMemory>("MB of device memory, and 10 MB can be had"));
  EXPECT_THAT([&] { cut_backprojection(disk_to_disk(scene), scene, {{{Place{}, 10 * mb}}, 10 * mb, 4}); },
              throws_with<OutOfMemory>("MB of memory"));
}

TEST(Planner, EveryPlanKeepsToItsBudgetAndAlignment) {
  std::mt19937 random(1);
  const auto up_to = [&](Index most) { return std::uniform_int_distribution<Index>(1, most)(random); };
  int planned = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const Scene scene = cone_scene(8 + up_to(300), up_to(40), trial % 3 == 0 ? 40 : 0);
    Workload work = disk_to_disk(scene);
    const bool forward = trial % 2;
    if (forward) std::swap(work.input.shape, work.output.shape);
    work.output.alignment = std::min(up_to(12), work.output.shape[0]);
    const Index small = up_to(40) * mb;
    const Budget budget{{{Place{0}, 2 * small}, {trial % 5 ? Place{1} : Place{}, small}}, up_to(100) * mb, up_to(16)};
    try {
      const Plan plan = forward ? cut_projection(work, scene, budget) : cut_backprojection(work, scene, budget);
      const Index part = forward ? plan.block : plan.slab;
      EXPECT_TRUE(part % work.output.alignment == 0 || part == work.output.shape[0]);
      EXPECT_LE(plan.device_bytes, trial % 5 ? small : 2 * small);
      EXPECT_LE(plan.host_bytes, budget.host);
      EXPECT_EQ(std::ssize(split({0, scene.volume[0]}, plan.slab)), plan.slabs);
      ++planned;
    } catch (const OutOfMemory&) {
      EXPECT_LT(std::min(small, budget.host), 25 * mb) << "trial " << trial;
    }
  }
  EXPECT_GT(planned, 150);
}

}  // namespace
}  // namespace voxray::testing
