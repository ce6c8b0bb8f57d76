#include "stream/pipeline.hpp"

#include <atomic>
#include <mutex>
#include <thread>

#include "backend/common/convert.hpp"
#include "backend/devices.hpp"
#include "stream/lagging_device.hpp"
#include "stream/scans.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"

namespace voxray::testing {
namespace {

constexpr DType f32 = DType::float32;
constexpr Sampling joseph{Sampling::Kind::joseph};

/// Like files: no array to be had, and every read is counted.
struct Files final : Source {
  explicit Files(Array images) : images(std::move(images)) {}
  Shape shape() const override { return images.shape; }
  DType dtype() const override { return images.dtype; }
  void read(Index image, Range rows, void* to) const override {
    if (image == broken) throw Error("image is broken");
    ++reads;
    rows_read += rows.size();
    array_source(images)->read(image, rows, to);
  }

  Array images;
  Index broken = -1;
  mutable std::atomic<Index> reads = 0, rows_read = 0;
};

struct Chunks final : Sink {
  Chunks(const Shape& shape, Index chunk) : images(poisoned(shape)), chunk(chunk) {}
  Index alignment() const override { return chunk; }
  void write(Index first, ConstArrayView some) override {
    if (full) throw Error("disk is full");
    EXPECT_TRUE(some.is_contiguous() && some.place.is_host());
    array_sink(images)->write(first, some);
  }

  Array images;
  Index chunk;
  bool full = false;
};

/// Moves every image up by two rows, and loses the last two.
struct Lift final : Stage, StageRun {
  explicit Lift(ImageShape shape) : shape(shape) {}
  ImageShape output_shape() const override { return shape; }
  Range rows_needed(Range rows) const override { return {rows.begin, rows.end + 2}; }
  std::unique_ptr<StageRun> start(Queue&, Range, Index, DType) const override { return std::make_unique<Lift>(shape); }
  void run(Queue& queue, Range, ConstArrayView in, ArrayView out) override {
    convert(queue, out, in.part(1, {2, in.shape[1]}));
  }

  ImageShape shape;
};

Shape views_shape(const Scene& scene) { return {scene.views(), scene.rows, scene.columns}; }

Array counts(const Shape& shape) {
  const Array values = noise(shape, 1), result(shape, DType::uint16);
  for (Index i = 0; i < count(shape); ++i)
    result.as<std::uint16_t>()[i] = static_cast<std::uint16_t>(1000 * (1 + values.as<float>()[i]));
  return result;
}

Array as_float(ConstArrayView array) {
  Array copy(array.shape);
  copy_array(copy, array);
  return copy;
}

// One run of the CPU's kernel, with no pipeline.
Array backprojected_whole(ConstArrayView views, const Scene& scene, Sampling sampling) {
  const auto queue = cpu_device().queue();
  Array volume = poisoned(scene.volume);
  queue->backprojection(scene, sampling, f32, scene.views(), 1 << 30)
      ->run(*queue, as_float(views), {0, scene.views()}, volume, Write::replace);
  return volume;
}

Array projected_whole(ConstArrayView volume, const Scene& scene, Sampling sampling) {
  const auto queue = cpu_device().queue();
  Array views = poisoned(views_shape(scene));
  queue->projection(scene, sampling, f32, 1 << 30)
      ->run(*queue, as_float(volume), {0, scene.views()}, views, Write::replace);
  return views;
}

struct Split {
  std::string name;
  Execution execution;
  Schedule schedule;
};

std::vector<Split> splits(const std::string& device, Device& lagging) {
  return {{"whole", {.device = device}},
          {"two slabs", {.device = device}, {.slab = 12}},
          {"five slabs", {.device = device}, {.slab = 5}},
          {"single slices", {.device = device}, {.slab = 1}},
          {"capped device", {.device = device, .device_memory = 36'000}},
          {"capped host", {.device = device, .memory = 70'000}},
          {"listed twice", {.device = device + "," + device}},
          {"with the CPU", {.device = device + ",cpu"}, {.slab = 3}},
          {"lagging", {}, {.devices = {&lagging}}},
          {"lagging, capped", {.memory = 90'000, .device_memory = 36'000}, {.devices = {&lagging}}},
          {"lagging twice, and the CPU", {}, {.slab = 3, .devices = {&lagging, &cpu_device(), &lagging}}}};
}

using Pipeline = OnEachDevice;
VOXRAY_ON_EACH_DEVICE(Pipeline);

TEST_P(Pipeline, SplitBackprojectionEqualsWhole) {
  LaggingDevice lagging;
  for (const auto& [name, scene] : awkward_scenes())
    for (const Sampling sampling : {Sampling{}, joseph}) {
      const Array stored = counts({scene.views(), scene.rows + 2, scene.columns});
      const ConstArrayView lifted = stored.part(1, {2, scene.rows + 2});
      const Array whole = backprojected_whole(lifted, scene, sampling);
      for (const Split& split : splits(GetParam(), lagging)) {
        const Array volume = poisoned(scene.volume);
        run_backprojection({array_source(lifted)}, scene, sampling, f32, *array_sink(volume), split.execution,
                           split.schedule);
        EXPECT_LT(relative_error(volume, whole), 2e-5) << name << ", " << split.name;
        Chunks chunks(scene.volume, split.schedule.slab > 0 ? 1 : 2);
        const ViewStream files{std::make_shared<Files>(stored),
                               {std::make_shared<Lift>(ImageShape{scene.rows, scene.columns})}};
        Schedule schedule = split.schedule;
        schedule.claim = [&](Range slices) {
          EXPECT_EQ(slices.begin % chunks.chunk, 0);
          return true;
        };
        run_backprojection(files, scene, sampling, f32, chunks, split.execution, schedule);
        EXPECT_LT(relative_error(chunks.images, whole), 2e-5) << name << " from files, " << split.name;
      }
    }
}

TEST_P(Pipeline, SplitProjectionEqualsWhole) {
  LaggingDevice lagging;
  for (const auto& [name, scene] : awkward_scenes())
    for (const Sampling sampling : {joseph, {Sampling::Kind::interpolated, 0.7}, {Sampling::Kind::nearest, 1.5}}) {
      const Array volume = noise(scene.volume, 2), whole = projected_whole(volume, scene, sampling);
      for (const Split& split : splits(GetParam(), lagging)) {
        const Array views = poisoned(whole.shape);
        run_projection(*array_source(volume), scene, sampling, f32, *array_sink(views), split.execution,
                       split.schedule);
        EXPECT_LT(relative_error(views, whole), 2e-5) << name << ", " << split.name;
        if (sampling.kind != joseph.kind) continue;
        Chunks chunks(whole.shape, 1);
        run_projection(Files(volume), scene, sampling, f32, chunks, split.execution, split.schedule);
        EXPECT_LT(relative_error(chunks.images, whole), 2e-5) << name << " from files, " << split.name;
      }
    }
}

TEST_P(Pipeline, WorksOnArraysOfAnyLayoutOnTheDevice) {
  const Scene scene = awkward_scenes().front().second;
  const Array views = noise(views_shape(scene), 3), volume = poisoned(scene.volume);
  const auto fortran = [](ArrayView array) {
    array.strides = {1, array.shape[0], array.shape[0] * array.shape[1]};
    return array;
  };
  const auto queue = device().queue();
  const Array in = queue->allocate(views.shape, DType::float64), out = queue->allocate(scene.volume, f32);
  queue->finish();
  run_stages({array_source(views)}, {0, scene.rows}, f32, *array_sink(fortran(in)), execution());
  run_backprojection({array_source(fortran(in))}, scene, {}, f32, *array_sink(fortran(out)), execution(), {.slab = 9});
  run_stages({array_source(fortran(out))}, {0, scene.volume[1]}, f32, *array_sink(volume), execution());
  EXPECT_LT(relative_error(volume, backprojected_whole(views, scene, {})), 2e-5);

  const Array band({1, 3, scene.columns}, DType::float64);
  array_source(fortran(in))->read(4, {5, 8}, band.data);
  EXPECT_TRUE(identical(band, views.part(0, {4, 5}).part(1, {5, 8})));
}

TEST_P(Pipeline, HandsOutEveryBlockInOrder) {
  const Array stored = counts({37, 12, 15}), seen = poisoned({37, 4, 15});
  Execution capped = execution();
  capped.device_memory = 4000;
  std::vector<Range> blocks;
  const ViewStream views{std::make_shared<Files>(stored), {std::make_shared<Lift>(ImageShape{10, 15})}};
  for_each_block(
      views, {3, 7}, f32,
      [&](Queue& queue, Range some, ConstArrayView block) {
        EXPECT_EQ(some.begin, blocks.empty() ? 0 : blocks.back().end);
        blocks.push_back(some);
        queue.copy(seen.part(0, some), block);
      },
      capped);
  EXPECT_GT(blocks.size(), 2);
  EXPECT_TRUE(identical(seen, stored.part(1, {5, 9})));
}

/// A wide cone from files to chunks, in five slabs.
class Job : public ::testing::Test {
 protected:
  RunReport run() { return run_backprojection({files}, scene, {}, f32, chunks, execution, schedule); }

  const Scene scene = awkward_scenes().front().second;
  std::shared_ptr<Files> files = std::make_shared<Files>(noise(views_shape(scene), 4));
  Chunks chunks{scene.volume, 1};
  Execution execution{.device = "cpu"};
  Schedule schedule{.slab = 5};
  LaggingDevice lagging;
};

TEST_F(Job, AScanThatFitsIsReadOnce) {
  EXPECT_TRUE(run().plan.read_once);
  EXPECT_EQ(files->reads, scene.views());
}

TEST_F(Job, AScanThatWasReadAheadIsNotReadAgain) {
  const ViewStream views{read_ahead(files, {0, scene.rows}, execution)};
  for (int pass = 0; pass < 2; ++pass) run_backprojection(views, scene, {}, f32, chunks, execution, schedule);
  EXPECT_EQ(files->reads, scene.views());
  EXPECT_EQ(read_ahead(files, {0, scene.rows}, {.memory = files->images.bytes()}), files);
}

TEST_F(Job, ASlabReadsOnlyItsRows) {
  execution.memory = files->images.bytes();
  EXPECT_FALSE(run().plan.read_once);
  Index needed = 0;
  for (const Range slices : split({0, scene.volume[0]}, 5))
    needed += rows_reached(scene, slices, {0, scene.views()}).size();
  EXPECT_EQ(files->rows_read, needed * scene.views());
  EXPECT_LT(needed, 3 * scene.rows);
}

TEST_F(Job, SlabsShareTheRowsThatAGpuHolds) {
  schedule.devices = {&lagging};
  EXPECT_FALSE(run().plan.held_rows.empty());
  const Array whole = backprojected_whole(files->images, scene, {});
  EXPECT_LT(relative_error(chunks.images, whole), 2e-5);

  chunks.images = poisoned(scene.volume);
  schedule.claim = [](Range slices) { return slices.begin % 20 == 0; };
  run();
  EXPECT_LT(relative_error(chunks.images.part(0, {20, 23}), whole.part(0, {20, 23})), 2e-5);
}

TEST_F(Job, StaysWithinThePlannedDeviceMemory) {
  schedule = {.devices = {&lagging}};
  execution.device_memory = 40'000;
  const Plan plan = run().plan;
  EXPECT_GT(plan.slabs, 1);
  EXPECT_LE(lagging.peak + plan.scratch, plan.device_bytes);
  EXPECT_LE(plan.device_bytes, execution.device_memory);
  EXPECT_EQ(lagging.held, 0);
}

TEST_F(Job, LeavesOutGpusThatAreFullOrDoNotStart) {
  LaggingDevice smaller(lagging.free_memory() / 3), full, taken(0);
  full.held = full.free_memory() - 1000;
  schedule.devices = {&full, &lagging};
  EXPECT_THROW(run(), OutOfMemory);

  schedule.devices = with_room({&full, &lagging, &taken, &smaller});
  EXPECT_THAT(schedule.devices, ::testing::ElementsAre(&lagging, &smaller));
  run();
  EXPECT_LT(relative_error(chunks.images, backprojected_whole(files->images, scene, {})), 2e-5);

  schedule.devices = with_room({&taken, &taken});
  EXPECT_THAT([&] { run(); }, throws_with("the device is taken"));
}

TEST_F(Job, MakesOnlyTheSlabsThatItClaims) {
  execution.device = "cpu,cpu";
  std::vector<Index> asked;
  schedule.claim = [&](Range slices) {
    asked.push_back(slices.begin);
    return slices.begin % 10 == 0;
  };
  run();
  EXPECT_THAT(asked, ::testing::ElementsAre(0, 5, 10, 15, 20));
  for (Index slice = 0; slice < 23; ++slice)
    EXPECT_EQ(std::isnan(at(chunks.images, slice, 13, 16)), slice % 10 >= 5) << slice;
}

TEST_F(Job, ReportsOnTheCallersThread) {
  schedule.devices = {&cpu_device(), &lagging, &cpu_device()};
  std::vector<double> fractions;
  execution.monitor.progress = [&, caller = std::this_thread::get_id()](std::string_view, double fraction) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    fractions.push_back(fraction);
  };
  const Timings timings = run().timings;
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_EQ(fractions.front(), 0);
  EXPECT_EQ(fractions.back(), 1);
  EXPECT_THAT((std::array{timings.reading, timings.projecting, timings.writing}), ::testing::Each(::testing::Gt(0)));
}

TEST_F(Job, StopsWhenCancelled) {
  double done = 0;
  execution.monitor.progress = [&](std::string_view, double fraction) { done = fraction; };
  execution.monitor.cancelled = [&] { return done > 0.3; };
  for (Device* device : std::vector<Device*>{&cpu_device(), &lagging}) {
    done = 0;
    schedule.devices = {device};
    EXPECT_THROW(run(), Cancelled);
    EXPECT_TRUE(std::isnan(at(chunks.images, 22, 0, 0)));
  }
}

TEST_F(Job, ErrorsFromAnyThreadReachTheCaller) {
  for (const auto& devices : std::vector<std::vector<Device*>>{{&cpu_device()}, {&lagging}, {&lagging, &cpu_device()}})
    for (const Index memory : {0, 100'000}) {
      schedule.devices = devices;
      execution.memory = memory;
      files->broken = 11;
      EXPECT_THAT([&] { run(); }, throws_with("image is broken"));
      files->broken = -1;
      chunks.full = true;
      EXPECT_THAT([&] { run(); }, throws_with("disk is full"));
      chunks.full = false;
      EXPECT_EQ(lagging.held, 0);
    }
}

}  // namespace
}  // namespace voxray::testing
