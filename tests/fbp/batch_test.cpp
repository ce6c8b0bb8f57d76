#include "recon/fbp/batch.hpp"

#include "stream/source.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/phantoms.hpp"
#include "voxray/gradients.hpp"

namespace voxray::testing {
namespace {

using Batches = OnEachDevice;
VOXRAY_ON_EACH_DEVICE(Batches);

TEST_P(Batches, EqualSeparateCalls) {
  Circular scan{.shape = {5, 27}, .source_to_axis = 40, .source_to_detector = 60, .axis_roll_deg = 2};
  for (int view = 0; view < 30; ++view) scan.angles_deg.push_back(8.0 * view);
  const Geometry geometry = Geometry::cone(scan);
  const Grid grid({3, 17, 19}, 0.8);
  const FbpOptions options{.border = Border::edge};
  const auto queue = device().queue();
  Execution on_stream = execution();
  on_stream.stream = 0;

  for (const DType dtype : {DType::float32, DType::float16}) {
    std::vector<Array> scans, volumes;
    for (unsigned item = 0; item < 3; ++item) {
      scans.push_back(queue->allocate(geometry.shape(), dtype));
      volumes.push_back(queue->allocate(grid.shape(), DType::float32));
      queue->finish();
      copy_array(scans.back(), noise(geometry.shape(), item));
    }
    const std::vector<ArrayView> in(scans.begin(), scans.end()), out(volumes.begin(), volumes.end());
    fbp_each(in, geometry, grid, out, options, on_stream);
    device().queue(on_stream.stream)->finish();
    for (std::size_t item = 0; item < scans.size(); ++item) {
      const Array together(grid.shape()), alone(grid.shape());
      copy_array(together, volumes[item]);
      fbp(scans[item], geometry, grid, alone, options, execution());
      EXPECT_LT(relative_error(together, alone), 2e-5);
    }
    fbp_adjoint_each(out, geometry, grid, in, options, execution());
    for (std::size_t item = 0; item < scans.size(); ++item) {
      const Array together(geometry.shape()), alone(geometry.shape(), dtype);
      copy_array(together, scans[item]);
      fbp_adjoint(volumes[item], geometry, grid, alone, options, execution());
      EXPECT_LT(relative_error(together, alone), dtype == DType::float16 ? 1e-3 : 2e-5);
    }
  }
}

/// The slices of an array, or with `axis` of 1 its images as scans of one row.
std::vector<ArrayView> items_of(ArrayView array, int axis) {
  std::swap(array.shape[0], array.shape[axis]);
  std::swap(array.strides[0], array.strides[axis]);
  std::vector<ArrayView> items(array.shape[axis]);
  for (Index i = 0; i < std::ssize(items); ++i) items[i] = array.part(axis, {i, i + 1});
  return items;
}

TEST_P(Batches, OfFanSlicesEqualSeparateCalls) {
  struct Case {
    Circular scan;
    Border border = Border::zero;
    Index items = 21, memory = 0;
  };
  const Circular fan{spread(0, 360, 30), {1, 37}, 1.0, 40, 60};
  const Circular arc{spread(0, 230, 30), {1, 37}, 1.0, 40, 60, 16.2, {}, 0, 0, 0, Detector::arc};
  const Circular half_fan{spread(0, 360, 30), {1, 37}, 1.0, 40, 60, 6},
      raised{spread(0, 360, 30), {1, 37}, 1.0, 40, 60, {}, 0.3};
  const Grid grid({1, 17, 19}, 0.8);
  for (const Case& given : {Case{fan}, Case{arc}, Case{half_fan}, Case{raised}, Case{fan, Border::edge},
                            Case{.scan = fan, .items = 2}, Case{.scan = fan, .items = 150, .memory = 3 << 20}})
    for (const bool on_host : {true, false}) {
      const Geometry geometry = Geometry::cone(given.scan);
      Execution limits = execution();
      limits.memory = limits.device_memory = given.memory;
      const auto queue = device().queue();
      const auto check = [&](auto together, auto alone, bool to_volume, const auto& options) {
        Shape from{given.items, 30, 37}, to{given.items, 17, 19};
        if (!to_volume) std::swap(from, to);
        const Array input = noise(from, 1), want(to), got(to);
        const Array in = on_host ? input : upload(*queue, input), out = on_host ? got : queue->allocate(to, got.dtype);
        queue->finish();
        const int in_axis = to_volume ? 1 : 0, out_axis = 1 - in_axis;
        together(items_of(in, in_axis), geometry, grid, items_of(out, out_axis), options, limits);
        if (!on_host) copy_array(got, out);
        for (Index i = 0; i < given.items; ++i)
          alone(items_of(input, in_axis)[i], geometry, grid, items_of(want, out_axis)[i], options, execution());
        EXPECT_LT(relative_error(got, want), 2e-5) << given.items << ' ' << on_host << ' ' << to_volume;
      };
      const auto one_fbp = [](const auto&... arguments) { fbp(arguments...); };
      const auto one_backprojection = [](const auto&... arguments) { backproject(arguments...); };
      check(fbp_each, one_fbp, true, FbpOptions{.border = given.border});
      check(backproject_each, one_backprojection, true, BackprojectOptions{given.border});
      check(fbp_adjoint_each, fbp_adjoint, false, FbpOptions{.border = given.border});
      check(backproject_adjoint_each, backproject_adjoint, false, BackprojectOptions{given.border});
    }
}

TEST_P(Batches, OfFanSlicesHaveTheirTransposeInDouble) {
  const Geometry geometry = Geometry::cone({spread(0, 360, 30), {1, 37}, 1.0, 40, 60});
  const Grid grid({1, 17, 19}, 0.8);
  const FbpOptions options{.padding = Padding::fixed};
  const Array scans = noise({37, 30, 37}, 1, DType::float64), back(scans.shape, scans.dtype);
  const Array slices({37, 17, 19}, scans.dtype);
  fbp_each(items_of(scans, 1), geometry, grid, items_of(slices, 0), options, execution());
  fbp_adjoint_each(items_of(slices, 0), geometry, grid, items_of(back, 1), options, execution());
  EXPECT_NEAR(dot(scans, back) / dot(slices, slices), 1, 1e-11);
}

TEST_P(Batches, OfFanSlicesCountTheirRepairsTogether) {
  const Array scans = noise({5, 30, 37}, 1), slices({5, 17, 19});
  scans.as<float>()[40] = scans.as<float>()[4 * 30 * 37 + 5] = NAN;
  std::vector<std::string> said;
  Execution listening = execution();
  listening.monitor.warn = [&](std::string_view message) { said.emplace_back(message); };
  fbp_each(items_of(scans, 1), Geometry::cone({spread(0, 360, 30), {1, 37}, 1.0, 40, 60}), Grid({1, 17, 19}, 0.8),
           items_of(slices, 0), {}, listening);
  EXPECT_THAT(said, ::testing::ElementsAre(::testing::StartsWith("2 of the line integrals")));
  EXPECT_TRUE(std::isfinite(dot(slices, slices)));
}

}  // namespace
}  // namespace voxray::testing
