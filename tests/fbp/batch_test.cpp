#include "recon/fbp/batch.hpp"

#include "stream/source.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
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

}  // namespace
}  // namespace voxray::testing
